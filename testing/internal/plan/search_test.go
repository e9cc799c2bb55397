package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// search explores tour, in which a run fails if fails says so of its faults.
func search(s plan.Search, fails func(faults string) bool) (r plan.Report, tried []string) {
	if s.Wanted == nil {
		s.Wanted = func(plan.Fault) bool { return true }
	}
	s.Try = func(faults []plan.Fault) plan.Result {
		text := plan.Format(faults)
		tried = append(tried, text)
		return plan.Result{Trace: tour(), Failed: fails(text), Void: strings.Contains(text, "handover")}
	}
	r = s.Run(tour())
	return r, tried
}

func never(string) bool { return false }

func TestTheReportCountsEveryRun(t *testing.T) {
	r, tried := search(plan.Search{Combinations: 30, Wanted: func(f plan.Fault) bool { return f.Kind != plan.Lose }}, never)
	pairs := slices.DeleteFunc(slices.Clone(tried), func(text string) bool { return strings.Count(text, ";") != 1 })
	void := func(text string) bool { return strings.Contains(text, "handover") }
	happened := slices.DeleteFunc(slices.Clone(tried[15:]), void)
	equal(t, "report", r, plan.Report{
		Singles: 15, SinglesTried: 15, Excluded: 2, Void: 1,
		Combined: 30, VoidCombined: 30 - len(happened), Pairs: len(slices.DeleteFunc(slices.Clone(pairs), void)),
	})
	equal(t, "runs", len(tried), 45)
	equal(t, "some have three faults", len(pairs) < 30, true)
	equal(t, "an unwanted fault was tried", strings.Contains(strings.Join(tried, " "), "lose"), false)
	slices.Sort(tried)
	equal(t, "different runs", len(slices.Compact(tried)), 45)
}

func TestASeedPicksTheSameCombinationsAloneAndAmongOthers(t *testing.T) {
	const singles = 17
	_, one := search(plan.Search{Combinations: 5, Seed: 1}, never)
	_, two := search(plan.Search{Combinations: 5, Seed: 2}, never)
	_, both := search(plan.Search{Combinations: 5, Seed: 1, Seeds: 2}, never)
	equal(t, "the seeds agree", slices.Equal(one, two), false)
	equal(t, "runs", both, append(one, two[singles:]...))
}

func TestASearchEndsWhenThereIsNothingLeftToCombine(t *testing.T) {
	r, _ := search(plan.Search{Combinations: 1000, Wanted: func(f plan.Fault) bool { return f.Kind == plan.Fail }}, never)
	equal(t, "combinations", r.Combined, 1)
}

func TestAFailureIsShrunkToTheFaultsThatItNeeds(t *testing.T) {
	shrunk := 0
	for seed := range uint64(20) {
		needs := func(text string) bool {
			return strings.Contains(text, "fail: create") && strings.Contains(text, "early")
		}
		r, tried := search(plan.Search{Combinations: 1000, Seed: seed}, needs)
		equal(t, "faults", len(r.Faults), 2)
		equal(t, "they fail", needs(plan.Format(r.Faults)) && !r.Flaky, true)
		if strings.Count(tried[slices.IndexFunc(tried, needs)], ";") == 2 {
			shrunk++
		}
	}
	equal(t, "some were found with three", shrunk > 0, true)
}

func TestAReliableFailureIsPreferredToAFlakyOne(t *testing.T) {
	runs := 0
	r, _ := search(plan.Search{}, func(string) bool { runs++; return runs == 1 })
	equal(t, "flaky", r.Flaky, true)
	equal(t, "tried", r.SinglesTried, r.Singles)

	runs = 0
	r, _ = search(plan.Search{}, func(text string) bool { runs++; return runs == 1 || text == "lag foos: step 1" })
	equal(t, "flaky", r.Flaky, false)
	equal(t, "faults", plan.Format(r.Faults), "lag foos: step 1")
}
