package plan_test

import (
	"slices"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

func FuzzAReplayThatIsAcceptedReadsBackAndCanBeTold(f *testing.F) {
	f.Add("crash +2: create deployments a #2; lose: patch foos/status a")
	f.Add("lag deployments.apps +1: step 2;early +1: step 1; handover: step 9")
	f.Add("pause +1: a: b; relist foos: step 0; crash +-1: x")
	f.Add("lag foos +9223372036854775807: step 1")
	f.Fuzz(func(t *testing.T, text string) {
		faults, err := plan.Parse(text)
		if err != nil {
			return
		}
		if again, err := plan.Parse(plan.Format(faults)); err != nil || !slices.Equal(again, faults) {
			t.Errorf("%+v is read back as %+v: %v", faults, again, err)
		}
		for _, fault := range faults {
			if (fault.Point == "") == (fault.Step < 1) || fault.Step+fault.Span < fault.Step || fault.Tell(make([]plan.Step, 2)) == "" {
				t.Errorf("accepted %+v", fault)
			}
		}
	})
}
