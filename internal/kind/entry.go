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
	e.Err, e.Partial = broken, reduced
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
	e := k.entry(obj)
	e.OutOfScope, e.OtherShard = !k.Selects(e.Object), k.foreign(k.share(), e)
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
	if e.Err != nil {
		k.log.Error(e.Err, "An object cannot be read, and is left out", "namespace", e.Object.GetNamespace(), "name", e.Object.GetName())
	}
	return e
}

// cached returns the cached form of a whole entry, which may be nil.
func (k *Kind) cached(whole *cache.Entry) *cache.Entry {
	if whole == nil {
		return nil
	}
	e := whole
	if k.Options.Mode == MetadataOnly {
		e = k.withoutContents(e)
	}
	if e = k.transformed(e); !e.Unwatched() {
		e = k.Store.Indexed(e)
	}
	if k.Options.Mode == OnDemand {
		e = k.withoutContents(e)
	}
	return e
}

// taken is cached for an entry of a list or a watch, which no one else has yet.
func (k *Kind) taken(e *cache.Entry) *cache.Entry {
	if k.Options.Mode == OnDemand && e.Partial && e.Err == nil { // Only the metadata came, which no index may go by.
		return k.compact(e)
	}
	k.transform(e)
	if e = k.Store.Indexed(k.reported(e)); k.Options.Mode == OnDemand {
		e = k.withoutContents(e)
	}
	return k.compact(e)
}

// withoutContents returns a copy of e with only the metadata.
func (k *Kind) withoutContents(whole *cache.Entry) *cache.Entry {
	e := *whole
	e.Object, e.Partial = k.metadataOf(whole.Object), true
	e.Object.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
	// Metadata always decodes. But in mode OnDemand it is the Transform's result, which may be lacking.
	if k.Options.Mode != OnDemand || k.Options.Transform == nil {
		e.Err = nil
	}
	return &e
}

// transformed returns what the Transform, if there is one, makes of e, which may be nil.
func (k *Kind) transformed(whole *cache.Entry) *cache.Entry {
	if whole == nil || k.Options.Transform == nil {
		return whole
	}
	e := *whole
	e.Object = e.Copy()
	k.transform(&e)
	return &e
}

// transform runs the user's function on an entry that is not shared yet.
func (k *Kind) transform(e *cache.Entry) {
	if k.Options.Transform == nil || e.Err != nil {
		return
	}
	var identity metav1.ObjectMeta
	object.CopyIdentity(&identity, e.Object)
	owner := e.Object.GetLabels()[object.OwnerLabel]
	defer func() {
		if value := recover(); value != nil {
			e.Err = fmt.Errorf("the Transform panicked on %s: %v", k.Resource.Describe(object.KeyOf(&identity)), value)
		}
		e.Partial = true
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

// protected calls a user's function on an object. It logs a panic, and returns it as an error.
func (k *Kind) protected(what string, obj object.Object, f func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic on %s: %v", k.Resource.Describe(object.KeyOf(obj)), value)
			k.log.Error(err, what+" panicked", "namespace", obj.GetNamespace(), "name", obj.GetName())
		}
	}()
	f()
	return nil
}
