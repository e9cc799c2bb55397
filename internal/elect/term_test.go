package elect

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestWakingProcessIsRefusedBeforeAnyTimerFires(t *testing.T) {
	for _, renewalComesFirst := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			term := newTerm(t.Context(), 1, time.Now(), time.Now().Add(time.Second))
			term.timer.Stop()
			time.Sleep(time.Second)
			if renewalComesFirst {
				term.extend(time.Now().Add(time.Hour))
			}
			if err := term.Check(); !errors.Is(err, ErrLost) || term.ctx.Err() == nil || term.work.Err() == nil {
				t.Errorf("Check = %v, contexts: %v, %v", err, term.ctx.Err(), term.work.Err())
			}
			term.extend(time.Now().Add(time.Hour))
			if term.Check() == nil {
				t.Error("a renewal revived the term")
			}
		})
	}
}
