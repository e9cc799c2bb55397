package cache

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Predicate says which edits of an object matter to a reader. A nil Filter passes all.
type Predicate struct {
	// Matters is the user's predicate.
	Matters func(before, after object.Object) bool
	// Contents is set if the reader sees more of an object than the Store keeps.
	// It returns both versions as the reader would see them, or nil for one that
	// cannot be had.
	Contents func(context.Context, Change) (before, after *Entry)
}

// Applies reports whether it is for the predicate to say if c matters. That is so
// only for a plain edit, and not for new contents under the same or an earlier
// resourceVersion, which a predicate on the generation would miss.
func (f *Predicate) Applies(c Change) bool {
	return f != nil && c.Old != nil && c.New.Is(c.Old.Object) && c.Old.Terminating() == c.New.Terminating() &&
		c.Old.Err == nil && c.New.Err == nil && !c.Rewrite()
}

// Accepts reports whether c matters. It runs the user's code and may send a
// request, so the caller must hold no lock.
func (f *Predicate) Accepts(ctx context.Context, c Change) bool {
	if !f.Applies(c) {
		return true
	}
	before, after := c.Old, c.New
	if f.Contents != nil {
		before, after = f.Contents(ctx, c)
	}
	return before == nil || after == nil || before.Err != nil || after.Err != nil || f.Matters(before.Object, after.Object)
}
