package reconcile_test

import (
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheSoonestAgainWins(t *testing.T) {
	for want, calls := range map[time.Duration][]time.Duration{
		time.Hour:   {time.Hour},
		time.Second: {time.Minute, time.Second, time.Hour},
		0:           {0, time.Hour},
	} {
		p := &pass.Pass{}
		ctx := p.ForReconciler(t.Context())
		for _, d := range calls {
			reconcile.Again(ctx, d)
		}
		if asked := p.Notes(); !asked.AgainAsked || asked.Again != want {
			t.Errorf("after %v: %+v, want %v", calls, asked, want)
		}
	}
}

func TestAttemptIsThatOfThePass(t *testing.T) {
	if got := reconcile.Attempt((&pass.Pass{Attempt: 3}).ForReconciler(t.Context())); got != 3 {
		t.Errorf("Attempt = %d, want 3", got)
	}
}

func TestAPassThatHasEndedSendsNoEvent(t *testing.T) {
	p := &pass.Pass{Tracing: true}
	ctx := p.ForReconciler(t.Context())
	p.End()
	reconcile.Event(ctx, "Late", "late")
	reconcile.Warning(ctx, "Late", "late")
	if steps := p.Notes().Steps; len(steps) > 0 {
		t.Errorf("it did %v", steps)
	}
}
