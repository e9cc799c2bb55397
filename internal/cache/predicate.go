package cache

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Predicate says which updates of an object matter to a reader. A nil Predicate accepts all.
type Predicate struct {
	// Matters is the user's predicate.
	Matters func(before, after object.Object) bool
	// Contents is set if the reader gets more of an object than the Store keeps. It returns
	// the full old and new objects, or nil for one that is unavailable.
	Contents func(context.Context, Change) (before, after *Entry)
}

// Applies reports whether the predicate gets to decide on c. It does only for an
// ordinary update. That excludes new contents under the same or an older
// resourceVersion, which a predicate on the generation would miss.
func (p *Predicate) Applies(c Change) bool { return p != nil && c.ordinary() }

func (c Change) ordinary() bool {
	return c.Old != nil && c.New.Is(c.Old.Object) && c.Old.Terminating() == c.New.Terminating() &&
		c.Old.Err == nil && c.New.Err == nil && !c.Rewrite()
}

// Accepts reports whether c matters. It runs the user's code and may send a
// request, so the caller must hold no lock.
func (p *Predicate) Accepts(ctx context.Context, c Change) bool {
	if !p.Applies(c) {
		return true
	}
	before, after := c.Old, c.New
	if p.Contents != nil {
		before, after = p.Contents(ctx, c)
	}
	return before == nil || after == nil || before.Err != nil || after.Err != nil || p.Matters(before.Object, after.Object)
}
