package apply

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Prune has the children and shares of this kind that p does not keep removed when p succeeds.
func (a Applier) Prune(p *pass.Pass) {
	if a.children.Prune(p); a.kind.Source.Serves(p) {
		p.MarkForPruning(pruner{a.kind.Plain()}, a.kind.Reader.Predicate)
	}
}

// PruneNow is Prune, and also removes at once if the pass has shown what it wants.
func (a Applier) PruneNow(ctx context.Context) error {
	err := a.children.PruneNow(ctx)
	p := pass.From(ctx)
	if p == nil {
		return err
	} else if a.Prune(p); !a.kind.Source.Serves(p) || !p.Wants(a.kind.Source.GroupKind()) {
		return err
	}
	return errors.Join(err, pruner{a.kind.Plain()}.Prune(ctx, p))
}

// pruner is the [pass.Pruner] for what applies leave besides children: shares, and the records of replacements.
type pruner struct{ kind kind.Kind }

func (r pruner) Unwanted(ctx context.Context, p *pass.Pass) ([]*cache.Entry, error) {
	a := Of(r.kind)
	if !a.mayHaveShares(p) {
		return nil, nil
	}
	found, err := a.shares(ctx, p, func(ctx context.Context, label string, visit func(*cache.Entry)) error {
		return r.kind.Source.EachLabelled(ctx, label, p.PruningPredicates(r), visit)
	})
	if r.kind.Source.Absent(err) {
		return nil, nil
	}
	return slices.DeleteFunc(found, func(e *cache.Entry) bool { return p.Keeps(r.kind.Source.GroupKind(), e.Object) }), err
}

func (r pruner) Prune(ctx context.Context, p *pass.Pass) error {
	a := Of(r.kind)
	unwanted, err := r.Unwanted(ctx, p)
	if err == nil {
		unwanted, err = a.children.Due(ctx, p, unwanted)
	}
	if err != nil {
		return err
	}
	return errors.Join(a.withdrawAll(ctx, p, unwanted, "the controller no longer applies it"), a.discardRecords(ctx, p))
}

func (pruner) Conclude(context.Context, *pass.Pass, bool) error { return nil }

// discardRecords gives up the replacement of the children that are no longer wanted.
func (a Applier) discardRecords(ctx context.Context, p *pass.Pass) error {
	info := a.kind.Resource.Known()
	if info == nil {
		return nil
	}
	replacing, err := p.Owner.Replacing(ctx, info.Resource, false)
	for _, key := range replacing {
		child := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if err == nil && p.Incomplete() == nil && !p.ApplyFailedIn(key.Namespace) && !p.Keeps(a.kind.Source.GroupKind(), child) {
			err = a.abandonReplacement(ctx, p, key)
		}
	}
	return err
}

// WithdrawShares withdraws all shares of an object that is going, unless it is to leave its dependents behind.
func WithdrawShares(ctx context.Context, owner *children.Owner) error {
	if owner.Pass.Orphaning {
		return nil
	}
	return owner.EachKind(ctx, children.Shares, func(k kind.Kind) error {
		found, err := Of(k).shares(ctx, owner.Pass, k.Source.EachMetadata) // On the server, since a cache may lack one.
		if err != nil {
			return err
		}
		return Of(k).withdrawAll(ctx, owner.Pass, found, "its owner is being deleted or given up")
	})
}

// shares returns the objects in which p's object has a share that is to be taken back.
func (a Applier) shares(ctx context.Context, p *pass.Pass, list func(ctx context.Context, label string, visit func(*cache.Entry)) error) (found []*cache.Entry, _ error) {
	seen := map[object.Key]bool{}
	for _, manager := range shareManagers(p) {
		err := list(ctx, object.ShareLabel(manager), func(e *cache.Entry) {
			// People and controllers copy labels.
			if !seen[e.Key()] && e.Object.GetLabels()[object.ShareLabel(manager)] == a.labelValue(e.Key()) {
				found, seen[e.Key()] = append(found, e), true
			}
		})
		if source.NoteFailure(ctx, err); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// withdrawAll is for the withdrawals that no line of the reconciler names, so it logs and sends Events.
func (a Applier) withdrawAll(ctx context.Context, p *pass.Pass, from []*cache.Entry, why string) error {
	return pass.JoinBriefly(pass.InParallel(len(from), func(i int) error {
		key := from[i].Key()
		w := a.newWithdrawal(p, key)
		w.lenient = true
		err := w.run(ctx)
		if w.deleted || w.wrote && err == nil && w.required == nil {
			what := "Withdrew the share in"
			if w.deleted {
				what = "Withdrew the last share in, and deleted,"
			}
			logr.FromContextOrDiscard(ctx).Info(what+" an object, since "+why, "targetKind", a.kind.Resource.GVK.Kind, "target", object.Name(key))
			pass.Event(ctx, "Normal", "Withdrawn", fmt.Sprintf("%s %s, since %s", what, a.kind.Resource.Describe(key), why))
		}
		return err
	}))
}
