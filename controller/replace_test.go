package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

var (
	jobKind         = schema.GroupVersionKind{Group: "batch", Version: "v1", Kind: "Job"}
	statefulSetKind = appsv1.SchemeGroupVersion.WithKind("StatefulSet")
	roleBindingKind = schema.GroupVersionKind{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"}
	secretKind      = schema.GroupVersionKind{Version: "v1", Kind: "Secret"}
)

func jobWith(image string) string {
	return `spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "` + image + `"}]}}}`
}

func statefulSetWith(size, spec string) string {
	return workload(spec+`serviceName: s, volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: `+size+`}}}}]`, "", "")
}

// replace is try through a handle that may replace. It returns the outcome of the first Apply that succeeded.
func (a *applier) replace(text string, policy metav1.DeletionPropagation) *controller.Outcome {
	a.t.Helper()
	obj, first := a.parse(text), new(controller.Outcome)
	a.run(func(ctx context.Context) error {
		_, outcome, err := controller.WatchKind(a.manager, a.kind).Replacing(policy).Apply(ctx, obj)
		if err == nil && *first == "" {
			*first = outcome
		}
		return err
	})
	return first
}

// await is for what a real server does after the controller has settled, such as collecting garbage.
func (a *applier) await(done func() bool) {
	a.t.Helper()
	noError(a.t, wait.PollUntilContextTimeout(a.Context(), 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }))
}

func (a *applier) wantNoRecord() {
	a.t.Helper()
	revisions, err := a.Clientset().AppsV1().ControllerRevisions(a.Namespace()).List(a.Context(), metav1.ListOptions{})
	noError(a.t, err)
	equal(a.t, "records", len(revisions.Items), 0)
	secrets, err := a.Clientset().CoreV1().Secrets(a.Namespace()).List(a.Context(), metav1.ListOptions{FieldSelector: "metadata.name!=child"})
	noError(a.t, err)
	equal(a.t, "records in Secrets", len(secrets.Items), 0)
	owner, err := a.raw().Get(a.Context(), "a", metav1.GetOptions{})
	noError(a.t, err)
	if slices.ContainsFunc(owner.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "evenkeel.dev/replacing") }) {
		a.t.Error("the owner still lists a replacement")
	}
	equal(a.t, "the owner's finalizers", len(owner.GetFinalizers()), 0)
}

func TestAChildWhoseImmutableFieldChangesIsReplacedWithOthersAdditions(t *testing.T) {
	binding := `subjects: [{kind: ServiceAccount, name: s}], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: %s}`
	for _, c := range []struct {
		kind                      schema.GroupVersionKind
		before, after, path, want string
	}{
		{jobKind, jobWith("one"), jobWith("two"), "spec.template.spec.containers.0.image", `"two"`},
		{roleBindingKind, fmt.Sprintf(binding, "one"), fmt.Sprintf(binding, "two"), "roleRef.name", `"two"`},
		{statefulSetKind, statefulSetWith("1Gi", ""), statefulSetWith("2Gi", ""), "spec.volumeClaimTemplates.0.spec.resources.requests.storage", `"2Gi"`},
		{secretKind, `immutable: true, stringData: {k: one}`, `immutable: true, stringData: {k: two}`, "data.k", `"dHdv"`},
		{configMapKind, `immutable: true, data: {k: one}`, `data: {k: two}`, "immutable", "absent"},
		{serviceKind, `spec: {ports: [{port: 80}]}`, `spec: {clusterIP: None, ports: [{port: 80}]}`, "spec.clusterIP", `"None"`},
		{poolKind, `spec: {fixed: {name: one}}`, `spec: {fixed: {name: two}}`, "spec.fixed.name", `"two"`},
	} {
		t.Run(c.kind.Kind, func(t *testing.T) {
			withApplier(t, c.kind, func(t testing.TB, a *applier) {
				a.apply(c.before)
				a.edit(`metadata: {labels: {theirs: one}}`)
				old := a.stored().GetUID()
				if a.try(c.after); !apierrors.IsInvalid(a.err) || a.stored().GetUID() != old {
					t.Fatalf("a handle that may not replace got %v", a.err)
				}
				outcome := a.replace(c.after, metav1.DeletePropagationBackground)
				noError(t, a.err)
				equal(t, "outcome", *outcome, controller.Created)
				equal(t, "is new", a.stored().GetUID() != old, true)
				a.wantField(c.path, c.want)
				a.wantField("metadata.labels.theirs", `"one"`)
				equal(t, "logged", a.logged("Replacing a child"), true)
				a.wantNoRecord()
				a.wantSettled()

				a.apply(`metadata: {labels: {ours: one}}, ` + c.after)
				a.wantField("metadata.labels.theirs", `"one"`)
			})
		})
	}
}

func TestAReplacementKeepsTheReplicaCountAndWhatOthersPutInLists(t *testing.T) {
	withApplier(t, statefulSetKind, func(t testing.TB, a *applier) {
		a.apply(`metadata: {labels: {dropped: one}}, ` + statefulSetWith("1Gi", ""))
		_, err := a.client().Patch(a.Context(), "child", types.MergePatchType, []byte(`{"spec":{"replicas":5}}`), metav1.PatchOptions{FieldManager: "kube-controller-manager"}, "scale")
		noError(t, err)
		a.edit(`[{op: add, path: /spec/template/spec/containers/-, value: {name: sidecar, image: s, ports: [{containerPort: 1}]}},
			{op: add, path: /spec/template/spec/containers/0/env, value: [{name: THEIRS, value: v}]}]`)
		a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationBackground)
		noError(t, a.err)
		a.wantSettled()
		a.apply(statefulSetWith("2Gi", "minReadySeconds: 1, "))
		a.wantField("spec.replicas", "5")
		a.wantField("spec.template.spec.containers.0.env.0.name", `"THEIRS"`)
		a.wantField("spec.template.spec.containers.1.ports.0.containerPort", "1")
		a.wantField("metadata.labels", "absent")

		a.replace(statefulSetWith("3Gi", "replicas: 2, "), metav1.DeletePropagationBackground)
		a.wantField("spec.replicas", "2")
		a.replace(statefulSetWith("4Gi", ""), metav1.DeletePropagationBackground)
		a.wantField("spec.replicas", "2")
		a.wantSettled()
	})
}

func TestARestoredChildIsReplacedWithoutWhatTheServerMadeForTheOldOne(t *testing.T) {
	withApplier(t, serviceKind, func(t testing.TB, a *applier) {
		a.apply(`spec: {ports: [{port: 80}]}`)
		a.edit(`metadata: {annotations: {theirs: one}}`)
		a.restore()
		a.replace(`spec: {clusterIP: None, ports: [{port: 80}]}`, metav1.DeletePropagationBackground)
		noError(t, a.err)
		a.wantField("spec.clusterIPs", `["None"]`)
		a.wantField("metadata.annotations.theirs", `"one"`)
	})
}

func TestNothingIsReplacedForAnotherRefusalOrByAChildThatWouldBeRefused(t *testing.T) {
	withApplier(t, jobKind, func(t testing.TB, a *applier) {
		a.apply(jobWith("one"))
		old := a.stored().GetUID()
		for text, want := range map[string]string{
			jobWith(""): "will not replace",
			`metadata: {labels: {k: "field is immutable"}}, ` + jobWith("one"): "metadata.labels",
		} {
			a.replace(text, metav1.DeletePropagationBackground)
			wantError(t, a.err, want)
			equal(t, "UID", a.stored().GetUID(), old)
		}
		a.replace(jobWith("two"), "")
		wantError(t, a.err, "propagation policy")

		obj := a.parse(jobWith("two"))
		a.run(func(ctx context.Context) error {
			_, _, err := controller.WatchKind(a.manager, a.kind).Replacing(metav1.DeletePropagationBackground).Apply(ctx, obj, controller.Unowned)
			return err
		})
		wantError(t, a.err, "immutable")
		equal(t, "UID", a.stored().GetUID(), old)
	})
}

func TestAReplacementCanKeepTheDependents(t *testing.T) {
	withApplier(t, statefulSetKind, func(t testing.TB, a *applier) {
		a.apply(statefulSetWith("1Gi", "replicas: 0, "))
		old, dependent := a.stored(), configMap("dependent")
		dependent.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(old, statefulSetKind)}
		ktest.Create(a.Env, dependent)
		a.replace(statefulSetWith("2Gi", "replicas: 0, "), metav1.DeletePropagationOrphan)
		a.await(func() bool {
			now, err := a.client().Get(a.Context(), "child", metav1.GetOptions{})
			return err == nil && now.GetUID() != old.GetUID()
		})
		kept, err := a.Clientset().CoreV1().ConfigMaps(a.Namespace()).Get(a.Context(), "dependent", metav1.GetOptions{})
		noError(t, err)
		equal(t, "its owners", len(kept.OwnerReferences), 0)
	})
}

// heldBack leaves the replacement of a StatefulSet with 3 replicas waiting for a finalizer.
func heldBack(a *applier) {
	a.t.Helper()
	a.apply(statefulSetWith("1Gi", ""))
	a.edit(`metadata: {finalizers: [test.example.com/hold], annotations: {theirs: one}}, spec: {replicas: 3}`)
	a.replace(statefulSetWith("2Gi", ""), metav1.DeletePropagationBackground)
	if v := errors.Classify(a.err); !v.Poll || v.Reason != "Replacing" {
		a.t.Fatalf("got %v, want Waiting", a.err)
	}
}

func TestAnyHandleFinishesAReplacementAfterARestart(t *testing.T) {
	withApplier(t, statefulSetKind, func(t testing.TB, a *applier) {
		heldBack(a)
		a.try(statefulSetWith("3Gi", ""))
		a.Stop()
		a.edit(`metadata: {finalizers: null}`)
		a.Restart()
		noError(t, a.err)
		a.wantField("spec.replicas", "3")
		a.wantField("metadata.annotations.theirs", `"one"`)
		a.wantField("metadata.finalizers", "absent")
		a.wantField("spec.volumeClaimTemplates.0.spec.resources.requests.storage", `"3Gi"`)
		a.wantNoRecord()
	})
}

func TestPruneGivesUpAReplacementThatIsNoLongerWanted(t *testing.T) {
	withApplier(t, statefulSetKind, func(_ testing.TB, a *applier) {
		heldBack(a)
		a.run(func(ctx context.Context) error { controller.WatchKind(a.manager, a.kind).Prune(ctx); return nil })
		a.wantNoRecord()
	})
}

func TestAChildIsNotDeletedUnlessItsRecordCanBeWrittenReadAndDeleted(t *testing.T) {
	for _, verb := range []string{"create", "get", "delete"} {
		inMemory(t, func(t testing.TB, r *rig) {
			a := startApplier(r, jobKind)
			a.apply(jobWith("one"))
			a.edit(`metadata: {labels: {theirs: one}}`)
			a.Fail(ktest.Failure{Verb: verb, Resource: "controllerrevisions", Err: apierrors.NewForbidden(appsv1.Resource("controllerrevisions"), "", errors.New("no"))})
			a.pass = func(ctx context.Context) error {
				_, _, err := controller.WatchKind(a.manager, a.kind).Replacing(metav1.DeletePropagationBackground).Apply(ctx, a.parse(jobWith("two")))
				return err
			}
			a.enqueue("a")
			wantError(t, a.err, "will not replace", "ControllerRevision")
			a.apply(jobWith("one"))
			a.wantField("metadata.labels.theirs", `"one"`)
			a.wantNoRecord()
		})
	}
}

func TestAWebhookThatRewritesOnlyNewObjectsCausesNoReplacementAtARestart(t *testing.T) {
	mirror := func(_ context.Context, c apiserver.Change) error {
		if c.Resource.Resource == "pools" && c.Before == nil {
			return unstructured.SetNestedField(c.After.Object, "rewritten", "spec", "fixed", "name")
		}
		return nil
	}
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, poolKind)
		a.replace(`spec: {fixed: {name: one}}`, metav1.DeletePropagationBackground)
		old := a.stored().GetUID()
		a.Restart()
		equal(t, "UID", a.stored().GetUID(), old)
	}, ktest.CRDs(poolCRD), ktest.Admit(mirror))
}
