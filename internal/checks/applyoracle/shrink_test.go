package applyoracle

import (
	"slices"
	"testing"
)

// shrink returns a run that fails like r, with as few steps and choices as it can find.
func shrink(t *testing.T, r *run) *run {
	t.Helper()
	alike := func(candidates []history) []*run {
		return slices.DeleteFunc(runAll(t, r.server, candidates), func(c *run) bool {
			return c.failure == nil || c.failure.signature() != r.failure.signature()
		})
	}
	for size := 8; size > 0; {
		found := alike(append(fewerSteps(r), fewerChoices(r, size)...))
		if len(found) == 0 {
			size /= 8
			continue
		}
		// Choices that can each go can mostly go together, so try ever more of them at once.
		combined := []history{found[0].history}
		for _, other := range found[1:] {
			next := combined[len(combined)-1]
			next.pinned = slices.Concat(next.pinned, other.pinned[len(r.pinned):])
			combined = append(combined, next)
		}
		found = append(found[:1], alike(combined[1:])...)
		r = found[len(found)-1]
	}
	return r
}

func fewerSteps(r *run) (candidates []history) {
	for i := range r.next - 1 {
		h := r.history
		h.steps = slices.Delete(slices.Clone(h.steps[:r.next]), i, i+1)
		candidates = append(candidates, h)
	}
	return candidates
}

func fewerChoices(r *run, size int) (candidates []history) {
	for choices := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(r.choices))), size) {
		h := r.history
		h.steps, h.pinned = h.steps[:r.next], slices.Concat(h.pinned, choices)
		candidates = append(candidates, h)
	}
	return candidates
}
