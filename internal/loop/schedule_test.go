package loop

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

var (
	errBroken  = errors.New("broken")
	errWaiting = errors.Waiting("Booting", "soon")
)

// ending is how a pass ended.
type ending struct {
	result    error
	asked     pass.Notes
	ownChange bool
}

func again(after time.Duration) pass.Notes { return pass.Notes{AgainAsked: true, Again: after} }

// timerAfter returns the timer that the last of n passes with the same ending sets.
func timerAfter(l *Loop, n int, e ending, s *keyState) (t Timer) {
	for range n {
		s.running = &passState{ownChange: e.ownChange}
		t = l.next(s, errors.Classify(e.result), e.asked)
	}
	return t
}

// checkTimer allows for the 10 % of jitter on a backoff and a resync.
func checkTimer(t *testing.T, name string, got, want Timer) {
	t.Helper()
	latest := want.After
	if slices.Contains([]string{Retry, Resync, OwnWrite, AgainAtOnce}, want.Why) {
		latest += want.After / 10
	}
	if got.Why != want.Why || got.After < want.After || got.After > latest {
		t.Errorf("%s: got %v, want %v", name, got, want)
	}
}

func TestTheEndOfAPassSetsTheSoonestTimerThatDoesNotCutAPauseShort(t *testing.T) {
	const s, soon = time.Second, time.Millisecond
	for name, c := range map[string]struct {
		ending
		times  int
		resync time.Duration
		want   Timer
	}{
		"nil":          {},
		"Permanent":    {ending: ending{result: errors.Permanent(errBroken)}},
		"Skip":         {ending: ending{errors.Skip, pass.Notes{AgainAsked: true, Again: s, Poll: s}, true}},
		"a failure":    {ending: ending{result: errBroken}, want: Timer{Retry, s}},
		"the fourth":   {ending: ending{result: errBroken}, times: 4, want: Timer{Retry, 8 * s}},
		"a conflict":   {ending: ending{result: apierrors.NewConflict(schema.GroupResource{}, "a", errBroken)}, times: 2, want: Timer{Retry, 2 * s}},
		"RequeueAfter": {ending: ending{result: errors.RequeueAfter(errBroken, time.Hour)}, want: Timer{RequeueAfter, time.Hour}},
		"two errors":   {ending: ending{result: errors.Join(errBroken, errors.RequeueAfter(errBroken, soon))}, want: Timer{RequeueAfter, soon}},

		"Again":                     {ending: ending{asked: again(time.Hour)}, want: Timer{Again, time.Hour}},
		"Again in place of Waiting": {ending: ending{result: errWaiting, asked: again(time.Hour)}, want: Timer{Again, time.Hour}},
		"Again after a failure":     {ending: ending{result: errBroken, asked: again(soon)}, want: Timer{Retry, s}},

		"a read's poll":             {ending: ending{asked: pass.Notes{Poll: s}}, want: Timer{Poll, s}},
		"a poll within a backoff":   {ending: ending{result: errBroken, asked: pass.Notes{Poll: soon}}, want: Timer{Retry, s}},
		"a poll after Permanent":    {ending: ending{result: errors.Permanent(errBroken), asked: pass.Notes{Poll: s}}, want: Timer{Poll, s}},
		"a resync":                  {resync: s, want: Timer{Resync, s}},
		"a resync within a backoff": {ending: ending{result: errBroken}, resync: soon, want: Timer{Retry, s}},
		"a resync after Permanent":  {ending: ending{result: errors.Permanent(errBroken)}, resync: s, want: Timer{Resync, s}},

		"an own write":              {ending: ending{ownChange: true}, times: 32, want: Timer{OwnWrite, 0}},
		"the 33rd":                  {ending: ending{ownChange: true}, times: 33, want: Timer{OwnWrite, s}},
		"the 35th Again at once":    {ending: ending{asked: again(0)}, times: 35, want: Timer{AgainAtOnce, 4 * s}},
		"many, with Progressed":     {ending: ending{asked: pass.Notes{Progressed: true}, ownChange: true}, times: 99, want: Timer{OwnWrite, 0}},
		"a failed pass's own write": {ending: ending{result: errBroken, ownChange: true}, want: Timer{Retry, s}},
	} {
		l := &Loop{Config: Config{Backoff: queue.Backoff{Base: s}, Resync: c.resync}}
		checkTimer(t, name, timerAfter(l, max(c.times, 1), c.ending, &keyState{}), c.want)
	}
}

func TestOneQuietSuccessStartsEveryCountAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &Loop{Config: Config{Backoff: queue.Backoff{Base: time.Second}}}
		for want, e := range map[Timer]ending{{Retry, time.Second}: {result: errBroken}, {OwnWrite, 0}: {ownChange: true}, {Poll, 5 * time.Second}: {result: errWaiting}} {
			s := &keyState{}
			timerAfter(l, 40, e, s)
			time.Sleep(time.Hour)
			timerAfter(l, 1, ending{}, s)
			checkTimer(t, want.Why, timerAfter(l, 1, e, s), want)
		}
	})
}

func TestPollsDoubleWithTheTimeSpentWaitingHoweverManyPassesComeBetween(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, s := &Loop{}, &keyState{}
		for _, seconds := range []time.Duration{5, 10, 20, 40, 80, 160, 300, 300} {
			checkTimer(t, "poll", timerAfter(l, 3, ending{result: errWaiting}, s), Timer{Poll, seconds * time.Second})
			time.Sleep(seconds * time.Second)
		}
	})
}

func TestOnlyThePollsOfACrowdAreMovedToTheNextHalfSecond(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		objects int
		timer   Timer
		want    time.Duration
	}{
		"99 objects":       {99, Timer{Poll, 5100 * ms}, 5100 * ms},
		"100 objects":      {100, Timer{Poll, 5100 * ms}, 5500 * ms},
		"on a half second": {100, Timer{Poll, 5500 * ms}, 5500 * ms},
		"a short poll":     {100, Timer{Poll, 4900 * ms}, 4900 * ms},
		"a retry":          {100, Timer{Retry, 5100 * ms}, 5100 * ms},
	} {
		synctest.Test(t, func(t *testing.T) { // Its clock starts on a whole second.
			l, key := &Loop{queue: queue.New(queue.Options[object.Key]{}), objects: map[object.Key]*keyState{}}, object.Key{Name: "0"}
			defer l.queue.ShutDown()
			for i := range c.objects {
				l.objects[object.Key{Name: fmt.Sprint(i)}] = &keyState{}
			}
			l.setTimer(key, l.objects[key], Timer{Again, ms}) // The next one replaces it, though that is later.
			l.setTimer(key, l.objects[key], c.timer)
			if due, _ := l.queue.Due(key); time.Until(due) != c.want {
				t.Errorf("%s: due in %v, want %v", name, time.Until(due), c.want)
			}
			l.setTimer(key, l.objects[key], Timer{})
			if _, set := l.queue.Due(key); set {
				t.Errorf("%s: the timer was not cancelled", name)
			}
		})
	}
}
