package loop

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// ownFinalizer reports whether the named finalizer is the user's, past or present.
func (c *Config) ownFinalizer(name string) bool {
	return c.Finalizer != nil && (name == c.Finalizer.Name || slices.Contains(c.Finalizer.Retired, name))
}

// heldBy reports whether the controller removes the named finalizer.
func (c *Config) heldBy(name string) bool {
	return c.ownFinalizer(name) || kind.IsChildFinalizer(name, c.Name)
}

// childFinalizer returns the controller's finalizer for children that the named
// one is or, as a retired one, stands for. Otherwise it returns "".
func (c *Config) childFinalizer(name string) string {
	current := kind.ChildFinalizerFor(name, c.Name)
	if current == "" || !c.heldBy(name) || c.ownFinalizer(current) {
		return ""
	}
	return current
}

func (c *Config) holdsForChildren(obj object.Object) bool {
	return slices.ContainsFunc(obj.GetFinalizers(), func(name string) bool { return c.childFinalizer(name) != "" })
}

// mustFinalize reports whether it is time to let go of obj.
func (c *Config) mustFinalize(obj object.Object, claimed bool) bool {
	if obj.GetDeletionTimestamp() != nil {
		return slices.ContainsFunc(obj.GetFinalizers(), c.heldBy)
	}
	// A finalizer for children alone may be that of another instance with our name.
	return !claimed && c.CleanupUnclaimed && slices.ContainsFunc(obj.GetFinalizers(), c.ownFinalizer)
}

// finalize runs cleanup and, if it succeeds, lets go of the object. One that is
// not claimed gets no status, which may be another controller's by now.
func (t *passRun) finalize(claimed bool) error {
	t.finalizing = true
	held := t.pass.Object.Object.GetFinalizers()
	obj, err := t.call(claimed, func(ctx context.Context, obj object.Object) error {
		if slices.ContainsFunc(held, t.ownFinalizer) && t.Finalizer.Cleanup != nil {
			if err := t.callAndPrune(ctx, obj, t.Finalizer.Cleanup); err != nil {
				return err
			}
		}
		for _, name := range held {
			if t.childFinalizer(name) != "" {
				if err := t.For.FinalizeChildren(ctx, t.pass, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err == nil {
		var saveErr error
		if claimed && slices.ContainsFunc(held, func(name string) bool { return !t.heldBy(name) }) {
			// The object stays for a while, and should not look Ready, or still failing.
			saveErr = t.store(obj, errors.Waiting("Deleting", "cleanup is done; other finalizers remain"))
		}
		if err = t.removeFinalizers(); err == nil {
			return saveErr
		}
	}
	if !claimed {
		return err
	}
	return t.saveStatus(obj, err)
}

// errMoved ends a pass whose object changed before the pass could begin.
var errMoved = errors.New("the object has changed")

// addFinalizer stores the finalizer in the place of any retired ones.
func (t *passRun) addFinalizer() error {
	ctx, cancel := t.loopContext()
	defer cancel()
	stored, err := t.editFinalizers(ctx, func(current *cache.Entry) ([]string, error) {
		if current.ResourceVersion() != t.pass.Object.ResourceVersion() {
			// It may be deleted by now, or not claimed. The change has queued a pass.
			return nil, errMoved
		}
		names := t.Finalizer.After(finalizer.StepAdd, current.Object)
		for _, held := range current.Object.GetFinalizers() {
			// No later write need bring it back: a child may be made only once.
			if name := t.childFinalizer(held); name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		return names, nil
	})
	if err != nil {
		return err
	}
	if t.Finalizer.Next(stored.Object) == finalizer.StepAdd {
		return fmt.Errorf("finalizer %s was not stored: an admission webhook may be removing it", t.Finalizer.Name)
	}
	t.pass.Object = t.For.AsRead(stored)
	return nil
}

// hold stores a finalizer for children, in the middle of a pass.
func (t *passRun) hold(ctx context.Context, name string) error {
	if t.ownFinalizer(name) { // It would be removed, and the child left behind.
		return errors.Permanent(fmt.Errorf("a child outside its owner's namespace needs finalizer %s, which is in Finalizer.Retired; take it out of there, or write the child with controller.Unowned", name))
	}
	if t.holds(name) {
		return nil
	}
	if t.finalizing || t.pass.Object.Terminating() { // No later change would bring a pass, so this is no routine race.
		return errors.Permanent(fmt.Errorf("%s is being deleted or given up, so it cannot get finalizer %s, which a child outside its namespace needs; write that with controller.Unowned, and delete it yourself",
			t.For.Resource.Describe(t.key), name))
	}
	t.needsSweep.Store(true)
	_, err := t.For.HoldForChildren(ctx, t.pass.Object.Object, func(current *cache.Entry) ([]string, error) {
		obj := object.ShallowCopy(current.Object)
		if finalizer.Add(obj, name) && current.Terminating() {
			return nil, t.ownerGone()
		}
		return obj.GetFinalizers(), nil
	})
	if apierrors.IsNotFound(err) {
		return t.ownerGone()
	}
	return err
}

// addWitness lets an owner that holds a finalizer for children tell of an orphaning
// delete, if it cannot yet: a restore or an older release left it without the means.
func (t *passRun) addWitness() error {
	owner := t.pass.Object
	if !t.holdsForChildren(owner.Object) || owner.Terminating() || t.pass.Standby || t.memo.witnessDropped || kind.HasWitness(owner) {
		return nil
	}
	ctx, cancel := t.loopContext()
	defer cancel()
	stored, err := t.For.HoldForChildren(ctx, owner.Object, func(current *cache.Entry) ([]string, error) {
		if current.ResourceVersion() != owner.ResourceVersion() {
			return nil, errMoved
		}
		return current.Object.GetFinalizers(), nil
	})
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) { // The pass does not depend on it.
		t.log.Error(err, "Cannot prepare the object for an orphaning delete while the controller is down; trying again at the next start")
		t.memo.witnessDropped = true
		return nil
	} else if err != nil {
		return err
	}
	t.pass.Object = t.For.AsRead(stored)
	t.memo.witnessDropped = !kind.HasWitness(stored) || stored.ResourceVersion() == owner.ResourceVersion()
	return nil
}

// holds counts a retired finalizer as the one that it stands for, since an owner
// that is being deleted cannot have it replaced.
func (t *passRun) holds(name string) bool {
	now := t.For.Store.Get(t.key, cache.Interest{})
	if !now.Is(t.pass.Object.Object) {
		now = t.pass.Object
	}
	return slices.ContainsFunc(now.Object.GetFinalizers(), func(held string) bool {
		return held == name || t.ownFinalizer(held) && t.childFinalizer(held) == name
	})
}

func (t *passRun) removeFinalizers() error {
	ctx, cancel := t.loopContext()
	defer cancel()
	_, err := t.editFinalizers(ctx, func(current *cache.Entry) ([]string, error) {
		return slices.DeleteFunc(slices.Clone(current.Object.GetFinalizers()), t.heldBy), nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// addShardLabel lets the other replicas' watches leave the object out. The pass
// does not depend on that.
func (t *passRun) addShardLabel() {
	if key, _ := t.missingShardLabel(t.pass.Object); key == "" {
		return
	}
	t.mu.Lock()
	refusals := t.state.labelRefusals
	t.state.labelRefusals++
	t.mu.Unlock()
	if refusals&(refusals-1) != 0 { // Only every power of two, so that a refusal costs ever less.
		return
	}
	ctx, cancel := t.loopContext()
	defer cancel()
	stored, err := t.editFinalizers(ctx, func(current *cache.Entry) ([]string, error) {
		if current.ResourceVersion() != t.pass.Object.ResourceVersion() {
			return nil, errMoved
		}
		return current.Object.GetFinalizers(), nil
	})
	if err == nil {
		t.pass.Object = t.For.AsRead(stored)
	}
	if key, _ := t.missingShardLabel(t.pass.Object); key == "" {
		t.mu.Lock()
		t.state.labelRefusals = 0
		t.mu.Unlock()
	} else if err != nil && !errors.Is(err, errMoved) && !apierrors.IsNotFound(err) && ctx.Err() == nil && !t.common.labelRefused.Swap(true) {
		t.log.Error(err, "Cannot label an object with its shard; every replica's watch carries those that lack the label")
	}
}

func (t *passRun) missingShardLabel(e *cache.Entry) (key, value string) {
	if t.host.Shard == nil || e.Terminating() {
		return "", ""
	}
	return t.For.MissingShardLabel(e)
}

// editFinalizers also stores a missing shard label, which so costs no request.
func (t *passRun) editFinalizers(ctx context.Context, edit func(*cache.Entry) ([]string, error)) (*cache.Entry, error) {
	return t.For.Edit(ctx, t.pass.Object.Object, kind.Metadata, func(current *cache.Entry) (from, to map[string]any, err error) {
		edited, err := edit(current)
		from, to = map[string]any{}, map[string]any{}
		if key, value := t.missingShardLabel(current); key != "" {
			from, to = kind.LabelFields(key, current.Shard), kind.LabelFields(key, value)
		}
		object.Section(from, "metadata")["finalizers"] = asList(current.Object.GetFinalizers())
		object.Section(to, "metadata")["finalizers"] = asList(edited)
		return from, to, err
	})
}

func asList(names []string) []any {
	list := make([]any, len(names))
	for i, name := range names {
		list[i] = name
	}
	return list
}
