package metacontroller_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func elected() ktest.Option {
	return ktest.ManagerOptions(controller.Options{LeaderElection: &leader.Options{Namespace: metav1.NamespaceDefault, Name: "metacontroller"}})
}

func TestSetupAloneServesControllers(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.env.Start(metacontroller.Setup)
		w.define(api.CompositeKind, "test", generated, onlySync)
		equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
	})
}

func TestSetupWorksInAManagerWithShards(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.composite(generated, childResources(configMaps("InPlace")), onlySync)
		w.env.Advance(time.Minute)
		equal(w, "labels of the parent", len(w.thing("a", "data: {k: v}").GetLabels()), 0)
		equal(w, "data", w.configMap("child").Data["k"], "v")
		equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
	}, ktest.ManagerOptions(controller.Options{Shards: 4, LeaderElection: &leader.Options{Namespace: metav1.NamespaceDefault, Name: "metacontroller"}}))
}

func TestRightsToTheKindsThatAControllerNamesAreEnough(t *testing.T) {
	t.Parallel()
	shipped, err := os.ReadFile("deploy/rbac.yaml")
	if err != nil {
		t.Fatal(err)
	}
	const everything = `  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete]`
	narrowed := strings.Replace(string(shipped), everything, `
  - {apiGroups: [test.example.com], resources: [things], verbs: [get, list, watch, patch]}
  - {apiGroups: [test.example.com], resources: [things/status], verbs: [patch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}`, 1)
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	if err := os.WriteFile(path, []byte(narrowed), 0o600); err != nil || strings.Contains(narrowed, "*") {
		t.Fatalf("cannot narrow the rights: %v", err)
	}
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.hook("finalize", tearDown)
		w.composite(generated, childResources(configMaps("RollingInPlace")), bothHooks)
		w.env.Advance(time.Minute)
		w.thing("a", "data: {k: old}")
		w.set("data", object{"k": "new"})
		equal(w, "data", w.configMap("child").Data["k"], "new")
		ktest.Delete[thing](w.env, "a")
		equal(w, "parents", names[thing](w), []string{})
	}, elected(), ktest.RBAC(&ktest.Rights{Manifests: []string{path}}))
}

func TestAMissingRightShowsInTheStatusAndDeletesNothing(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		grant := w.env.Fail(ktest.Failure{Resource: "configmaps", Err: apierrors.NewForbidden(corev1.Resource("configmaps"), "", errors.New("no rule allows it"))})
		w.composite(generated, childResources(configMaps("")), onlySync)
		w.thing("a", "")
		contains(w, "Ready", w.ready().Reason+" "+w.ready().Message, "ResourceUnavailable", "configmaps")
		equal(w, "calls, which would have shown no children", len(w.called("sync")), 0)
		grant()
		w.env.Advance(time.Minute)
		equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
	})
}

func TestAReplicaThatLeadsAgainKnowsWhatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("gone", "{}")
		w.define(api.DecoratorKind, "gone", allThings, `hooks: {sync: {webhook: {url: "http://hook.test/gone"}}}`)
		w.composite(generated, onlySync)
		w.env.Advance(time.Minute)
		w.thing("a", "")
		equal(w, "reason", w.ready().Reason, "HookFailing")

		mend := w.env.Fail(ktest.Failure{Resource: "leases"})
		w.env.Advance(time.Minute)
		w.forget()
		ktest.Delete[thing](w.env, "a")
		ktest.Delete[decorator](w.env, "gone")
		w.answer("sync", "{}")
		w.thing("b", "")
		equal(w, "calls by a standby", len(w.called("sync")), 0)
		mend()
		w.env.Advance(2 * time.Minute)
		w.last("sync")
		equal(w, "calls for a controller that is gone", len(w.called("gone")), 0)
		equal(w, "reason", w.ready().Reason, "Reconciled")
	}, elected())
}
