package parents

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/children"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/rollout"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/secret"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// pass is one call of a hook for one parent, and what follows from it.
type pass struct {
	*target
	parent *unstructured.Unstructured
	hook   *protocol.Hook
	memory *memory
	family *children.Family
	// related are the objects that the customize hook names. With a relatedDoubt, some may be missing.
	related      []resource.Group
	relatedDoubt *protocol.Doubt
}

// Reconcile is for a parent that is alive, or that only others hold.
func (t *target) Reconcile(ctx context.Context, parent *unstructured.Unstructured) error {
	hook := t.Sync
	if parent.GetDeletionTimestamp() != nil && t.Finalize != nil {
		hook = t.Finalize
	}
	if hook == nil { // No answer is not an empty one, which would delete every child.
		return nil
	}
	_, err := t.run(ctx, parent, hook)
	return err
}

// cleanup is for a parent that holds the finalizer, and is being deleted or no longer matches.
func (t *target) cleanup(ctx context.Context, parent *unstructured.Unstructured) error {
	finalized, err := t.run(ctx, parent, t.Finalize)
	if err != nil {
		return err
	} else if !finalized {
		if m := t.memories.of(parent.GetUID()); !m.finalizing {
			m.finalizing = true
			reconcile.Event(ctx, "Finalizing", `Controller %s waits for its finalize hook to answer "finalized": true`, t.Name)
		}
		return errors.Waiting("Finalizing", "the finalize hook is not done")
	}
	t.forget(parent)
	return nil
}

func (t *target) run(ctx context.Context, parent *unstructured.Unstructured, hook *protocol.Hook) (finalized bool, err error) {
	p := &pass{target: t, parent: parent, hook: hook, memory: t.memories.of(parent.GetUID())}
	began := time.Now()
	answer, wanted, err := p.decide(ctx)
	if err == nil {
		t.health.note(parent, nil)
		p.memory.resync(ctx, began, answer.ResyncAfter)
		finalized, err = answer.Finalized, p.act(ctx, answer, wanted)
	}
	err = p.hideSecrets(err, wanted)
	p.report(ctx, err)
	return finalized, err
}

// hideSecrets takes the values of all Secrets in the request and the answer out of err.
func (p *pass) hideSecrets(err error, wanted []children.Child) error {
	if err == nil || p.family == nil {
		return err
	}
	objects := []*unstructured.Unstructured{p.parent}
	for _, group := range slices.Concat(p.family.Groups, p.related) {
		objects = append(objects, group.Objects...)
	}
	for _, child := range wanted {
		objects = append(objects, &child.Form.Unstructured)
	}
	return secret.Hide(err, objects)
}

// decide gathers the request, and returns an answer that has passed every check.
func (p *pass) decide(ctx context.Context) (_ *protocol.Answer, _ []children.Child, err error) {
	if err := p.refuseShared(p.parent); err != nil {
		return nil, nil, err
	}
	if p.family, err = p.rules.Family(p.kind, p.parent); err != nil {
		return nil, nil, errors.Permanent(err)
	}
	if err := p.family.Claim(ctx); err != nil {
		return nil, nil, err
	}
	if p.finder != nil {
		if p.related, p.relatedDoubt, err = p.finder.Gather(ctx, p.parent, &p.memory.related, &p.memory.etags); err != nil {
			return nil, nil, err
		}
	}
	request := protocol.Request{Controller: p.Object, Decorator: p.Spec.Decorator, Parent: p.parent, Children: p.family.Groups, Related: p.related, Finalizing: p.hook == p.Finalize}
	if p.history != nil && p.writesChildren() {
		return p.roll(ctx, request)
	}
	answer, wanted, err := p.ask(ctx, request, &p.memory.etags)
	if err != nil {
		return nil, nil, err
	}
	return answer, wanted, p.refuseLoss(answer, wanted)
}

func (p *pass) ask(ctx context.Context, request protocol.Request, etags *webhook.Cache) (*protocol.Answer, []children.Child, error) {
	answer, err := p.hook.Ask(ctx, request, etags)
	if err != nil {
		return nil, nil, err
	}
	wanted, err := p.family.Check(answer.Children)
	return answer, wanted, p.hook.Blame(err)
}

// roll asks once for each revision, and stores the rollout's next step before any child is touched.
func (p *pass) roll(ctx context.Context, request protocol.Request) (*protocol.Answer, []children.Child, error) {
	revisions, err := p.history.Load(ctx, p.family)
	if err != nil {
		return nil, nil, err
	}
	if paths := p.Spec.Parents[0].RevisionHistory.FieldPaths; len(paths) > 0 && revisions[0].Empty() && !p.memory.nothingRolls {
		p.memory.nothingRolls = true
		p.memory.warn(ctx, p.options, "NothingRolls", fmt.Sprintf("Controller %s: the parent has none of the fieldPaths %s, and an edit of any other field changes all children at once", p.Name, strings.Join(paths, ", ")))
	}
	answers, errs := make([]*protocol.Answer, len(revisions)), make([]error, len(revisions))
	var calls sync.WaitGroup
	for i, revision := range revisions {
		request, etags := request, &p.memory.etags
		if i > 0 { // A hook's ETag may stand for the generation, which all revisions share.
			etags = &webhook.Cache{}
		}
		request.Parent = revision.Parent
		calls.Go(func() { answers[i], revision.Wanted, errs[i] = p.ask(ctx, request, etags) })
	}
	calls.Wait()
	answer := answers[0]
	for i, other := range answers {
		switch err = errs[i]; {
		case err != nil:
		case i == 0:
			err = p.refuseLoss(other, revisions[i].Wanted)
		default: // The children that an old revision omits would all move to the newest at once.
			err = p.refuseLossOfChildren(other, revisions[i].Wanted, revisions[i].Has)
		}
		if err != nil {
			return nil, nil, err
		}
		answer.Finalized = answer.Finalized && other.Finalized
		if other.ResyncAfter > 0 && (answer.ResyncAfter == 0 || other.ResyncAfter < answer.ResyncAfter) {
			answer.ResyncAfter = other.ResyncAfter
		}
	}
	wanted, progress := rollout.Step(p.family, revisions)
	if answer.Status == nil {
		answer.Status = map[string]any{}
	}
	progress.Report(answer.Status)
	if p.leaving(answer) { // A namespace that is being deleted would refuse a new revision.
		return answer, wanted, nil
	}
	if err = p.history.Save(ctx, revisions); err == nil && progress.Moved() {
		reconcile.Progressed(ctx) // A long rollout is no hot loop.
	}
	return answer, wanted, err
}

// writesChildren is false once the children are the garbage collector's business.
func (p *pass) writesChildren() bool {
	return p.parent.GetDeletionTimestamp() == nil || finalizer.Has(p.parent, p.finalizerName()) &&
		!finalizer.Has(p.parent, metav1.FinalizerDeleteDependents) && !finalizer.Has(p.parent, metav1.FinalizerOrphanDependents)
}

// leaving reports whether this pass ends by letting go of a deleted parent.
func (p *pass) leaving(answer *protocol.Answer) bool {
	return answer.Finalized && p.parent.GetDeletionTimestamp() != nil && finalizer.Has(p.parent, p.finalizerName())
}

// act makes every write that it can, whatever else fails.
func (p *pass) act(ctx context.Context, answer *protocol.Answer, wanted []children.Child) error {
	var errs []error
	// A composite's last answer deletes nothing: another finalizer may need the children.
	if p.writesChildren() && (p.Spec.Decorator || !p.leaving(answer)) {
		errs = append(errs, p.family.Prune(ctx, wanted))
	}
	// If a parent lingers, it gets one more pass. Until its finalizer is gone its
	// status stays, since the hook may be called again and need it.
	if p.leaving(answer) {
		return errors.Join(errs...)
	}
	if p.writesChildren() {
		taken, err := p.family.Write(ctx, wanted, answer.UsualMethod())
		if errs = append(errs, err); len(taken) > 0 {
			p.memory.warn(ctx, p.options, "NameTaken", fmt.Sprintf("Controller %s cannot create %s: another object has that name, and is not its child", p.Name, strings.Join(taken, ", ")))
		}
	}
	return errors.Join(append(errs, p.saveStatus(ctx, answer.Status), p.saveMetadata(ctx, answer))...)
}

// report tells of a failure, unless it is routine: a conflict, a hook's
// Retry-After, a stop, or the parent's deletion during the pass.
func (p *pass) report(ctx context.Context, err error) {
	verdict := errors.Classify(err)
	if !verdict.Failed || verdict.After > 0 || errors.Is(ctx.Err(), context.Canceled) {
		return
	}
	now, missing := p.kind.Untracked().Get(ctx, p.parent.GetNamespace(), p.parent.GetName())
	if missing != nil || now.GetUID() != p.parent.GetUID() || now.GetDeletionTimestamp() != nil && p.parent.GetDeletionTimestamp() == nil {
		return
	}
	if _, ofHook := errors.AsType[*protocol.Error](err); ofHook || errors.Is(err, ErrShared) {
		p.health.note(p.parent, err)
	}
	p.memory.warn(ctx, p.options, "SyncError", fmt.Sprintf("Controller %s: %v", p.Name, err))
}
