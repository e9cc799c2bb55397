package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Withdraw gives up the fields that the pass's object has applied to an object that is not its child.
func (a Applier) Withdraw(ctx context.Context, key object.Key) error {
	p, err := a.kind.InPass(ctx, "Withdraw")
	if err != nil {
		return err
	}
	if key, err = a.kind.Place(ctx, key); err != nil {
		return err
	}
	return a.newWithdrawal(p, key).run(ctx)
}

// withdrawal is a job that takes back a share.
type withdrawal struct {
	*job
	// deleted is set if the whole object went with it.
	deleted bool
	// lenient lets fields stay that the object cannot do without. required are the server's reasons for those.
	lenient  bool
	required []metav1.StatusCause
}

func (a Applier) newWithdrawal(p *pass.Pass, key object.Key) *withdrawal {
	return &withdrawal{job: a.newJob(p, key, Request{Relation: children.Relation{Unowned: true, Shared: true}})}
}

func (w *withdrawal) run(ctx context.Context) error {
	release, err := w.awaitTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	live, err := w.kind.Source.Fetch(ctx, w.key) // A finalizer may be removed next, so the cache will not do.
	if unowned := (children.Relation{Unowned: true}); live != nil && !w.lenient && !live.AppliedByAny(shareManagers(w.pass)) && live.AppliedByAny([]string{managerFor(w.pass, unowned)}) {
		w.Relation, w.manager = unowned, managerFor(w.pass, unowned)
	}
	if err == nil {
		_, err = w.repeat(ctx, live, w.step)
	}
	if err == nil && w.required != nil {
		message := fmt.Sprintf("Left fields in %s, which is not valid without them: %s: %s", w.kind.Resource.Describe(w.key), w.required[0].Field, w.required[0].Message)
		logr.FromContextOrDiscard(ctx).Info(message)
		pass.Event(ctx, "Warning", "NotWithdrawn", message)
	}
	return err
}

func (w *withdrawal) step(ctx context.Context, live *cache.Entry, attempt int) (now *cache.Entry, done bool, err error) {
	if live == nil {
		return nil, true, nil
	} else if w.Relation.Shared && !api.IsDryRun(ctx) {
		if err := w.reclaim(ctx, live); err != nil {
			return nil, false, err
		}
	}
	if _, applied := live.Applied(w.manager); !applied && !live.WrittenBy(w.manager, w.aliases(live)) {
		return live, true, nil
	}
	if !api.IsDryRun(ctx) {
		if now, err := w.takeOver(ctx, live, attempt); err != nil || now != live {
			return now, false, err
		}
	}
	stored := w.stored(live)
	w.desired = w.describe(ctx, w.remainder(stored))
	merged, err := w.predict(ctx, w.desired, stored)
	switch {
	case err != nil:
		return nil, false, err
	case w.leavesNothing(live, merged.Object, stored.Others):
		// The resourceVersion proves that no one has added a key since.
		w.deleted, err = w.kind.DeleteEntry(ctx, live, kind.DeleteOptions{}, new(live.ResourceVersion()))
		return nil, err == nil, err
	case api.IsDryRun(ctx):
		now, err = w.send(ctx, w.desired.Body, live)
		done = err == nil
	default:
		now, done, err = w.carryOut(ctx, &change{desired: w.desired, beyond: merged.Beyond != nil}, live, attempt)
	}
	if w.learnRequired(err) {
		return live, false, nil
	}
	return now, done, err
}

// leavesNothing reports whether live, of which rest is left without the share, has lost its reason to exist.
func (w *withdrawal) leavesNothing(live *cache.Entry, rest map[string]any, others fieldset.Owners) bool {
	if !w.holdsKeys() || !w.created(live) || len(live.Object.GetFinalizers()) > 0 || !fieldset.IsEmpty(rest["data"]) || !fieldset.IsEmpty(rest["binaryData"]) {
		return false
	}
	for _, section := range [...]string{"labels", "annotations", "ownerReferences"} {
		if p := fieldset.Fields("metadata", section); len(others.Parts(p, rest)) > 0 { // Another share has a label, at least.
			return false
		}
	}
	return true
}

// learnRequired reports whether err names further fields that the object cannot do without. No
// retry would ever withdraw those, and the owner could never be deleted.
func (w *withdrawal) learnRequired(err error) (learnt bool) {
	if !w.lenient || !apierrors.IsInvalid(err) || denied(err) {
		return false
	}
	for _, cause := range causesOf(err) {
		if len(segments(cause.Field)) > 0 && !slices.ContainsFunc(w.required, func(known metav1.StatusCause) bool { return known.Field == cause.Field }) {
			w.required, learnt = append(w.required, cause), true
		}
	}
	return learnt
}

// remainder returns the part of the share that has to stay, which is nearly always nothing.
func (w *withdrawal) remainder(stored fieldset.Stored) map[string]any {
	if w.required == nil {
		return map[string]any{}
	}
	mine := fieldset.Owners{{Owned: stored.Mine}}
	share := fieldset.Desired{Body: mine.Extract(stored.Values, slices.Concat(mine, stored.Others))}
	return share.Omitting(slices.DeleteFunc(fieldset.Path{}.Leaves(share.Body), func(p fieldset.Path) bool {
		return len(p) == 0 || slices.ContainsFunc(w.required, func(c metav1.StatusCause) bool { return distance(p, c) <= 0 })
	})...).Body
}
