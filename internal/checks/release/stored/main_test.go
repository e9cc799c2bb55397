// Package stored_test gives today's code what earlier releases left in a cluster.
//
// The files in testdata are never edited or made again. A new format gets a new file.
package stored_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const crds = "../../widget/crds.yaml"

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

type object = *unstructured.Unstructured

func sample(t testing.TB, name string) (objects []object) {
	t.Helper()
	documents, err := manifest.Read("testdata/" + name + ".yaml")
	check(t, err)
	for _, document := range documents {
		objects = append(objects, document.Object)
	}
	return objects
}

func resourceOf(obj object) schema.GroupVersionResource {
	return obj.GroupVersionKind().GroupVersion().WithResource(strings.ToLower(obj.GetKind()) + "s")
}

func clientFor(client dynamic.Interface, obj object) dynamic.ResourceInterface {
	return client.Resource(resourceOf(obj)).Namespace(obj.GetNamespace())
}

// uids has pairs of a UID in a sample and the one that the server gave in its place.
type uids []string

// create stores obj, with the UIDs of its owners replaced.
func (u *uids) create(t testing.TB, env *ktest.Env, obj object) {
	t.Helper()
	sent := u.replaced(t, obj)
	sent.SetUID("")
	*u = append(*u, string(obj.GetUID()), string(ktest.Create(env, sent).GetUID()))
}

func (u *uids) replaced(t testing.TB, obj object) object {
	t.Helper()
	text, err := obj.MarshalJSON()
	check(t, err)
	replaced := new(unstructured.Unstructured)
	check(t, replaced.UnmarshalJSON([]byte(strings.NewReplacer(*u...).Replace(string(text)))))
	return replaced
}

// restore stores a sample as it is, but for the UIDs and the times of creation.
func restore(t testing.TB, env *ktest.Env, name string) {
	t.Helper()
	var u uids
	for _, obj := range sample(t, name) {
		if obj.GetKind() == "Event" { // Nothing reads one.
			continue
		}
		u.create(t, env, obj)
		if fields := u.replaced(t, obj).GetManagedFields(); fields != nil {
			patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": fields}})
			check(t, err)
			_, err = clientFor(env.Dynamic(), obj).Patch(env.Context(), obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
			check(t, err)
		}
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
