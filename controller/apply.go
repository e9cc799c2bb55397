package controller

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/apply"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// ErrNotOwned matches the error with which Apply refuses an object that the
// pass's object does not control. That error is permanent: the next pass comes
// when the object in the way changes or goes, or after [WatchOptions.Poll] if the
// kind's selectors hide it.
var ErrNotOwned = children.ErrNotOwned

// ErrHeld matches the error with which an Apply with [Shared] reports the fields that it has left
// to other writers. That error is permanent: the next pass comes when the object changes.
var ErrHeld = apply.ErrHeld

// Outcome says what an Apply did.
type Outcome string

// The outcomes.
const (
	Unchanged Outcome = "unchanged"
	Created   Outcome = "created"
	Updated   Outcome = "updated"
)

// Ownership changes how a written object stands to the pass's object. By
// default it is a child: Owned returns it, and it is deleted with its owner.
//
// A child has an owner reference where one can work. In another namespace, which
// needs [Remote], or cluster-scoped under a namespaced owner, it has a label
// instead, and the owner gets a finalizer under which the loop deletes it. An
// orphaning delete keeps it. docs/adopting.md has the details. Through a Kind of
// another Manager, as for a second cluster, a pass can write no child.
type Ownership int

const (
	// Unowned adds no owner reference, and lets Apply write its fields to an
	// object whoever owns it. Each of the controller's objects has its own share
	// of those fields, until it calls [Kind.Withdraw]. Of the fields of
	// [Config.InheritFields] it takes only those that it names.
	Unowned Ownership = iota + 1
	// Adopt lets Apply take an existing object that has no controller, or a child
	// in another namespace that a restore has cut off from its owner. Create refuses it.
	Adopt
	// Remote lets a namespaced owner have a child in another namespace. The child
	// is written with the controller's permissions, so check first that whoever
	// wrote the owner may put objects there.
	Remote
	// Shared is like Unowned, but does no harm to other writers, and cleans up. Apply leaves out each field
	// to which someone else has given another value, stores the rest, and then returns [ErrHeld]. The share is taken
	// back where a child would be deleted: by [Kind.Prune] once no pass applies it, and when the owner goes.
	// A ConfigMap or Secret that a share has created is deleted with the last one, if nothing else is in it.
	Shared
)

func relation(ownership []Ownership) children.Relation {
	has := func(o Ownership) bool { return slices.Contains(ownership, o) }
	return children.Relation{Unowned: has(Unowned) || has(Shared), Adopt: has(Adopt), Remote: has(Remote), Shared: has(Shared)}
}

// Apply makes obj exist as a child of the pass's object, by server-side apply,
// and returns it as stored. If it returns nil, the child is what a fresh Apply of
// obj would have made, whatever its past; docs/apply.md lists the exceptions, such
// as what other writers added. Otherwise the error names the field. It takes the
// fields that obj names from other field managers, except with [Shared]. It sends
// nothing if nothing differs, and subscribes to the object.
//
// obj names every field that is not zero, every pointer and list that is not nil,
// and in a custom type every number and bool without omitempty and all that the CRD
// requires. Its status is left out, and its namespace defaults to the owner's. Build
// it afresh: an object that was read names all of its fields.
//
// It refuses an object that is not the owner's with [ErrNotOwned].
func (k *Kind[T]) Apply(ctx context.Context, obj T, ownership ...Ownership) (T, Outcome, error) {
	req := apply.Request{Fields: func() (map[string]any, error) { return fieldset.Named(obj) }, Relation: relation(ownership)}
	if _, schemaless := object.Object(obj).(runtime.Unstructured); !schemaless {
		req.Typed = obj
	}
	return k.apply(ctx, req)
}

// ApplyConfig is [Kind.Apply] for an apply configuration, which can also name a
// field with its zero value.
func (k *Kind[T]) ApplyConfig(ctx context.Context, config runtime.ApplyConfiguration, ownership ...Ownership) (T, Outcome, error) {
	return k.apply(ctx, apply.Request{Fields: func() (map[string]any, error) { return fieldset.Configured(config) }, Relation: relation(ownership)})
}

func (k *Kind[T]) apply(ctx context.Context, req apply.Request) (T, Outcome, error) {
	var none T
	if k.err != nil {
		return none, Unchanged, k.err
	}
	req.Replace = k.replace
	applied, err := apply.Of(k.inner).Apply(k.writing(ctx), req)
	if err != nil {
		return none, Unchanged, err
	}
	outcome := Updated
	if applied.Before == nil {
		outcome = Created
	} else if !applied.Changed {
		outcome = Unchanged
	}
	return applied.After.Copy().(T), outcome, nil
}

// Replacing returns a handle on the same kind whose Apply replaces a child if the server refuses
// to change an immutable field of it, and for no other refusal. policy says what becomes of the child's
// dependents: metav1.DeletePropagationOrphan keeps them. An object that is no child is never replaced.
//
// The old child is deleted only after a dry run has shown that the new one would be accepted. The
// new one keeps the replica count, unless Apply names one, and other writers' additions, also across
// a crash. While the old one is terminating, Apply returns an errors.Waiting, and afterwards [Created].
// docs/children.md lists the permissions that this needs.
func (k *Kind[T]) Replacing(policy metav1.DeletionPropagation) *Kind[T] {
	replacing := *k
	switch replacing.replace = policy; policy {
	case metav1.DeletePropagationOrphan, metav1.DeletePropagationBackground, metav1.DeletePropagationForeground:
	default:
		replacing.err = errors.Permanent(fmt.Errorf("cannot replace with the propagation policy %q: use Orphan, Background or Foreground", policy))
	}
	return &replacing
}

// Withdraw removes the fields that the pass's object has applied with [Unowned] or [Shared]
// to the named object, where no one else has set them too. A replica count keeps its
// value. It asks the server, and writes only if there are such fields. The namespace
// defaults as in Apply.
func (k *Kind[T]) Withdraw(ctx context.Context, namespace, name string) error {
	if k.err != nil {
		return k.err
	}
	return apply.Of(k.inner).Withdraw(k.writing(ctx), object.Key{Namespace: namespace, Name: name})
}

// Prune asks for the children of this kind to be deleted that this controller
// applied for the pass's object before, and neither applies nor keeps in this
// pass. That happens when Reconcile or a cleanup returns nil, and after no other
// result. Each deletion is logged, and gets an Event on the owner. Shares that were
// applied with [Shared] are withdrawn by the same rules.
//
// Nothing is deleted in a namespace where an Apply of any kind failed, even if its
// error was ignored. Nor is anything deleted after a read that got no answer, or that
// left out an object that does not decode: then the pass fails, and names the
// cause. "Not found", [ErrOutOfScope] and an optional kind's missing CRD are
// answers, so return an error or Waiting where they should not delete anything.
//
// It subscribes to which children there are and who manages them, but not to their
// contents, and keeps the predicates of [Kind.When]. Outside a pass it does nothing.
func (k *Kind[T]) Prune(ctx context.Context) {
	if p := pass.From(ctx); p != nil && k.err == nil && !k.dryRun {
		apply.Of(k.inner).Prune(p)
	}
}

// PruneNow is [Kind.Prune], and also deletes at once what this pass has so far
// neither applied nor kept. Call it after the last Apply of this kind, if old
// children should go even though the pass then waits or fails.
//
// Until the pass has applied or kept a child of this kind, it deletes nothing at once.
func (k *Kind[T]) PruneNow(ctx context.Context) error {
	if k.err != nil || k.dryRun {
		return k.err
	}
	return apply.Of(k.inner).PruneNow(ctx)
}

// Keep spares a child or a share, as a read returned it, from this pass's [Kind.Prune] and [Kind.PruneNow].
func (k *Kind[T]) Keep(ctx context.Context, child T) {
	if p := pass.From(ctx); p != nil && k.err == nil {
		children.Of(k.inner).Keep(p, child)
	}
}
