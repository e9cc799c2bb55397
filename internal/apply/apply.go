// Package apply makes one object match what a pass asks for, by server-side apply.
// It sends nothing if the cache shows that the request would change nothing.
package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Applier applies the objects of one kind.
type Applier struct {
	kind     kind.Kind
	children children.Children
}

// Of returns the Applier that reads and writes through k.
func Of(k kind.Kind) Applier { return Applier{k, children.Of(k)} }

// Request is one apply.
type Request struct {
	// Fields returns the JSON form of the fields that are named.
	Fields func() (map[string]any, error)
	// Typed is set if those come from a value of the kind's own Go type.
	Typed    bool
	Relation children.Relation
}

// Result is the object before and after an apply.
type Result struct {
	// Before is nil if the object was created.
	Before, After *cache.Entry
}

// Apply carries out a Request in the pass that ctx carries, and tells that pass what not to prune.
func (a Applier) Apply(ctx context.Context, req Request) (Result, error) {
	p, err := a.kind.InPass(ctx, "Apply")
	if err != nil {
		return Result{}, err
	}
	s, child, succeeded := a.kind.Source, !req.Relation.Unowned, false
	var namespace *string // nil until it is known
	defer func() {        // Also when the reconciler recovers from a panic in here.
		if !succeeded && s.Serves(p) {
			p.ApplyFailed(namespace)
		}
	}()
	body, err := req.Fields()
	if err != nil {
		return Result{}, err
	}
	if given, _, err := unstructured.NestedString(body, "metadata", "namespace"); err == nil && s.Resource.Known() != nil {
		namespace = new(a.children.NamespaceFor(p, given))
	}
	key, desired, err := a.complete(ctx, p, body, req)
	if err != nil {
		succeeded = s.Absent(err) // A cluster without an optional kind must still be pruned.
		return Result{}, err
	}
	if s.Serves(p) {
		p.Keep(s.GroupKind(), key)
	}
	result, err := a.converge(ctx, p, key, desired, req.Relation)
	if err != nil {
		return result, err
	}
	if child {
		p.Note(func(n *pass.Notes) { n.HasChildren = true })
		if err := s.CheckChild(result.After); err != nil {
			return Result{}, err
		} else if result.After.Unwatched() {
			a.kind.Reader.Poll(ctx)
		}
	}
	p.Saw(result.After)
	result.After = s.AsRead(result.After)
	if succeeded = result.After.Err == nil; succeeded && child {
		p.Want(s.GroupKind())
	}
	return result, result.After.Err
}

// managerFor returns the field manager of an apply. For an object that is no child,
// each pass's object has one of its own, so that two do not remove each other's fields.
func managerFor(p *pass.Pass, relation children.Relation) string {
	if !relation.Unowned {
		return p.FieldManager
	}
	return clip.Unique(p.FieldManager+"/"+object.Name(p.Found.Key()), pass.MaxFieldManager)
}

// converge takes over inherited fields, and sends the apply unless it is needless. It
// starts again whenever it learns that the object has changed.
func (a Applier) converge(ctx context.Context, p *pass.Pass, key object.Key, desired fieldset.Desired, relation children.Relation) (Result, error) {
	manager, child := managerFor(p, relation), !relation.Unowned
	live, err := a.kind.Reader.Target(ctx, key, child)
	if live != nil {
		err = a.keepCopiedMark(ctx, p, desired, live)
	}
	for attempt := 1; err == nil && attempt <= kind.MaxAttempts; attempt++ {
		if child {
			if err := a.children.Claim(ctx, p, key, live, relation); err != nil {
				return Result{}, err
			}
		}
		// An earlier manager that still writes must not use up every attempt.
		inherit := live != nil && inherits(p, live, relation) && attempt <= kind.MaxAttempts/2
		if inherit && child {
			live, err = a.inheritAll(ctx, p, live)
			continue
		}
		before := live
		if live != nil {
			var needless bool
			if needless, live, err = a.needless(ctx, manager, desired, live); needless {
				a.kind.Trace(ctx, "apply", object.Name(key), "unchanged")
				return Result{live, live}, nil
			} else if err != nil || live.ResourceVersion() != before.ResourceVersion() {
				continue
			}
		}
		if inherit {
			if live, err = a.inherit(ctx, live, a.takeover(manager, p).shared); err != nil || live.ResourceVersion() != before.ResourceVersion() {
				continue
			}
		}
		result, sendErr := a.send(ctx, key, manager, desired.Body, live)
		if sendErr == nil {
			a.rememberResult(manager, desired, result)
			return Result{before, result}, nil
		} else if !outdated(sendErr) {
			return Result{}, explainInvalid(sendErr, live, manager)
		}
		kind.Pause(ctx, attempt)
		live, err = a.kind.Source.Fetch(ctx, key)
	}
	if err == nil {
		err = apierrors.NewConflict(a.kind.Resource.Known().Resource, key.Name, errors.New("it changed again at every try to apply it"))
	}
	return Result{}, err
}

// Withdraw gives up the fields that the pass's object has applied to an object that is not its child.
func (a Applier) Withdraw(ctx context.Context, key object.Key) error {
	p, err := a.kind.InPass(ctx, "Withdraw")
	if err != nil {
		return err
	}
	if key, err = a.kind.Place(ctx, key); err != nil {
		return err
	}
	manager := managerFor(p, children.Relation{Unowned: true})
	for attempt := 1; ; attempt++ {
		live, err := a.kind.Source.Fetch(ctx, key) // A finalizer may be removed next, so the cache will not do.
		if err != nil || live == nil {
			return err
		}
		if _, applied := live.Applied(manager); !applied {
			return nil
		}
		if live.WrittenBy(manager, p.Inherit) && attempt <= kind.MaxAttempts/2 {
			if now, err := a.inherit(ctx, live, a.takeover(manager, p).shared); err != nil {
				return err
			} else if now.ResourceVersion() != live.ResourceVersion() {
				continue
			}
		}
		if _, err = a.send(ctx, key, manager, map[string]any{}, live); !outdated(err) || attempt == kind.MaxAttempts {
			return err
		}
		kind.Pause(ctx, attempt)
	}
}
