package applyoracle

import (
	"context"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const crds = "testdata/crds"

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}}}

func TestMain(m *testing.M) {
	defer plane.Stop()
	m.Run()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lanes is how many histories advance at once. Each lane has a Namespace, which owns its children.
const lanes = 6

func laneName(lane int) string { return fmt.Sprint("lane-", lane) }

// elsewhere is the namespace of objects with no past.
const elsewhere = "elsewhere"

// server is an API server, as everyone but the controller reaches it.
type server struct {
	ctx    context.Context
	config *rest.Config
	client dynamic.Interface
	// bystander is an owner reference that is not ours.
	bystander object
}

func realServer(t *testing.T) *server { return connect(t, plane.Get(t).Config()) }

func memoryServer(t *testing.T) *server {
	s := apiserver.New(apiserver.Options{})
	t.Cleanup(s.Close)
	check(t, s.InstallCRDs(crds))
	return connect(t, s.Config())
}

func connect(t *testing.T, config *rest.Config) *server {
	t.Helper()
	config.WarningHandler = rest.NoWarnings{}
	client, err := dynamic.NewForConfig(config)
	check(t, err)
	s := &server{ctx: t.Context(), config: config, client: client}
	namespace := func(name string) types.UID {
		stored, err := s.at(schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}, "", name).apply("test", object{})
		check(t, err)
		return meta(stored).GetUID()
	}
	for lane := range lanes {
		namespace(laneName(lane))
	}
	s.bystander = object{"apiVersion": "v1", "kind": "Namespace", "name": elsewhere, "uid": string(namespace(elsewhere))}
	return s
}

// address is where one object is, or would be.
type address struct {
	ctx             context.Context
	client          dynamic.ResourceInterface
	gvk             schema.GroupVersionKind
	namespace, name string
	dryRun          []string
}

func (s *server) at(gvk schema.GroupVersionKind, namespace, name string) address {
	resource, _ := apimeta.UnsafeGuessKindToResource(gvk)
	return address{s.ctx, s.client.Resource(resource).Namespace(namespace), gvk, namespace, name, nil}
}

// dry returns an address whose writes are answered but not stored.
func (a address) dry() address {
	a.dryRun = []string{metav1.DryRunAll}
	return a
}

// place returns a copy of obj that belongs at a.
func (a address) place(obj object) *unstructured.Unstructured {
	placed := meta(clone(obj))
	placed.SetGroupVersionKind(a.gvk)
	placed.SetNamespace(a.namespace)
	placed.SetName(a.name)
	return placed
}

func unwrap(u *unstructured.Unstructured, err error) (object, error) {
	if err != nil {
		return nil, err
	}
	return u.Object, nil
}

func (a address) get() (object, error) {
	return unwrap(a.client.Get(a.ctx, a.name, metav1.GetOptions{}))
}

func (a address) create(manager string, obj object) (object, error) {
	return unwrap(a.client.Create(a.ctx, a.place(obj), metav1.CreateOptions{FieldManager: manager, DryRun: a.dryRun}))
}

func (a address) update(manager string, obj object) (object, error) {
	return unwrap(a.client.Update(a.ctx, a.place(obj), metav1.UpdateOptions{FieldManager: manager, DryRun: a.dryRun}))
}

func (a address) apply(manager string, obj object) (object, error) {
	return unwrap(a.client.Apply(a.ctx, a.name, a.place(obj), metav1.ApplyOptions{FieldManager: manager, DryRun: a.dryRun, Force: true}))
}

func (a address) merge(manager, patch string, subresource ...string) (object, error) {
	options := metav1.PatchOptions{FieldManager: manager, DryRun: a.dryRun}
	return unwrap(a.client.Patch(a.ctx, a.name, types.MergePatchType, []byte(patch), options, subresource...))
}

// remove deletes live, in spite of its finalizers.
func (a address) remove(live object) error {
	if len(meta(live).GetFinalizers()) > 0 {
		if _, err := a.merge("test", `{"metadata":{"finalizers":null}}`); err != nil {
			return err
		}
	}
	return a.client.Delete(a.ctx, a.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// refused reports whether the server has rejected a write for its content. Any other error ends the history.
func refused(err error) bool {
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !apierrors.IsForbidden(err) {
		panic(err)
	}
	return err != nil
}

// must ends the history if a request that should work has failed.
func must(obj object, err error) object {
	if err != nil {
		panic(err)
	}
	return obj
}
