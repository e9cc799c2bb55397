// Package cache stores the objects of one resource for a Manager. Readers get one "view": what the
// watch has delivered, overlaid with any newer responses to the Manager's own requests. A read
// subscribes the reader, which is then notified when its result changes.
package cache

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/alike"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Entry is one version of an object. It is shared, and never modified.
type Entry struct {
	Object object.Object
	// Err is why the object could not be decoded into its Go type. Object then has only metadata.
	Err error
	// Partial is set if Object lacks stored fields of its Go type, as after a transform or a
	// metadata-only watch.
	Partial bool
	// OutOfScope is set for an object that the kind's selectors do not match.
	OutOfScope bool
	// OtherShard is set for an object in a shard that another replica caches.
	OtherShard bool
	// Shard and OwnerShard are the values of the shard labels, which are removed from Object.
	Shard, OwnerShard string

	managers  []managedFields
	indexKeys *indexKeys
}

// NewEntry takes ownership of obj. managedFields are often most of an object's size, so
// it keeps only a summary of them unless keepManagedFields is set.
func NewEntry(obj object.Object, kind schema.GroupVersionKind, keepManagedFields bool) *Entry {
	e := &Entry{Object: obj, managers: summarize(obj)}
	if !keepManagedFields {
		obj.SetManagedFields(nil)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return e
}

// ShareWith saves memory by pointing the equal parts of e at those of like, which has
// the same Go type or is nil. No other goroutine may have e or its object yet.
func (e *Entry) ShareWith(like *Entry) {
	if like == nil {
		return
	}
	alike.Share(e.Object, like.Object)
	if slices.Equal(e.managers, like.managers) {
		e.managers = like.managers
	}
}

// Key returns the object's key.
func (e *Entry) Key() object.Key { return object.KeyOf(e.Object) }

// Copy returns a private copy of the object.
func (e *Entry) Copy() object.Object { return object.Copy(e.Object) }

// Is reports whether e, which may be nil, has the same UID as obj.
func (e *Entry) Is(obj metav1.Object) bool { return e != nil && e.Object.GetUID() == obj.GetUID() }

// ResourceVersion returns the resourceVersion, or "" for nil.
func (e *Entry) ResourceVersion() string {
	if e == nil {
		return ""
	}
	return e.Object.GetResourceVersion()
}

// Unwatched reports whether the object is outside the watch, so that no event arrives for it.
func (e *Entry) Unwatched() bool { return e.OutOfScope || e.OtherShard }

// Terminating reports whether the object is being deleted.
func (e *Entry) Terminating() bool { return e.Object.GetDeletionTimestamp() != nil }

// GetObjectMeta lets a reflector key the entry while it streams a list.
func (e *Entry) GetObjectMeta() metav1.Object { return e.Object }

// GetObjectKind and DeepCopyObject let client-go's consistency check read the entry.
func (e *Entry) GetObjectKind() schema.ObjectKind { return e.Object.GetObjectKind() }

// DeepCopyObject returns e, which is never modified.
func (e *Entry) DeepCopyObject() runtime.Object { return e }
