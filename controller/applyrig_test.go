package controller_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const poolCRD = "testdata/pools.yaml"

var (
	poolKind       = schema.GroupVersionKind{Group: "shapes.example.com", Version: "v1", Kind: "Pool"}
	deploymentKind = schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: "Deployment"}
	serviceKind    = schema.GroupVersionKind{Version: "v1", Kind: "Service"}
	policyKind     = schema.GroupVersionKind{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"}
	configMapKind  = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
)

// applier is a controller whose pass is whatever the test last set. It writes one object, named "child".
type applier struct {
	*rig
	kind schema.GroupVersionKind
	pass func(context.Context) error
	// err is what the last pass got. The loop is not told, and so does not retry.
	err error
}

func startApplier(r *rig, kind schema.GroupVersionKind) *applier {
	a := &applier{rig: r, kind: kind, pass: func(context.Context) error { return nil }}
	r.start(Config{}, func(ctx context.Context, _ *Widget) error {
		a.err = a.pass(ctx)
		return nil
	})
	r.create("a")
	return a
}

func withApplier(t *testing.T, kind schema.GroupVersionKind, body func(testing.TB, *applier), opts ...ktest.Option) {
	t.Helper()
	run := func(t testing.TB, r *rig) {
		noError(t, wait.PollUntilContextTimeout(r.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			// The server publishes a schema a moment after it serves the kind.
			return r.Clientset().Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", poolKind.GroupVersion().String()).Do(ctx).Error() == nil, nil
		}))
		body(t, startApplier(r, kind))
	}
	t.Run("memory", func(t *testing.T) { inMemory(t, run, append(opts, ktest.CRDs(poolCRD))...) })
	t.Run("real", func(t *testing.T) {
		ktest.Run(t, func(t testing.TB, env *ktest.Env) { run(t, &rig{Env: env, t: t}) }, append(opts, ktest.OnCluster(&plane), ktest.Without(ktest.Idempotence))...)
	})
}

func (a *applier) parse(text string) *unstructured.Unstructured {
	a.t.Helper()
	obj := &unstructured.Unstructured{}
	data, err := yaml.YAMLToJSON([]byte("{apiVersion: " + a.kind.GroupVersion().String() + ", kind: " + a.kind.Kind + ", " + text + "}"))
	noError(a.t, err)
	noError(a.t, obj.UnmarshalJSON(data))
	obj.SetName("child")
	return obj
}

func (a *applier) run(pass func(context.Context) error) {
	a.t.Helper()
	a.pass = pass
	a.enqueue("a")
}

// try applies the fields in text, which is YAML without its outer braces.
func (a *applier) try(text string, ownership ...controller.Ownership) {
	a.t.Helper()
	obj := a.parse(text)
	a.run(func(ctx context.Context) error {
		_, _, err := controller.WatchKind(a.manager, a.kind).Apply(ctx, obj, ownership...)
		return err
	})
}

func (a *applier) apply(text string, ownership ...controller.Ownership) {
	a.t.Helper()
	a.try(text, ownership...)
	noError(a.t, a.err)
}

func (a *applier) client() dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(a.kind)
	return a.Dynamic().Resource(resource).Namespace(a.Namespace())
}

// edit is a merge patch by hand, in the form that try takes, or a JSON patch in YAML.
func (a *applier) edit(text string) {
	a.t.Helper()
	patchType := types.JSONPatchType
	if !strings.HasPrefix(text, "[") {
		patchType, text = types.MergePatchType, "{"+text+"}"
	}
	body, err := yaml.YAMLToJSON([]byte(text))
	noError(a.t, err)
	_, err = a.client().Patch(a.Context(), "child", patchType, body, metav1.PatchOptions{FieldManager: "hand"})
	noError(a.t, err)
	a.Settle()
}

// plant creates the object as another tool would have.
func (a *applier) plant(text string) {
	a.t.Helper()
	_, err := a.client().Create(a.Context(), a.parse(text), metav1.CreateOptions{FieldManager: "earlier"})
	noError(a.t, err)
}

// restore replaces the object by a copy of itself, all of which belongs to one manager.
func (a *applier) restore() {
	a.t.Helper()
	pass, obj := a.pass, a.stored()
	a.run(func(context.Context) error { return nil })
	a.edit(`metadata: {finalizers: null}`)
	noError(a.t, a.client().Delete(a.Context(), "child", metav1.DeleteOptions{}))
	obj.SetResourceVersion("")
	obj.SetUID("")
	obj.SetManagedFields(nil)
	_, err := a.client().Create(a.Context(), obj, metav1.CreateOptions{FieldManager: "backup"})
	noError(a.t, err)
	a.Settle()
	a.run(pass)
}

func (a *applier) stored() *unstructured.Unstructured {
	a.t.Helper()
	obj, err := a.client().Get(a.Context(), "child", metav1.GetOptions{})
	noError(a.t, err)
	return obj
}

// wantField compares the value at a path, such as "spec.ports.0.port", with JSON or with "absent".
func (a *applier) wantField(path, want string) {
	a.t.Helper()
	var value any = a.stored().Object
	present := true
	for name := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok {
			if present = int(name[0]-'0') < len(list); present {
				value = list[name[0]-'0']
			}
		} else {
			fields, _ := value.(map[string]any)
			value, present = fields[name]
		}
	}
	got, _ := json.Marshal(value)
	if !present {
		got = []byte("absent")
	}
	equal(a.t, path, string(got), want)
}

// wantSettled checks that neither another pass nor a restart writes, and that no helper entry is left.
func (a *applier) wantSettled() {
	a.t.Helper()
	a.ClearHistory()
	a.enqueue("a")
	a.Restart()
	noError(a.t, a.err)
	a.wantWrites(0)
	if slices.ContainsFunc(a.stored().GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return strings.HasSuffix(e.Manager, "-reshape") }) {
		a.t.Error("the patch's managedFields entry is still there")
	}
}

// workload spells a Deployment with further members of its spec, its Pod and its container.
func workload(spec, pod, container string) string {
	return `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: i, ` + container + `}], ` + pod + `}}, ` + spec + `}`
}
