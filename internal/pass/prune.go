package pass

import (
	"context"
	"errors"
	"maps"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func (p *Pass) childrenOf(kind Pruner) *children {
	if p.children[kind] == nil {
		if p.children == nil {
			p.children = map[Pruner]*children{}
		}
		p.children[kind] = &children{kept: map[object.Key]bool{}}
		p.order = append(p.order, kind)
	}
	return p.children[kind]
}

// Keep spares a child from pruning.
func (p *Pass) Keep(kind Pruner, key object.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.childrenOf(kind).kept[key] = true
}

// MarkForPruning asks for the children of kind that are not kept to go.
func (p *Pass) MarkForPruning(kind Pruner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.childrenOf(kind).prune = true
}

// Prune prunes the marked kinds, unless an Apply failed.
func (p *Pass) Prune(ctx context.Context) error {
	var steps []func() error
	p.mu.Lock()
	for _, kind := range p.order {
		if c := p.children[kind]; c.prune && !p.asked.ApplyFailed {
			kept := maps.Clone(c.kept)
			steps = append(steps, func() error { return kind.PruneNow(ctx, p, kept) })
		}
	}
	p.mu.Unlock()
	var errs []error
	for _, step := range steps {
		errs = append(errs, step())
	}
	return errors.Join(errs...)
}
