package plan_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func write(changes map[string]int) plan.Step {
	return plan.Step{Label: "edit", MayComeEarly: true, MayBeOvertaken: true, Changes: changes}
}

// tour is a trace that has every kind of fault.
func tour() plan.Trace {
	first := write(map[string]int{"foos": 1, "pods": 0})
	first.Led = true
	return plan.Trace{
		Steps: []plan.Step{first, write(nil)},
		Points: []plan.Point{
			{Name: "patch foos a #1", Step: 1, Exists: true, Restartable: true, Led: true},
			{Name: `"call: x +1" #1`, Step: 1, Marked: true, Restartable: true, Led: true},
			{Name: "create pods b #1", Step: 2},
		},
	}
}

func TestEachPointAndStepGetsTheFaultsThatApplyAndTheSimplerComeFirst(t *testing.T) {
	trace := tour()
	equal(t, "faults", strings.Split(plan.Format(trace.Faults()), "; "), []string{
		`crash: "call: x +1" #1`,
		"crash: patch foos a #1", "crash-after: patch foos a #1", "fail: patch foos a #1",
		"conflict: patch foos a #1", "lose: patch foos a #1", "failover: patch foos a #1",
		"fail: create pods b #1", "lose: create pods b #1",
		"handover: step 1", "lag foos: step 1", "relist foos: step 1",
		`pause +1: "call: x +1" #1`, "pause +1: patch foos a #1",
		"early +1: step 1", "lag foos +1: step 1", "relist foos +1: step 1",
	})
}

func TestTheOrderOfGoroutinesDoesNotChangeTheFaults(t *testing.T) {
	a, b := tour(), tour()
	slices.Reverse(b.Points)
	equal(t, "faults", b.Faults(), a.Faults())
}

func TestEveryFaultIsReadBackAndToldInWordsOfItsOwn(t *testing.T) {
	trace := tour()
	faults, err := plan.Parse(plan.Format(trace.Faults()))
	equal(t, "error", err, nil)
	equal(t, "faults", faults, trace.Faults())
	told := map[string]bool{}
	for _, f := range faults {
		told[f.Tell(trace.Steps)] = true
	}
	equal(t, "different stories", len(told), len(faults))
}

func TestWhatIsNoFaultIsRefusedByName(t *testing.T) {
	for _, text := range []string{
		"", "crash", "crash: ", "explode: x #1", "lag: step 1", "lag foos: step 0", "lag foos: step x", "early foos +1: step 1",
		"early +x: step 1", "early +-1: step 1", "lag foos bars: step 1", "crash foos: x #1", "fail +1: x #1", "pause: x #1", "early: step 1", "handover +1: step 1",
	} {
		if _, err := plan.Parse("handover: step 1; " + text); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("%q", strings.TrimSpace(text))) {
			t.Errorf("Parse(%q) = %v", text, err)
		}
	}
}

func TestAtMostTwoStepsComeEarlyAndNoneAcrossABarrier(t *testing.T) {
	trace := plan.Trace{Steps: []plan.Step{write(nil), write(nil), write(nil), write(nil), {}, write(nil)}}
	var reach []int
	for step := range 8 {
		reach = append(reach, trace.Reach(step))
	}
	equal(t, "reach", reach, []int{0, 2, 2, 1, 0, 0, 0, 0})
}

func TestPointsAreCountedByVerbAndObject(t *testing.T) {
	var namer plan.Namer
	var names []string
	for _, object := range []string{"a", "b;c", "a", ""} {
		names = append(names, namer.Name(plan.Point{What: "patch foos", Object: object}))
	}
	equal(t, "names", names, []string{"patch foos a #1", "patch foos b,c #1", "patch foos a #2", "patch foos #1"})
}

func TestObjectsWithOtherNamesInEveryRunAreLeftOutOfTheirPoints(t *testing.T) {
	run := func(random string) plan.Trace {
		return plan.Trace{Points: []plan.Point{{What: "create pods", Object: random}, {What: "create pods", Object: "fixed"}, {What: "patch foos", Object: "a"}}}
	}
	trace := run("x")
	equal(t, "unstable", trace.Stabilize(run("y")), map[string]bool{"create pods": true})
	equal(t, "names", []string{trace.Points[0].Name, trace.Points[1].Name, trace.Points[2].Name}, []string{"create pods #1", "create pods #2", "patch foos a #1"})
}
