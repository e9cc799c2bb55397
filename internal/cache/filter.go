package cache

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Filter says which edits of an object matter to a reader. A nil Filter passes all.
type Filter struct {
	// Matters is the user's predicate.
	Matters func(before, after object.Object) bool
	// Contents is set if the reader sees more of an object than the Store keeps.
	// It returns both versions as the reader would see them, or nil for one that
	// cannot be had.
	Contents func(context.Context, Change) (before, after *Entry)
}

// Judges reports whether it is for the predicate to say if c matters. That is so
// only for a plain edit, and not for new contents under the same or an earlier
// resourceVersion, which a predicate on the generation would miss.
func (f *Filter) Judges(c Change) bool {
	return f != nil && c.Old != nil && c.New.Is(c.Old.Object) && c.Old.Terminating() == c.New.Terminating() &&
		c.Old.Broken == nil && c.New.Broken == nil && !c.Rewrite()
}

// Passes reports whether c matters. It runs the user's code and may send a
// request, so the caller must hold no lock.
func (f *Filter) Passes(ctx context.Context, c Change) bool {
	if !f.Judges(c) {
		return true
	}
	before, after := c.Old, c.New
	if f.Contents != nil {
		before, after = f.Contents(ctx, c)
	}
	return before == nil || after == nil || before.Broken != nil || after.Broken != nil || f.Matters(before.Object, after.Object)
}
