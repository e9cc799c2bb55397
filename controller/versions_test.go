package controller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// versioned is a kind of its own for one test. The object "owner" applies one child and creates another.
type versioned struct {
	*rig
	group string
}

func (v versioned) client(version string) dynamic.ResourceInterface {
	return v.Dynamic().Resource(schema.GroupVersionResource{Group: v.group, Version: version, Resource: "things"}).Namespace(v.Namespace())
}

// serve installs the CRD with v1, which is stored, and perhaps v1beta1.
func (v versioned) serve(old bool) {
	v.t.Helper()
	const version = `{"name":%q,"served":true,"storage":%t,"schema":{"openAPIV3Schema":{"type":"object","x-kubernetes-preserve-unknown-fields":true}}}`
	versions := fmt.Sprintf(version, "v1", true)
	if old {
		versions += "," + fmt.Sprintf(version, "v1beta1", false)
	}
	crd := fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"things.%s"},
		"spec":{"group":%[1]q,"scope":"Namespaced","names":{"kind":"Thing","plural":"things"},"versions":[%[2]s]}}`, v.group, versions)
	_, err := v.Dynamic().Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}).
		Patch(v.Context(), "things."+v.group, types.ApplyPatchType, []byte(crd), metav1.PatchOptions{FieldManager: "installer"})
	noError(v.t, err)
	noError(v.t, wait.PollUntilContextTimeout(v.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, listErr := v.client("v1beta1").List(ctx, metav1.ListOptions{})
		_, discoveryErr := v.Clientset().Discovery().ServerResourcesForGroupVersion(v.group + "/v1beta1")
		return (listErr == nil) == old && (discoveryErr == nil) == old, nil
	}))
}

func (v versioned) thing(version, name string, spec map[string]any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": v.group + "/" + version, "kind": "Thing", "metadata": map[string]any{"name": name}, "spec": spec}}
}

func (v versioned) release(version string, spec map[string]any) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		things := controller.WatchKind(m, schema.GroupVersionKind{Group: v.group, Version: version, Kind: "Thing"})
		_, err := controller.New(m, controller.Config[*unstructured.Unstructured]{
			Name: "thing", For: things, Claims: func(obj *unstructured.Unstructured) bool { return obj.GetName() == "owner" },
			Reconciler: reconcile.Func[*unstructured.Unstructured](func(ctx context.Context, _ *unstructured.Unstructured) error {
				_, err := things.Get(ctx, v.Namespace(), "created")
				if apierrors.IsNotFound(err) {
					_, err = things.Create(ctx, v.thing(version, "created", spec))
				}
				if err == nil {
					_, _, err = things.Apply(ctx, v.thing(version, "applied", spec))
				}
				return err
			}),
		})
		return err
	}
}

func TestOwnerReferencesAndManagedFieldsFollowTheAPIVersion(t *testing.T) {
	for _, retiredFirst := range []bool{false, true} {
		t.Run(fmt.Sprint("retired first ", retiredFirst), func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				v, spec := versioned{r, r.Namespace() + ".example.com"}, map[string]any{"keep": "x", "drop": "x"}
				v.serve(true)
				_, err := v.client("v1").Create(r.Context(), v.thing("v1", "owner", nil), metav1.CreateOptions{})
				noError(t, err)
				r.Start(v.release("v1beta1", spec))
				r.Stop()
				for _, name := range []string{"applied", "created"} {
					_, err = v.client("v1beta1").Patch(r.Context(), name, types.MergePatchType, []byte(`{"spec":{"theirs":"x"}}`), metav1.PatchOptions{FieldManager: "hand"})
					noError(t, err)
				}
				if retiredFirst {
					v.serve(false)
				}
				r.Start(v.release("v1", spec))
				for _, name := range []string{"applied", "created"} {
					child, err := v.client("v1").Get(r.Context(), name, metav1.GetOptions{})
					noError(t, err)
					equal(t, name+": reference", child.GetOwnerReferences()[0].APIVersion, v.group+"/v1")
					ours := 0
					for _, entry := range child.GetManagedFields() {
						if entry.Manager == "thing" {
							ours++
							equal(t, name+": entry", entry.APIVersion, v.group+"/v1")
						}
					}
					equal(t, name+": entries of ours", ours, 1)
				}
				r.ClearHistory()
				r.Restart()
				r.wantWrites(0)

				r.Stop()
				v.serve(false)
				r.Start(v.release("v1", map[string]any{"keep": "x"}))
				child, err := v.client("v1").Get(r.Context(), "applied", metav1.GetOptions{})
				noError(t, err)
				equal(t, "spec", fmt.Sprint(child.Object["spec"]), "map[keep:x theirs:x]")
				r.wantNoErrorLogged()
			})
		})
	}
}

func TestAnAutoscalerLosesWhatItStopsNamingInEitherVersion(t *testing.T) {
	const base = `spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: d}`
	v1 := schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "HorizontalPodAutoscaler"}
	withApplier(t, v1, func(_ testing.TB, a *applier) {
		a.apply(base + `, targetCPUUtilizationPercentage: 50}`)
		a.kind.Version = "v2"
		a.apply(base + `, behavior: {scaleDown: {selectPolicy: Disabled}}}`)
		a.wantField("spec.metrics.0.resource.target.averageUtilization", "80")
		a.wantSettled()
		a.run(func(ctx context.Context) error {
			_, err := controller.WatchKind(a.manager, v1).Owned(ctx)
			return err
		})
		a.apply(base + `}`)
		a.wantField("spec.behavior", "absent")

		a.apply(base + `, metrics: [{type: Resource, resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}}]}`)
		a.kind.Version = "v1"
		a.apply(base + `}`)
		a.kind.Version = "v2"
		a.wantField("spec.metrics.0.resource.name", `"cpu"`)
	})
}
