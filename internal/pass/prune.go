package pass

import (
	"context"
	"errors"
	"maps"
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
	if p.kept == nil {
		p.kept = map[schema.GroupKind]map[object.Key]bool{}
	}
	if p.kept[kind.GroupKind()] == nil {
		p.kept[kind.GroupKind()] = map[object.Key]bool{}
	}
	p.kept[kind.GroupKind()][key] = true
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
	pruners, failed := p.pruners, p.asked.ApplyFailed
	p.mu.Unlock()
	if failed && len(pruners) > 0 {
		logr.FromContextOrDiscard(ctx).Info("Pruning nothing, since an Apply failed in this pass")
		return nil
	}
	var errs []error
	for _, kind := range pruners {
		p.mu.Lock()
		kept := maps.Clone(p.kept[kind.GroupKind()])
		p.mu.Unlock()
		errs = append(errs, kind.PruneNow(ctx, p, kept))
	}
	return errors.Join(errs...)
}
