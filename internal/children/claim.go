package children

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// ErrNotOwned matches the refusal to write someone else's object as a child.
var ErrNotOwned = errors.New("is not this object's child")

// Claim returns nil if p may write the object with that key as its child. live is
// the object that is there, or nil.
func (c Children) Claim(ctx context.Context, p *pass.Pass, key object.Key, live *cache.Entry, relation Relation) error {
	if live != nil {
		if ours, err := c.controls(ctx, p, live); err != nil {
			return err
		} else if ours {
			return c.holdOwner(ctx, p, key)
		}
	}
	// The garbage collector may have just deleted or orphaned this child.
	if err := p.Owner.Confirm(ctx); err != nil {
		return err
	}
	if live == nil {
		return c.holdOwner(ctx, p, key)
	}
	controller, err := c.otherController(ctx, p, live)
	if err != nil {
		return err
	} else if controller == "" && relation.Adopt && !live.Terminating() {
		return c.holdOwner(ctx, p, key)
	}
	why := cmp.Or(controller, "it has no controller, or has lost its mark as a child, so controller.Adopt could take it")
	if live.Unwatched() {
		c.kind.Reader.Poll(ctx)
	}
	c.kind.Trace(ctx, "apply", object.Name(key), "refused")
	// Permanent, because the pass is subscribed to the object that is in the way.
	return errors.WithReason(errors.Permanent(fmt.Errorf("%s already exists and %w: %s; delete it, choose another name or, to add fields to it, use controller.Shared",
		c.kind.Resource.Describe(key), ErrNotOwned, why)), "NotOwned")
}

// otherController says who controls an object that is not p's child, or returns ""
// if no one does. A restore gives an owner a new UID, so its name decides.
func (c Children) otherController(ctx context.Context, p *pass.Pass, live *cache.Entry) (string, error) {
	if ref := metav1.GetControllerOfNoCopy(live.Object); ref != nil {
		return fmt.Sprintf("its controller is %s %s (UID %s)", ref.Kind, ref.Name, ref.UID), nil
	}
	uid := object.ControllerUID(live.Object)
	if uid == "" || uid == p.Found.Object.GetUID() {
		return "", nil
	}
	if live.Partial && live.Object.GetAnnotations()[object.OwnerAnnotation] == "" { // The cache may have dropped it.
		full, err := c.kind.Source.Fetch(ctx, live.Key())
		if err != nil {
			return "", err
		}
		live = cmp.Or(full, live)
	}
	if owner := live.Object.GetAnnotations()[object.OwnerAnnotation]; owner != object.OwnerName(p.Found.Object) {
		return fmt.Sprintf("its owner is %s (UID %s)", owner, uid), nil
	}
	return "", nil
}

// controls reports whether e is a child of p's object. People and tools copy
// labels, so the owner label counts only if this controller wrote it.
func (c Children) controls(ctx context.Context, p *pass.Pass, e *cache.Entry) (bool, error) {
	if !object.Controls(p.Found.Object, e.Object) {
		return false, nil
	} else if metav1.GetControllerOfNoCopy(e.Object) != nil {
		return true, nil
	}
	e, err := c.kind.Source.WithManagers(ctx, e)
	return labelledBy(p, e), err
}

// labelledBy reports whether p's controller, under any name that it has had, wrote e's owner label.
func labelledBy(p *pass.Pass, e *cache.Entry) bool {
	return e.LinkedBy(func(manager string) bool {
		return p.IsOurs(manager) || manager == p.Controller || slices.ContainsFunc(p.Retired, func(finalizer string) bool {
			return IsFinalizerOf(finalizer, manager) || IsFinalizerOf(finalizer, strings.TrimSuffix(manager, pass.UpdateSuffix))
		})
	})
}
