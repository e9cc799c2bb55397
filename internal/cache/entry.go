// Package cache keeps the objects of one resource as a Manager knows them: what
// the watch has delivered, overlaid with what requests have returned since.
// Readers subscribe as they read, and hear of every change to that one view.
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
	// Err is why the object does not fit its Go type. Object then has only metadata.
	Err error
	// Partial is set if Object lacks fields that are stored and that its type has.
	Partial bool
	// OutOfScope is set for an object that the kind's selectors do not match.
	OutOfScope bool
	// OtherShard is set for an object that is left to another replica's cache.
	OtherShard bool
	// Shard and OwnerShard are the values of the shard labels, which Object lacks.
	Shard, OwnerShard string

	managers []managedFields
	filings  *filing
}

// NewEntry takes obj over. Of its managedFields, often most of an object's
// size, it keeps only a summary.
func NewEntry(obj object.Object, kind schema.GroupVersionKind, keepManagedFields bool) *Entry {
	e := &Entry{Object: obj, managers: summarize(obj)}
	if !keepManagedFields {
		obj.SetManagedFields(nil)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind)
	return e
}

// ShareWith saves memory by sharing what is equal with another entry of the same
// Go type, which may be nil. No one else may have e or its object yet.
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

// Is reports whether e, which may be nil, is a version of obj and no namesake.
func (e *Entry) Is(obj metav1.Object) bool { return e != nil && e.Object.GetUID() == obj.GetUID() }

// ResourceVersion returns the resourceVersion, or "" for nil.
func (e *Entry) ResourceVersion() string {
	if e == nil {
		return ""
	}
	return e.Object.GetResourceVersion()
}

// Unwatched reports whether the cache leaves the object out, so no event tells of it.
func (e *Entry) Unwatched() bool { return e.OutOfScope || e.OtherShard }

// Terminating reports whether the object is being deleted.
func (e *Entry) Terminating() bool { return e.Object.GetDeletionTimestamp() != nil }

// GetObjectMeta lets a reflector key the entry while it streams a list.
func (e *Entry) GetObjectMeta() metav1.Object { return e.Object }

// GetObjectKind and DeepCopyObject let client-go's consistency check read the entry.
func (e *Entry) GetObjectKind() schema.ObjectKind { return e.Object.GetObjectKind() }

// DeepCopyObject returns e, which is never modified.
func (e *Entry) DeepCopyObject() runtime.Object { return e }
