// Package apply makes one object match what a pass asks for, by server-side apply and, where
// that would get it wrong, by a patch. It sends nothing if the cache shows that nothing would change.
package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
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
	// Typed is the value of the kind's own Go type that those come from, if they do.
	Typed    object.Object
	Relation children.Relation
	// Replace, if set, is how to delete a child whose immutable field has changed.
	Replace metav1.DeletionPropagation
}

// Result is the object before and after an apply.
type Result struct {
	// Before is nil if the object was created.
	Before, After *cache.Entry
	// Changed is set if the two differ.
	Changed bool
}

// Apply carries out a Request in the pass that ctx carries, and tells that pass what not to prune.
func (a Applier) Apply(ctx context.Context, req Request) (Result, error) {
	p, err := a.kind.InPass(ctx, "Apply")
	if err != nil {
		return Result{}, err
	} else if api.IsDryRun(ctx) {
		return a.rehearse(ctx, p, req)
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
	key, err := a.complete(ctx, p, body, req.Relation)
	if err != nil {
		succeeded = s.Absent(err) // A cluster without an optional kind must still be pruned.
		return Result{}, err
	}
	if s.Serves(p) {
		p.Keep(s.GroupKind(), key)
	}
	if req.Relation.Shared {
		if err := a.holdOwner(ctx, p); err != nil {
			return Result{}, err
		}
	}
	result, err := a.newJob(p, key, req).converge(ctx, body)
	if err != nil {
		if succeeded = errors.Is(err, ErrHeld); succeeded { // It has stored all that it ever will.
			p.Want(s.GroupKind())
		}
		return Result{}, err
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
	if succeeded = result.After.Err == nil; succeeded && (child || req.Relation.Shared) {
		p.Want(s.GroupKind())
	}
	return result, result.After.Err
}

// managerFor returns the field manager of an apply. For an object that is no child,
// each pass's object has one of its own, so that two do not remove each other's fields.
func managerFor(p *pass.Pass, relation children.Relation) string {
	switch {
	case relation.Shared:
		return shareManager(p.FieldManager, p)
	case relation.Unowned:
		return clip.Unique(p.FieldManager+"/"+object.Name(p.Found.Key()), pass.MaxFieldManager)
	}
	return p.FieldManager
}

// shareManager has the owner's kind too, or controllers with one field manager would prune each other's shares.
func shareManager(fieldManager string, p *pass.Pass) string {
	kind := p.Found.Object.GetObjectKind().GroupVersionKind().GroupKind()
	return clip.Unique(fieldManager+"/"+kind.String()+"/"+object.Name(p.Found.Key()), pass.MaxFieldManager)
}
