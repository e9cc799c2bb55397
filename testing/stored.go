package ktest

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// stored mirrors the in-memory server, which cannot be queried from its Observe hook.
type stored struct {
	objects map[storedKey]storedObject
	// generated maps generated names to their prefixes.
	generated map[string]string
	// births lists the objects that have had each name.
	births map[storedKey][]birth
	// finalizers are those that the controllers have added to something.
	finalizers map[string]bool
	outside    map[string]func() any
}

type storedKey struct {
	resource schema.GroupResource
	object.Key
}

func (k storedKey) compare(other storedKey) int {
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Name, other.Name),
		strings.Compare(k.resource.Resource, other.resource.Resource), strings.Compare(k.resource.Group, other.resource.Group))
}

type storedObject struct {
	*unstructured.Unstructured
	resource schema.GroupVersionResource
}

type birth struct {
	uid          types.UID
	step         int
	byController bool
}

func newStored() stored {
	return stored{map[storedKey]storedObject{}, map[string]string{}, map[storedKey][]birth{}, map[string]bool{}, map[string]func() any{}}
}

// mirror is called for each stored change, with the server locked.
func (e *Env) mirror(c apiserver.Change) {
	key := storedKey{c.Resource.GroupResource(), object.KeyOf(change{c.Before, c.After}.object())}
	if c.Resource.Resource == "events" || e.isElection(wire.Request{Resource: c.Resource.Resource, Namespace: key.Namespace, Name: key.Name}) {
		return
	}
	c.Before, c.After = untouched(c.Before), untouched(c.After)
	e.mu.Lock()
	if e.stored.objects[key] = (storedObject{c.After, c.Resource}); c.After == nil {
		delete(e.stored.objects, key)
	}
	e.invariants.follow(key, c.After)
	if e.trial != nil {
		e.traceChange(key, c)
	}
	e.mu.Unlock()
	e.checkInvariants(change{c.Before, c.After})
}

// traceChange needs e.mu.
func (e *Env) traceChange(key storedKey, c apiserver.Change) {
	steps, byController := e.trial.trace.Steps, c.UserAgent == controllerAgent
	if len(steps) > 0 {
		changes := steps[len(steps)-1].Changes
		if _, watched := changes[c.Resource.Resource]; watched {
			changes[c.Resource.Resource]++
		}
	}
	if c.After == nil {
		return
	}
	if c.Before == nil {
		e.stored.births[key] = append(e.stored.births[key], birth{c.After.GetUID(), len(steps), byController})
		e.stored.noteName(key.Name, c.After.GetGenerateName())
	}
	for _, name := range c.After.GetFinalizers() {
		if byController && (c.Before == nil || !slices.Contains(c.Before.GetFinalizers(), name)) {
			e.stored.finalizers[name] = true
		}
	}
}

func (s *stored) noteName(name, prefix string) {
	const randomLength = 5
	// A long prefix is cut. An object can also have both, and a name of another form.
	if kept := len(name) - randomLength; kept > 0 && (name[:kept] == prefix || len(name) >= 63 && strings.HasPrefix(prefix, name[:kept])) {
		s.generated[name] = name[:kept]
	}
}

// nameGenerated is called for a name that a client has generated, before it is stored.
func (e *Env) nameGenerated(name, prefix string) {
	if e.trial != nil {
		e.locked(func() { e.stored.noteName(name, prefix) })
	}
}

func (e *Env) storedTarget(r wire.Request) (storedObject, bool) {
	resource, _, _ := strings.Cut(r.Resource, "/")
	e.mu.Lock()
	defer e.mu.Unlock()
	target, ok := e.stored.objects[storedKey{schema.GroupResource{Group: r.Group, Resource: resource}, object.Key{Namespace: r.Namespace, Name: r.Name}}]
	return target, ok
}

// storedObjects returns all objects, sorted by namespace and name.
func (e *Env) storedObjects() []*unstructured.Unstructured {
	e.mu.Lock()
	defer e.mu.Unlock()
	objects := make([]*unstructured.Unstructured, 0, len(e.stored.objects))
	for _, key := range slices.SortedFunc(maps.Keys(e.stored.objects), storedKey.compare) {
		objects = append(objects, e.stored.objects[key].Unstructured)
	}
	return objects
}

// Outside adds state from outside the cluster, such as a fake cloud's, to what
// [Explore] compares. state is called when the body has ended, and its result is
// compared as JSON, so a struct's fields must be exported.
func (e *Env) Outside(name string, state func() any) {
	e.locked(func() { e.stored.outside[name] = state })
}

func (e *Env) endState() endstate.State {
	e.t.Helper()
	e.mu.Lock()
	readers, generated := maps.Clone(e.stored.outside), maps.Clone(e.stored.generated)
	e.trial.births = maps.Clone(e.stored.births)
	e.mu.Unlock()
	outside := map[string]any{}
	for name, read := range readers {
		value, err := endstate.AsJSON(read())
		if err != nil {
			e.t.Fatalf("ktest: the outside state %q cannot be compared as JSON: %v", name, err)
		}
		outside[name] = value
	}
	objects := slices.DeleteFunc(e.storedObjects(), func(obj *unstructured.Unstructured) bool {
		return obj.GetKind() == "CustomResourceDefinition" && !e.madeInBody(obj)
	})
	if e.standIns.set != nil {
		objects = e.standIns.set.WithoutHistory(objects)
	}
	return append(endstate.State{}, endstate.Take(objects, generated, outside)...)
}

func (e *Env) madeInBody(obj *unstructured.Unstructured) bool {
	births := e.trial.births[storedKey{schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, object.KeyOf(obj)}]
	return len(births) > 0 && births[len(births)-1].step > 0
}

// checkLeftovers finds what the controllers should have removed.
func (e *Env) checkLeftovers() {
	if e.process == nil {
		return
	}
	objects := e.storedObjects()
	live := map[string]bool{}
	for _, obj := range objects {
		live[string(obj.GetUID())] = true
	}
	e.mu.Lock()
	ours := maps.Clone(e.stored.finalizers)
	e.mu.Unlock()
	for _, obj := range objects {
		name := change{after: obj}.name()
		if owner := obj.GetLabels()[object.OwnerLabel]; owner != "" && !live[owner] && obj.GetDeletionTimestamp() == nil {
			e.violated(Leftovers, "%s has outlived its owner", name)
		}
		for _, finalizer := range obj.GetFinalizers() {
			if ours[finalizer] && obj.GetDeletionTimestamp() != nil {
				e.violated(Leftovers, "%s is stuck on finalizer %s", name, finalizer)
			}
		}
	}
}
