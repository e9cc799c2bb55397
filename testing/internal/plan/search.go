package plan

import (
	"math/rand/v2"
	"slices"
	"strings"
)

// Result is how a run with faults ended.
type Result struct {
	Trace  Trace
	Failed bool
	// Void is set if the faults could not happen: a point was not reached, or a step could not come early.
	Void bool
}

// Search looks for faults that make a test fail.
type Search struct {
	// Try runs the test with the faults.
	Try func([]Fault) Result
	// Wanted says which faults may be tried.
	Wanted func(Fault) bool
	// Combinations is how many to try for each seed.
	Combinations int
	Seed         uint64
	// Seeds is how many seeds to use, from Seed up. 0 counts as 1.
	Seeds int
}

// Report is what a search did and found.
type Report struct {
	// Faults is a minimal set that makes the test fail, or nil if none did.
	Faults []Fault
	// Flaky is set if they do not make it fail every time.
	Flaky bool

	Singles, SinglesTried, Excluded, Void int
	// Combined counts the combinations that were tried, VoidCombined those of them
	// that could not happen, and Pairs those of two faults that could.
	Combined, VoidCombined, Pairs int
}

// confirmations is how often a failure must repeat to end the search.
const confirmations = 10

// passed is a run that further faults can be added to.
type passed struct {
	faults []Fault
	trace  Trace
}

// Run tries each single fault of clean, and then combinations, until one fails reliably.
func (s Search) Run(clean Trace) (r Report) {
	all := clean.Faults()
	singles := s.wanted(all)
	r.Singles, r.Excluded = len(singles), len(all)-len(singles)
	var bases []passed
	for _, f := range singles {
		if r.SinglesTried++; s.try([]Fault{f}, &bases, &r) {
			return r
		}
	}
	pairs := map[string]bool{}
	for i := range uint64(max(s.Seeds, 1)) {
		done := s.combine(s.Seed+i, slices.Clone(bases), pairs, &r)
		if r.Pairs = len(pairs); done {
			break
		}
	}
	return r
}

// try adds a run that passes to bases. It reports whether the search is over.
func (s Search) try(faults []Fault, bases *[]passed, r *Report) (done bool) {
	switch result := s.Try(faults); {
	case result.Failed:
		return s.confirm(faults, r)
	case result.Void && len(faults) == 1:
		r.Void++
	case result.Void:
		r.VoidCombined++
	case len(faults) < maxCombined:
		*bases = append(*bases, passed{faults, result.Trace})
	}
	return false
}

func (s Search) combine(seed uint64, bases []passed, pairs map[string]bool, r *Report) (done bool) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // It must repeat.
	tried := map[string]bool{}
	for draws := 0; !done && len(tried) < s.Combinations && len(bases) > 0 && draws/20 < s.Combinations; draws++ {
		// The added fault comes from the run with faults, so it can hit the recovery.
		base := bases[random.IntN(len(bases))]
		choices := s.wanted(base.trace.Faults())
		if len(choices) == 0 {
			continue
		}
		next := choices[random.IntN(len(choices))]
		faults := append(slices.Clone(base.faults), next)
		if slices.ContainsFunc(base.faults, next.excludes) || tried[key(faults)] {
			continue
		}
		tried[key(faults)] = true
		r.Combined++
		void := r.VoidCombined
		if done = s.try(faults, &bases, r); len(faults) == 2 && r.VoidCombined == void {
			pairs[key(faults)] = true
		}
	}
	return done
}

const maxCombined = 3

func (s Search) wanted(faults []Fault) []Fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return !s.Wanted(f) })
}

// excludes reports whether two faults are at the same place, and so cannot be combined.
func (f Fault) excludes(other Fault) bool {
	return f.Point == other.Point && f.Step == other.Step && f.Resource == other.Resource
}

func key(faults []Fault) string {
	return Format(slices.SortedFunc(slices.Values(faults), func(a, b Fault) int { return strings.Compare(a.String(), b.String()) }))
}

// confirm shrinks a failure and notes it. It reports whether it repeats every time.
func (s Search) confirm(faults []Fault, r *Report) bool {
	faults = s.shrink(faults)
	for range confirmations {
		if !s.Try(faults).Failed {
			if r.Faults == nil {
				r.Faults, r.Flaky = faults, true
			}
			return false
		}
	}
	r.Faults, r.Flaky = faults, false
	return true
}

func (s Search) shrink(faults []Fault) []Fault {
	for i := 0; len(faults) > 1 && i < len(faults); i++ {
		if fewer := slices.Delete(slices.Clone(faults), i, i+1); s.Try(fewer).Failed {
			return s.shrink(fewer)
		}
	}
	return faults
}
