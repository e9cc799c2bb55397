package queue_test

import (
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/queue"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type intQueue = workqueue.TypedRateLimitingInterface[int]

func newClientGoQueue() intQueue {
	return workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[int](time.Hour, time.Hour))
}

func TestRandomOperationsMatchClientGo(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			ours, theirs := queue.New(queue.Options[int]{Backoff: queue.Backoff{Base: time.Hour}}), newClientGoQueue()
			defer theirs.ShutDown()
			both := func(f func(intQueue)) { f(ours); f(theirs); synctest.Wait() }
			var held []int
			for step := range 600 {
				key := r.IntN(8)
				switch op := r.IntN(8); {
				case step == 550:
					both(intQueue.ShutDown)
				case op == 0:
					both(func(q intQueue) { q.Add(key) })
				case op == 1:
					// No two delays end together, since client-go gives those no order.
					d := time.Duration(r.IntN(6)-1)*time.Second + time.Duration(step)
					both(func(q intQueue) { q.AddAfter(key, d) })
				case op == 2 && !ours.ShuttingDown():
					both(func(q intQueue) { q.AddRateLimited(key) })
				case op == 3:
					both(func(q intQueue) { q.Forget(key) })
				case op == 4:
					time.Sleep(time.Second)
					synctest.Wait()
				case op == 5 && len(held) > 0:
					both(func(q intQueue) { q.Done(held[0]) })
					held = held[1:]
				case op > 5 && (ours.Len() > 0 || ours.ShuttingDown()):
					got, gotEnd := ours.Get()
					if want, wantEnd := theirs.Get(); got != want || gotEnd != wantEnd {
						t.Fatalf("seed %d, step %d: Get = %d, %t; want %d, %t", seed, step, got, gotEnd, want, wantEnd)
					}
					if !gotEnd {
						held = append(held, got)
					}
				}
				if ours.Len() != theirs.Len() || ours.NumRequeues(key) != theirs.NumRequeues(key) {
					t.Fatalf("seed %d, step %d: Len or NumRequeues differs", seed, step)
				}
			}
		})
	}
}

func TestOneWorkerPerKeyAndNoAddIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Options[int]{Group: func(key int) string { return "abc"[key%3:] }})
		var added, seen, holders [16]atomic.Int64
		var workers, producers sync.WaitGroup
		for range 8 {
			workers.Go(func() {
				for key, end := q.Get(); !end; key, end = q.Get() {
					if holders[key].Add(1) != 1 {
						t.Errorf("two workers hold key %d", key)
					}
					seen[key].Store(added[key].Load())
					time.Sleep(time.Millisecond)
					holders[key].Add(-1)
					q.Done(key)
				}
			})
		}
		for seed := range uint64(4) {
			producers.Go(func() {
				r := rand.New(rand.NewPCG(seed, 0))
				for range 1000 {
					key := r.IntN(len(added))
					added[key].Add(1)
					q.Schedule(key, time.Duration(r.IntN(2))*time.Millisecond, queue.Priority(-r.IntN(2)))
					time.Sleep(time.Duration(r.IntN(2)) * time.Millisecond)
				}
			})
		}
		producers.Wait()
		time.Sleep(time.Second)
		for key := range added {
			if seen[key].Load() != added[key].Load() {
				t.Errorf("the last add of key %d was lost", key)
			}
		}
		q.ShutDown()
		workers.Wait()
	})
}

func TestLowKeysGetEveryTenthTurnUnderConstantLoad(t *testing.T) {
	q := queue.New(queue.Options[int]{})
	for key := 1; key <= 5; key++ {
		q.AddWithPriority(key, queue.Low)
	}
	for turn := 1; turn <= 50; turn++ {
		q.Add(0)
		key, _ := q.Get()
		if q.Done(key); (key != 0) != (turn%10 == 0) {
			t.Fatalf("turn %d went to key %d", turn, key)
		}
	}
}

func TestKeysThatFailTogetherShareNoLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Options[int]{})
		for key := range 10_000 {
			q.AddRateLimited(key)
		}
		time.Sleep(11 * time.Millisecond)
		synctest.Wait()
		if got := q.Stats(); got != (queue.Stats{Ready: 10_000}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheLongestDelayDoesNotOverflow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Options[int]{})
		defer q.ShutDown()
		q.AddAfter(1, math.MaxInt64)
		q.AddAfter(2, time.Second)
		time.Sleep(time.Hour)
		if got := q.Stats(); got != (queue.Stats{Ready: 1, Delayed: 1}) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestShutDownDropsDelaysAndIgnoresAdds(t *testing.T) {
	q := queue.New(queue.Options[int]{})
	q.AddAfter(1, time.Hour)
	q.ShutDown()
	q.Add(2)
	q.AddAfter(3, time.Hour)
	q.AddRateLimited(4)
	q.Schedule(5, 0, queue.Low)
	if got := q.Stats(); got != (queue.Stats{}) {
		t.Errorf("got %+v", got)
	}
}

func TestADrainEndsWithTheWorkOrAtAShutDown(t *testing.T) {
	for name, end := range map[string]func(intQueue){"Done": func(q intQueue) { q.Done(1) }, "ShutDown": intQueue.ShutDown} {
		synctest.Test(t, func(t *testing.T) {
			q := queue.New(queue.Options[int]{})
			q.Add(1)
			q.Add(2)
			q.Get()
			var returned atomic.Int32
			for range 2 {
				go func() { q.ShutDownWithDrain(); returned.Add(1) }()
			}
			if synctest.Wait(); returned.Load() != 0 {
				t.Errorf("a drain ended before %s", name)
			}
			end(q)
			if synctest.Wait(); returned.Load() != 2 {
				t.Errorf("a drain outlasted %s", name)
			}
		})
	}
}

func TestBackoffDoublesWithJitterUpToMax(t *testing.T) {
	const ms, longest = time.Millisecond, time.Duration(math.MaxInt64)
	for _, c := range []struct {
		backoff   queue.Backoff
		failures  int
		low, high time.Duration
	}{
		{queue.Backoff{}, 1, 10 * ms, 11 * ms},
		{queue.Backoff{}, 4, 80 * ms, 88 * ms},
		{queue.Backoff{}, 64, 270 * time.Second, 5 * time.Minute},
		{queue.Backoff{}, math.MaxInt, 270 * time.Second, 5 * time.Minute},
		{queue.Backoff{Base: -1, Max: -1}, math.MinInt, 10 * ms, 11 * ms},
		{queue.Backoff{Base: time.Hour}, 3, 54 * time.Minute, time.Hour},
		{queue.Backoff{Base: time.Hour, Max: 100 * ms}, 1, 90 * ms, 100 * ms},
		{queue.Backoff{Base: 100 * ms, Max: 205 * ms}, 2, 185 * ms, 205 * ms},
		{queue.Backoff{Max: longest}, 100, longest - longest/10, longest},
	} {
		distinct := map[time.Duration]bool{}
		for range 200 {
			d := c.backoff.Delay(c.failures)
			if distinct[d] = true; d < c.low || d > c.high {
				t.Fatalf("%+v: got %v", c, d)
			}
		}
		if len(distinct) < 100 {
			t.Errorf("%+v: only %d distinct delays", c, len(distinct))
		}
	}
}
