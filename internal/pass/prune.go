package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Pruner deletes the children of one kind that a pass no longer wants.
type Pruner interface {
	GroupKind() schema.GroupKind
	PruneNow(ctx context.Context, p *Pass, kept map[object.Key]bool) error
}

// Keep spares a child from pruning.
func (p *Pass) Keep(kind Pruner, key object.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.kept = append(p.kept, kept{kind.GroupKind(), key})
}

// kept goes by kind and not by handle, since one kind can have several.
type kept struct {
	kind schema.GroupKind
	key  object.Key
}

// Missed notes that a read could not show all that it was asked for, so that the
// pass prunes nothing. p may be nil.
func (p *Pass) Missed(cause error) {
	p.Note(func(a *Asked) { a.Missed = cmp.Or(a.Missed, cause) })
}

// MarkForPruning asks for the children of kind that are not kept to go.
func (p *Pass) MarkForPruning(kind Pruner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.pruners, kind) {
		p.pruners = append(p.pruners, kind)
	}
}

// Prune prunes the marked kinds, unless an Apply failed.
func (p *Pass) Prune(ctx context.Context) error {
	p.mu.Lock()
	pruners, all, failed := p.pruners, p.kept, p.asked.ApplyFailed
	p.mu.Unlock()
	if failed && len(pruners) > 0 {
		logr.FromContextOrDiscard(ctx).Info("Pruning nothing, since an Apply failed in this pass")
		return nil
	}
	var errs []error
	for _, kind := range pruners {
		keys := map[object.Key]bool{}
		for _, k := range all {
			if k.kind == kind.GroupKind() {
				keys[k.key] = true
			}
		}
		errs = append(errs, kind.PruneNow(ctx, p, keys))
	}
	return errors.Join(errs...)
}
