package standin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// table is the stand-ins' cache and work queue for one kind. Its objects are read-only.
type table[T object.Object] struct {
	set        *Set
	client     rest.Interface
	gvk        schema.GroupVersionKind
	apiVersion string
	resource   string
	// sync takes one step for an object. It is nil if no stand-in plays the kind.
	sync func(T) error

	objects  map[object.Key]T
	families map[family]map[object.Key]T
	woken    map[object.Key]bool
	timers   map[object.Key]time.Time
	// refusals has the last refusal that each object's sync met, so that the timeline tells it once.
	refusals map[object.Key]string
	// waits has what each object's last sync waited for, and toldWaits what the timeline last said of that.
	waits, toldWaits map[object.Key]string
}

// family is the objects with one controller or, with no UID, those in a namespace that have none.
type family struct {
	namespace  string
	controller types.UID
}

func familyOf(obj metav1.Object) family {
	return family{obj.GetNamespace(), object.ControllerUID(obj)}
}

// anyTable is a table of any kind.
type anyTable interface {
	kind() schema.GroupVersionKind
	holds(apiVersion, kind string) bool
	serves(group, resource string) bool
	keys() []object.Key
	find(namespace string, ref *metav1.OwnerReference) (metav1.Object, bool)
	load(object.Key, *unstructured.Unstructured) error
	wake(object.Key)
	wakeIn(namespace string)
	wakeFamily(family)
	step() error
	tellWaits()
	adviseOnRefusals()
	next() time.Time
}

func newTable[T object.Object](s *Set, client rest.Interface, resource string) *table[T] {
	version := client.APIVersion()
	t := &table[T]{
		set: s, client: client, resource: resource,
		gvk: version.WithKind(reflect.TypeFor[T]().Elem().Name()), apiVersion: version.String(),
		objects: map[object.Key]T{}, families: map[family]map[object.Key]T{},
		woken: map[object.Key]bool{}, timers: map[object.Key]time.Time{}, refusals: map[object.Key]string{},
		waits: map[object.Key]string{}, toldWaits: map[object.Key]string{},
	}
	s.tables = append(s.tables, t)
	return t
}

func (t *table[T]) kind() schema.GroupVersionKind { return t.gvk }

func (t *table[T]) holds(apiVersion, kind string) bool {
	return kind == t.gvk.Kind && apiVersion == t.apiVersion
}

func (t *table[T]) serves(group, resource string) bool {
	return resource == t.resource && group == t.gvk.Group
}

func (t *table[T]) empty() T { return reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T) }

func (t *table[T]) keys() []object.Key { return sortedKeys(t.objects) }

func sortedKeys[V any](m map[object.Key]V) []object.Key {
	return slices.SortedFunc(maps.Keys(m), func(a, b object.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
}

func (t *table[T]) get(namespace, name string) (T, bool) {
	obj, ok := t.objects[object.Key{Namespace: namespace, Name: name}]
	return obj, ok
}

func (t *table[T]) find(namespace string, ref *metav1.OwnerReference) (metav1.Object, bool) {
	obj, ok := t.get(namespace, ref.Name)
	return obj, ok && obj.GetUID() == ref.UID
}

// members returns a family's objects, sorted by name.
func (t *table[T]) members(f family) (members []T) {
	for _, key := range sortedKeys(t.families[f]) {
		members = append(members, t.objects[key])
	}
	return members
}

// controlledBy returns an owner's dependents, sorted by name.
func (t *table[T]) controlledBy(owner metav1.Object) []T {
	return t.members(family{owner.GetNamespace(), owner.GetUID()})
}

// load stores what the server has under key, which may be nil.
func (t *table[T]) load(key object.Key, stored *unstructured.Unstructured) error {
	old, known := t.objects[key]
	if stored == nil || known && old.GetUID() != stored.GetUID() {
		t.remove(key)
	}
	if stored == nil || known && old.GetResourceVersion() == stored.GetResourceVersion() {
		return nil
	}
	fields := maps.Clone(stored.Object)
	metadata := maps.Clone(object.Section(fields, "metadata"))
	delete(metadata, "managedFields") // They are slow to convert, and an update without them keeps them.
	fields["metadata"] = metadata
	obj := t.empty()
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, obj); err != nil {
		return fmt.Errorf("decoding %s %s: %w", t.gvk.Kind, object.Name(key), err)
	}
	t.put(obj)
	return nil
}

func (t *table[T]) put(obj T) {
	key, f := object.KeyOf(obj), familyOf(obj)
	if old, ok := t.objects[key]; ok {
		delete(t.families[familyOf(old)], key)
		t.set.wakeFor(old)
	}
	if t.families[f] == nil {
		t.families[f] = map[object.Key]T{}
	}
	t.objects[key], t.families[f][key] = obj, obj
	t.wake(key)
	t.set.wakeFor(obj)
}

func (t *table[T]) remove(key object.Key) {
	old, ok := t.objects[key]
	if !ok {
		return
	}
	delete(t.objects, key)
	delete(t.families[familyOf(old)], key)
	delete(t.timers, key)
	delete(t.refusals, key)
	delete(t.waits, key)
	delete(t.toldWaits, key)
	t.set.wakeFor(old)
	for _, dependents := range t.set.tables {
		dependents.wakeFamily(family{key.Namespace, old.GetUID()})
	}
}

func (t *table[T]) wake(key object.Key) { t.woken[key] = true }

func (t *table[T]) wakeAll() {
	for key := range t.objects {
		t.wake(key)
	}
}

func (t *table[T]) wakeIn(namespace string) {
	for key := range t.objects {
		if key.Namespace == namespace {
			t.wake(key)
		}
	}
}

func (t *table[T]) wakeFamily(f family) {
	for key := range t.families[f] {
		t.wake(key)
	}
}

// reached reports whether a time has come. If it has not, obj is synced again when it does.
func (t *table[T]) reached(obj T, at time.Time) bool {
	if !time.Now().Before(at) {
		return true
	}
	key := object.KeyOf(obj)
	t.timers[key] = earlier(t.timers[key], at)
	return false
}

func (t *table[T]) next() (next time.Time) {
	for _, at := range t.timers {
		next = earlier(next, at)
	}
	return next
}

// waitFor notes what keeps obj from its next step.
func (t *table[T]) waitFor(obj T, what string) { t.waits[object.KeyOf(obj)] = what }

// tellWaits puts the waits that are new on the timeline.
func (t *table[T]) tellWaits() {
	for _, key := range sortedKeys(t.waits) {
		if t.waits[key] != t.toldWaits[key] {
			t.set.Tell(fmt.Sprintf("%s %s waits for %s", t.gvk.Kind, key.Name, t.waits[key]))
		}
	}
	t.toldWaits = maps.Clone(t.waits)
}

// step syncs each object that has been woken, once.
func (t *table[T]) step() error {
	if err := t.set.refresh(); err != nil {
		return err
	}
	for key, at := range t.timers {
		if !time.Now().Before(at) {
			t.wake(key)
		}
	}
	for _, key := range sortedKeys(t.woken) {
		if err := t.set.refresh(); err != nil {
			return err
		}
		delete(t.woken, key)
		delete(t.timers, key)
		delete(t.waits, key)
		if obj, ok := t.objects[key]; ok {
			if err := t.afterSync(key, t.syncOrCollect(obj)); err != nil {
				return fmt.Errorf("the stand-in for %s %s: %w", t.gvk.Kind, object.Name(key), err)
			}
		}
	}
	return nil
}

func (t *table[T]) syncOrCollect(obj T) error {
	switch {
	case t.set.isGarbage(obj):
		return t.delete(obj)
	case t.sync == nil:
		return nil
	}
	return t.sync(obj)
}

// afterSync arranges to try a failed sync again. It returns the errors for which that is no use.
func (t *table[T]) afterSync(key object.Key, err error) error {
	switch {
	case errors.Is(err, errStale):
		t.set.progress = true
		t.wake(key)
	case errors.Is(err, errRefused):
		if t.refusals[key] != err.Error() {
			t.set.Tell(fmt.Sprintf("%s %s is held up: %v", t.gvk.Kind, key.Name, err))
		}
		t.refusals[key] = err.Error()
		t.wake(key)
	default:
		delete(t.refusals, key)
		return err
	}
	return nil
}
