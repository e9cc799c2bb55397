package registry

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// edit returns the object that a request wants in place of live, with its
// managedFields. It leaves live alone.
type edit func(live *store.Entry) (kinds.Object, error)

// Update replaces an object. Some kinds are created if they are absent.
func (r *Registry) Update(ctx context.Context, q *Request, body Body) (e *store.Entry, created bool, err error) {
	e, err = r.write(ctx, q, func() (*store.Entry, error) {
		obj, err := q.decode(body)
		if err != nil {
			return nil, err
		}
		old := r.Store.Get(q.key())
		created = old == nil
		if created && (!q.Kind.Is(kinds.CreateOnUpdate) || q.Subresource != "") {
			return nil, q.notFound()
		}
		live := q.Kind.New()
		if !created {
			live = old.Object
		}
		if uid := obj.GetUID(); uid != "" && uid != live.GetUID() {
			return nil, q.conflict(fmt.Errorf("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, live.GetUID())) //nolint:staticcheck // the real server's words
		}
		if created {
			if obj, err = q.track(live, obj); err != nil {
				return nil, err
			}
			return r.create(ctx, q, obj)
		}
		return r.update(ctx, q, old, func(live *store.Entry) (kinds.Object, error) {
			return q.track(live.As(q.Kind.Body(q.Subresource)), obj)
		})
	})
	return e, created, err
}

// update is the path of every change to an object that exists.
func (r *Registry) update(ctx context.Context, q *Request, old *store.Entry, change edit) (*store.Entry, error) {
	if q.Subresource == "scale" {
		change = q.throughScale(change)
	}
	obj, err := change(old)
	if err != nil {
		return nil, err
	}
	live := old.As(q.Kind)
	if err := r.plugins(q, builtin.Cluster.Admit, obj, live); err != nil {
		return nil, err
	}
	if obj, err = r.admit(ctx, q, old, obj); err != nil {
		return nil, err
	}
	if err := q.checkVersion(obj, live); err != nil {
		return nil, err
	}
	if q.Subresource == "" {
		done, err := r.addresses.Allocate(r.cluster, obj, live)
		defer done()
		if err != nil {
			return nil, err
		}
	}
	q.dropDisabled(obj, live)
	obj = q.prepareUpdate(obj, live)
	keepTimes(obj, live)
	if err := q.validate(obj, live); err != nil {
		return nil, err
	}
	if err := r.plugins(q, builtin.Cluster.Approve, obj, live); err != nil {
		return nil, err
	}
	e := q.entry(obj)
	switch {
	case finalized(obj):
		// The response keeps the old resourceVersion, and watchers never see this state.
		err = r.commit(q, old, nil)
	case e.Kind.Version == old.Kind.Version && kinds.Equal(e.Object, old.Object):
		e = old
	default:
		err = r.commit(q, old, e)
	}
	if err != nil {
		return nil, err
	}
	return q.view(e)
}

// keepTimes undoes a change to nothing but the times in managedFields.
func keepTimes(obj, live kinds.Object) {
	sameOwners := slices.EqualFunc(obj.GetManagedFields(), live.GetManagedFields(), func(a, b metav1.ManagedFieldsEntry) bool {
		a.Time = b.Time
		return reflect.DeepEqual(a, b)
	})
	if !sameOwners {
		return
	}
	a, b := kinds.Unmanaged(obj), kinds.Unmanaged(live)
	// In a custom object's metadata, the real server takes an empty map for a
	// change, though none is stored.
	if _, custom := obj.(*kinds.Custom); kinds.Equal(a, b) && (!custom || equality.Semantic.DeepEqualWithNilDifferentFromEmpty(kinds.Meta(a), kinds.Meta(b))) {
		obj.SetManagedFields(live.GetManagedFields())
	}
}

func (q *Request) checkVersion(obj, live kinds.Object) error {
	switch version := obj.GetResourceVersion(); {
	case version == live.GetResourceVersion():
	case strings.Trim(version, "0123456789") != "":
		return fmt.Errorf("the resourceVersion %q is not a number", version)
	case version != "" && version != "0":
		return q.conflict(errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	case q.Kind.Is(kinds.VersionRequired) && q.Subresource != "scale":
		return apierrors.NewInvalid(schema.GroupKind{Group: q.Kind.Group, Kind: q.Kind.Plural}, q.Name, field.ErrorList{
			field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update"),
		})
	}
	obj.SetResourceVersion(live.GetResourceVersion())
	return nil
}

// prepareUpdate reverts the fields that this request may not change.
func (q *Request) prepareUpdate(obj, live kinds.Object) kinds.Object {
	obj.SetGeneration(live.GetGeneration())
	if q.Subresource == "status" || q.Subresource == "approval" {
		sent := obj
		obj = kinds.Shallow(live)
		kinds.SetStatus(obj, sent)
		obj.SetManagedFields(sent.GetManagedFields())
		// A built-in kind takes metadata along with its status. A custom one
		// ignores all of it, even the UID.
		if q.Kind.Typed() {
			*kinds.Meta(obj) = *kinds.Meta(sent)
			builtin.PrepareStatus(obj, live)
		}
	} else {
		if q.Kind.Is(kinds.Status) {
			kinds.SetStatus(obj, live)
		}
		obj = builtin.PrepareUpdate(obj, live, q.Subresource).(kinds.Object)
		if q.Kind.Is(kinds.Generation) && (!kinds.SameSpec(obj, live) || builtin.NewGeneration(obj, live)) {
			obj.SetGeneration(live.GetGeneration() + 1)
		}
	}
	m, was := kinds.Meta(obj), kinds.Meta(live)
	m.CreationTimestamp = was.CreationTimestamp
	if m.UID == "" {
		m.UID = was.UID
	}
	if was.DeletionTimestamp != nil {
		m.DeletionTimestamp = was.DeletionTimestamp
	}
	if m.DeletionGracePeriodSeconds == nil {
		m.DeletionGracePeriodSeconds = was.DeletionGracePeriodSeconds
	}
	return obj
}

// finalized reports whether obj is being deleted and nothing holds it back.
func finalized(obj kinds.Object) bool {
	if ns, ok := obj.(*corev1.Namespace); ok && len(ns.Spec.Finalizers) > 0 {
		return false
	}
	grace := obj.GetDeletionGracePeriodSeconds()
	return obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0 && (grace == nil || *grace == 0)
}

func withoutRepeats(refs []metav1.OwnerReference) (unique []metav1.OwnerReference) {
	for _, ref := range refs {
		if !slices.ContainsFunc(unique, func(seen metav1.OwnerReference) bool { return reflect.DeepEqual(seen, ref) }) {
			unique = append(unique, ref)
		}
	}
	return unique
}
