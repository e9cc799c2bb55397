package controller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestAnUnownedApplyRemovesNoFieldOfAnotherWriter(t *testing.T) {
	withApplier(t, poolKind, func(t testing.TB, a *applier) {
		a.plant(`spec: {note: both, source: {oci: theirs}}`)
		a.apply(`spec: {note: both, instances: 4, sync: {heal: true}}`, controller.Unowned)
		a.apply(`spec: {instances: 4, sync: {}}`, controller.Unowned)
		a.wantField("spec.note", `"both"`)
		a.wantField("spec.sync", "{}")

		a.try(`spec: {instances: 4, source: {git: ours}}`, controller.Unowned)
		wantError(t, a.err, "spec.source")
		a.wantField("spec.source", `{"oci":"theirs"}`)

		a.run(func(ctx context.Context) error {
			return controller.WatchKind(a.manager, poolKind).Withdraw(ctx, "", "child")
		})
		a.wantField("spec", `{"allow":["all"],"instances":4,"note":"both","source":{"oci":"theirs"}}`)
		a.wantSettled()
	})
}

func TestAnUnownedApplyLeavesWhatItSharesOrCannotAttribute(t *testing.T) {
	t.Run("a selector", func(t *testing.T) {
		withApplier(t, policyKind, func(_ testing.TB, a *applier) {
			a.plant(`spec: {podSelector: {matchLabels: {a: b}}}`)
			a.apply(`spec: {podSelector: {matchLabels: {a: b}}}`, controller.Unowned)
			a.apply(`metadata: {labels: {x: z}}`, controller.Unowned)
			a.wantField("spec.podSelector", `{"matchLabels":{"a":"b"}}`)
			a.wantSettled()
		})
	})
	t.Run("an alias", func(t *testing.T) {
		withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
			_, err := a.client().Apply(a.Context(), "child", a.parse(workload("", "serviceAccount: app", "")), metav1.ApplyOptions{FieldManager: "helm"})
			noError(t, err)
			a.apply(`spec: {template: {spec: {serviceAccountName: app}}}`, controller.Unowned)
			a.apply(`metadata: {labels: {a: b}}`, controller.Unowned)
			a.wantField(podSpec+"serviceAccount", `"app"`)
		})
	})
	t.Run("no managedFields", func(t *testing.T) {
		withApplier(t, poolKind, func(_ testing.TB, a *applier) {
			a.plant(`spec: {source: {oci: theirs}}`)
			a.edit(`metadata: {managedFields: [{}]}`)
			a.try(`spec: {source: {git: ours}}`, controller.Unowned)
			a.wantField("spec.source", `{"oci":"theirs"}`)
		})
	})
}

func TestAPatchKeepsAnAnnotationThatCameWithTheStatus(t *testing.T) {
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.apply(`metadata: {annotations: {ours: x}}, ` + workload("replicas: 2", "", ""))
		_, err := a.client().Patch(a.Context(), "child", types.MergePatchType, []byte(`{"metadata":{"annotations":{"theirs":"x"}}}`), metav1.PatchOptions{}, "status")
		noError(t, err)
		a.Settle()
		a.apply(workload("", "", ""))
		a.wantField("metadata.annotations", `{"theirs":"x"}`)
	})
}

func TestAnotherWritersDataIsNotRemovedToMakeRoom(t *testing.T) {
	withApplier(t, configMapKind, func(t testing.TB, a *applier) {
		a.apply(`data: {a: b}`)
		a.edit(`data: {theirs: ` + strings.Repeat("x", 600_000) + `}`)
		a.try(`data: {a: ` + strings.Repeat("z", 600_000) + `}`)
		wantError(t, a.err, "Too long")
	})
}

func TestOnlyWhatAWebhookNamesAndKeepsRefusingIsRemoved(t *testing.T) {
	has := func(obj *unstructured.Unstructured, path ...string) bool {
		_, found, _ := unstructured.NestedString(obj.Object, path...)
		return found
	}
	for name, c := range map[string]struct {
		denies     func(after *unstructured.Unstructured, denials int) bool
		says, want string
	}{
		"a clash":          {func(o *unstructured.Unstructured, _ int) bool { return has(o, "data", "b") }, "set a or b", "map[a:1 c:3]"},
		"a passing denial": {func(_ *unstructured.Unstructured, denials int) bool { return denials == 0 }, "set a or b", "map[a:1 b:2 c:3]"},
		"a lock in a label": {
			func(o *unstructured.Unstructured, _ int) bool { return has(o, "metadata", "labels", "frozen") }, "it is frozen", "map[a:0 b:2 c:3]",
		},
		"a word of the webhook's name": {func(o *unstructured.Unstructured, _ int) bool { return has(o, "data", "c") }, "", "map[a:0 b:2 c:3]"},
		"a lock in the data":           {func(o *unstructured.Unstructured, _ int) bool { return has(o, "data", "c") }, "not now", "map[a:0 b:2 c:3]"},
	} {
		denials := 0
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(Config{}, func(ctx context.Context, w *Widget) error {
					_, _, err := r.maps.Apply(ctx, configMap("m", "a", fmt.Sprint(w.Spec.Size)))
					return errors.Permanent(err)
				})
				r.create("a")
				r.editMap("m", func(m *corev1.ConfigMap) {
					m.Labels, m.Data["b"], m.Data["c"] = map[string]string{"frozen": "yes"}, "2", "3"
				})()
				r.grow("a")
				equal(t, "data", r.data("m"), c.want)
				equal(t, "logged", r.logged("Removed another writer's field", "data.b", "ktest"), name == "a clash")
			}, ktest.Admit(func(_ context.Context, change apiserver.Change) error {
				if o := change.After; o != nil && has(o, "data", "a") && o.Object["data"].(map[string]any)["a"] == "1" && c.denies(o, denials) {
					denials++
					return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`admission webhook "c.example.com" denied the request: `+c.says))
				}
				return nil
			}))
		})
	}
}

// setting is admission that sets a value in each write of a kind, or only at its creation.
func setting(kind string, always bool, value any, path ...string) ktest.Option {
	return ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if c.After == nil || c.After.GetKind() != kind || !always && c.Before != nil {
			return nil
		}
		return unstructured.SetNestedField(c.After.Object, value, path...)
	})
}

func TestWhatAdmissionSetsIsNotFought(t *testing.T) {
	for name, c := range map[string]struct {
		kind                    schema.GroupVersionKind
		admit                   ktest.Option
		first, last, path, want string
	}{
		"an account": {
			deploymentKind, setting("Deployment", false, "team", "spec", "template", "spec", "serviceAccountName"),
			workload("", "", ""), workload("", "", "args: [x]"), podSpec + "serviceAccountName", `"team"`,
		},
		"an empty keyed list": {poolKind, setting("Pool", true, []any{}, "spec", "users"), `spec: {note: a}`, `spec: {note: b}`, "spec.users", "[]"},
		"a policy's types": {
			policyKind, setting("NetworkPolicy", true, []any{"Ingress"}, "spec", "policyTypes"), `spec: {ingress: [{}]}`, `spec: {egress: [{}]}`, "spec.policyTypes", `["Ingress"]`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				a := startApplier(r, c.kind)
				a.apply(c.first)
				a.apply(c.last)
				a.wantField(c.path, c.want)
				a.ClearHistory()
				a.enqueue("a")
				a.wantWrites(0)
			}, c.admit, ktest.CRDs(poolCRD))
		})
	}
}

func TestAChangeThatAPolicyHeldUpIsMadeOnceThatAllowsIt(t *testing.T) {
	frozen := false
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, deploymentKind)
		a.apply(workload("", "", ""))
		frozen = true
		a.try(workload("strategy: {type: Recreate}", "", ""))
		wantError(t, a.err, "change freeze")
		frozen = false
		a.apply(workload("strategy: {type: Recreate}", "", ""))
	}, ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if frozen && c.After != nil && c.After.GetKind() == "Deployment" {
			if _, rolling, _ := unstructured.NestedMap(c.After.Object, "spec", "strategy", "rollingUpdate"); !rolling { // Validation comes first.
				return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(`admission webhook "w" denied the request: change freeze`))
			}
		}
		return nil
	}))
}

func TestWithdrawingAllOfAServiceDoesNotPanic(t *testing.T) {
	withApplier(t, serviceKind, func(t testing.TB, a *applier) {
		a.apply(`spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 1}]}`, controller.Unowned)
		a.run(func(ctx context.Context) error {
			return controller.WatchKind(a.manager, serviceKind).Withdraw(ctx, "", "child")
		})
		wantError(t, a.err, "spec.ports")
	})
}
