package kind

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// entry takes over an object from the server, and gives it the kind's Go type.
func (k *Kind) entry(obj object.Object) *cache.Entry {
	var broken error
	reduced := false
	switch partial := obj.(type) {
	case *api.Undecodable:
		obj, broken, reduced = k.metadataOf(partial), partial.Err, true
	case *metav1.PartialObjectMetadata:
		obj, reduced = k.metadataOf(partial), true
	}
	e := cache.NewEntry(obj, k.Resource.GVK, k.Options.KeepManagedFields)
	e.Broken, e.Reduced = broken, reduced
	k.hideShardLabels(e)
	return e
}

func (k *Kind) metadataOf(from metav1.Object) object.Object {
	obj := k.Resource.New()
	object.CopyMetadata(obj, from)
	return obj
}

// answered is entry for the response to a request, which may lie outside the scope.
func (k *Kind) answered(obj object.Object) *cache.Entry {
	if e := k.twin(k.share(), object.KeyOf(obj), obj.GetResourceVersion()); e.Is(obj) && obj.GetDeletionTimestamp() == nil {
		return e
	}
	e := k.entry(obj)
	e.Outside, e.Foreign = !k.Selects(e.Object), k.foreign(k.share(), e)
	if k.Options.reduces() || k.Options.Mode == Uncached {
		return e
	}
	return k.compact(e)
}

// compact shrinks an entry that is about to be cached, and that no one else has yet.
func (k *Kind) compact(e *cache.Entry) *cache.Entry {
	// What a Transform leaves may point into memory of its own.
	if k.Options.Transform == nil {
		e.ShareWith(k.latest.Load())
		k.latest.Store(e)
	}
	return e
}

// reported logs e if it is broken, since lists leave it out without an error.
func (k *Kind) reported(e *cache.Entry) *cache.Entry {
	if e.Broken != nil {
		k.log.Error(e.Broken, "An object cannot be read, and is left out", "namespace", e.Object.GetNamespace(), "name", e.Object.GetName())
	}
	return e
}

// cached returns the cached form of a whole entry, which may be nil.
func (k *Kind) cached(whole *cache.Entry) *cache.Entry {
	if whole == nil || !k.Options.reduces() {
		return whole
	}
	e := *whole
	if k.Options.metadataWatch() {
		e.Object, e.Reduced, e.Broken = k.metadataOf(whole.Object), true, nil
		e.Object.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
	}
	if k.Options.Transform != nil {
		e.Object = e.Copy()
		k.transform(&e)
	}
	return &e
}

// transform runs the user's function on an entry that is not shared yet.
func (k *Kind) transform(e *cache.Entry) {
	if k.Options.Transform == nil || e.Broken != nil {
		return
	}
	var identity metav1.ObjectMeta
	object.CopyIdentity(&identity, e.Object)
	owner := e.Object.GetLabels()[object.OwnerLabel]
	defer func() {
		if value := recover(); value != nil {
			e.Broken = fmt.Errorf("the Transform panicked on %s: %v", k.Resource.Describe(object.KeyOf(&identity)), value)
		}
		e.Reduced = true
		object.CopyIdentity(e.Object, &identity)
		e.Object.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
		if owner != "" {
			e.Object.SetLabels(with(e.Object.GetLabels(), object.OwnerLabel, owner))
		}
	}()
	k.Options.Transform(e.Object)
}

// with returns m with one more pair. It may modify m.
func with(m map[string]string, key, value string) map[string]string {
	if m == nil {
		m = map[string]string{}
	}
	m[key] = value
	return m
}

// Protected calls a user's function on a cached object. After a panic it
// logs the panic and returns fallback, since a cache's lock is held.
func Protected[R any](k *Kind, what string, obj object.Object, fallback R, f func() R) (result R) {
	defer func() {
		if value := recover(); value != nil {
			k.log.Error(fmt.Errorf("panic: %v", value), what+" panicked", "namespace", obj.GetNamespace(), "name", obj.GetName())
			result = fallback
		}
	}()
	return f()
}
