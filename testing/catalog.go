package ktest

import (
	"fmt"
	"path"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	builtin "k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// catalog maps Go types to kinds, and kinds to resources. Only the test's
// goroutine uses it.
type catalog struct {
	kinds     map[reflect.Type]schema.GroupVersionKind
	served    map[schema.GroupVersionKind]servedKind
	discovery discovery.DiscoveryInterface
}

type servedKind struct {
	gvk        schema.GroupVersionKind
	resource   schema.GroupVersionResource
	namespaced bool
	hasStatus  bool
}

func (c *catalog) add(addToScheme func(*runtime.Scheme) error) error {
	scheme := runtime.NewScheme()
	if err := addToScheme(scheme); err != nil {
		return err
	}
	for gvk, goType := range scheme.AllKnownTypes() {
		c.kinds[reflect.PointerTo(goType)] = gvk
	}
	return nil
}

func kindFor[T reconcile.Object](e *Env) servedKind {
	e.t.Helper()
	return e.kindOf(reflect.TypeFor[T]())
}

func (e *Env) kindOf(goType reflect.Type) servedKind {
	e.t.Helper()
	gvk, known := e.types.kinds[goType]
	if !known {
		gvk = e.guessKind(goType)
	}
	e.serve(goType, gvk)
	return e.discover(gvk)
}

// guessKind knows the built-in types, and matches others to a CRD by name.
func (e *Env) guessKind(goType reflect.Type) schema.GroupVersionKind {
	e.t.Helper()
	if kinds, _, err := builtin.Scheme.ObjectKinds(newObject(goType)); err == nil {
		return kinds[0]
	}
	groups, err := e.types.discovery.ServerGroups()
	e.must(err)
	var found []schema.GroupVersionKind
	for _, group := range groups.Groups {
		if builtin.Scheme.IsGroupRegistered(group.Name) {
			continue
		}
		version := group.PreferredVersion.Version
		for _, v := range group.Versions {
			if v.Version == path.Base(goType.Elem().PkgPath()) {
				version = v.Version
			}
		}
		if kind, ok := e.lookUp(schema.GroupVersionKind{Group: group.Name, Version: version, Kind: goType.Elem().Name()}); ok {
			found = append(found, kind.gvk)
		}
	}
	if len(found) != 1 {
		e.t.Fatalf("ktest: cannot tell which kind %v is (%d CRDs match); start a controller that watches it first, or pass its AddToScheme to ktest.Types", goType, len(found))
	}
	return found[0]
}

// serve makes sure that the server has the kind, if need be without a CRD.
func (e *Env) serve(goType reflect.Type, gvk schema.GroupVersionKind) {
	e.t.Helper()
	e.types.kinds[goType] = gvk
	e.expectConditions(goType, gvk)
	if _, ok := e.types.served[gvk]; ok || builtin.Scheme.IsGroupRegistered(gvk.Group) || e.backend.serves(gvk) {
		return
	}
	if _, ok := e.lookUp(gvk); !ok {
		server := e.backend.needMemory(fmt.Sprintf("kind %s, which has no CRD,", gvk.Kind))
		e.must(server.Register(apiserver.Resource{Kind: gvk, Object: newObject(goType)}))
		e.noticeNoCRD(gvk)
	}
}

func (e *Env) discover(gvk schema.GroupVersionKind) servedKind {
	e.t.Helper()
	kind, ok := e.lookUp(gvk)
	if !ok {
		e.t.Fatalf("ktest: the server has no kind %s in %s; pass its CRD to ktest.CRDs", gvk.Kind, gvk.GroupVersion())
	}
	return kind
}

func (e *Env) lookUp(gvk schema.GroupVersionKind) (servedKind, bool) {
	e.t.Helper()
	if kind, ok := e.types.served[gvk]; ok {
		return kind, true
	}
	for _, kind := range e.servedIn(gvk.GroupVersion()) {
		e.types.served[kind.gvk] = kind
	}
	kind, ok := e.types.served[gvk]
	return kind, ok
}

func (e *Env) servedIn(version schema.GroupVersion) []servedKind {
	e.t.Helper()
	list, err := e.types.discovery.ServerResourcesForGroupVersion(version.String())
	if apierrors.IsNotFound(err) {
		return nil
	}
	e.must(err)
	names := map[string]bool{}
	for _, r := range list.APIResources {
		names[r.Name] = true
	}
	var kinds []servedKind
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			kinds = append(kinds, servedKind{version.WithKind(r.Kind), version.WithResource(r.Name), r.Namespaced, names[r.Name+"/status"]})
		}
	}
	return kinds
}

func newObject(goType reflect.Type) reconcile.Object {
	return reflect.New(goType.Elem()).Interface().(reconcile.Object)
}
