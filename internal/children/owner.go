package children

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Owner is the object of one pass, as the owner of children.
type Owner struct {
	// Kind is the object's own.
	Kind       kind.Kind
	Pass       *pass.Pass
	Finalizers Finalizers
	// HadChildren is set if an earlier pass over the object has made or found a child.
	HadChildren bool

	confirmed atomic.Bool
	// asking lets parallel writes of children share one request about the object.
	asking idle.Lock
}

// Confirm returns [pass.ErrOwnerGone] if the object should get no more children. If it
// has had any, the server is asked once: watches of different kinds are not ordered, so
// a child's deletion can arrive before that of the owner which caused it.
func (o *Owner) Confirm(ctx context.Context) error {
	s, found := o.Kind.Source, o.Pass.Found
	if o.HadChildren && !o.confirmed.Load() {
		if err := o.asking.Acquire(ctx); err != nil {
			return err
		}
		defer o.asking.Release()
	}
	now := s.Peek(found.Key())
	if o.HadChildren && !o.confirmed.Load() || now == nil && !s.Complete() {
		var err error
		if now, err = s.Fetch(ctx, found.Key()); err != nil {
			return err
		}
	}
	if !now.Is(found.Object) || now.Terminating() && !found.Terminating() {
		return o.Gone()
	}
	o.confirmed.Store(true)
	return nil
}

// Gone returns the error for a child of an object that has been deleted.
func (o *Owner) Gone() error {
	return fmt.Errorf("will not write a child of %s: %w", o.Kind.Resource.Describe(o.Pass.Found.Key()), pass.ErrOwnerGone)
}

// Hold stores a finalizer for remote children or shares, in the middle of the pass.
func (o *Owner) Hold(ctx context.Context, name string) error {
	found := o.Pass.Found
	switch {
	case o.Finalizers.IsUsers(name): // It would be removed, and the child left behind.
		return errors.Permanent(fmt.Errorf("a share, or a child outside its owner's namespace, needs finalizer %s, which is in Finalizer.Retired; take it out of there, or write the object with controller.Unowned", name))
	case o.Holds(name):
		return nil
	case o.Pass.Finalizing || found.Terminating(): // No later change would bring a pass, so this is no routine race.
		return errors.Permanent(fmt.Errorf("%s is being deleted or given up, so it cannot get finalizer %s, which a share or a child outside its namespace needs; write that with controller.Unowned, and clean it up yourself",
			o.Kind.Resource.Describe(found.Key()), name))
	}
	if err := o.asking.Acquire(ctx); err != nil {
		return err
	}
	defer o.asking.Release()
	if o.Holds(name) {
		return nil
	}
	_, err := o.storeWitness(ctx, func(current *cache.Entry) ([]string, error) {
		obj := object.ShallowCopy(current.Object)
		if finalizer.Add(obj, name) && current.Terminating() {
			return nil, o.Gone()
		}
		return obj.GetFinalizers(), nil
	})
	if apierrors.IsNotFound(err) {
		return o.Gone()
	}
	return err
}

// Holds reports whether the object has such a finalizer. A retired one
// counts as the one that it stands for, since an object that is being deleted can get no new one.
func (o *Owner) Holds(name string) bool {
	return slices.ContainsFunc(o.latest().Object.GetFinalizers(), func(held string) bool {
		return held == name || o.Finalizers.IsUsers(held) && o.Finalizers.Own(held) == name
	})
}

// latest returns the newest known version of the object.
func (o *Owner) latest() *cache.Entry {
	if now := o.Kind.Source.Peek(o.Pass.Found.Key()); now.Is(o.Pass.Found.Object) {
		return now
	}
	return o.Pass.Found
}

// HideOwnerLabel takes the owner label off a pass's copy until restore is called,
// since reconcilers copy its labels into selectors and Pod templates.
func HideOwnerLabel(obj metav1.Object) (restore func()) {
	given := obj.GetLabels()
	uid, marked := given[object.OwnerLabel]
	if !marked {
		return func() {}
	}
	delete(given, object.OwnerLabel)
	obj.SetLabels(given)
	return func() { obj.SetLabels(object.With(maps.Clone(obj.GetLabels()), object.OwnerLabel, uid)) }
}
