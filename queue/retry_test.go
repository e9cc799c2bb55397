package queue_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/evenkeel-dev/evenkeel/queue"
)

func TestRetryQPSAllowsAsManyRetriesAsClientGosDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours := queue.New(queue.Options[int]{RetryQPS: 10})
		theirs := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[int]())
		defer ours.ShutDown()
		defer theirs.ShutDown()
		for key := range 300 {
			ours.AddRateLimited(key)
			theirs.AddRateLimited(key)
		}
		time.Sleep(50 * time.Millisecond)
		for second := range 25 {
			synctest.Wait()
			if want := min(100+10*second, 300); ours.Len() != want || theirs.Len() != want {
				t.Fatalf("after %d s, %d keys are ready, and %d in client-go's queue; want %d", second, ours.Len(), theirs.Len(), want)
			}
			time.Sleep(time.Second)
		}
	})
}

func TestAKeyThatFailsAgainWhileItWaitsDoesNotDelayOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := queue.New(queue.Options[int]{RetryQPS: 10})
		defer q.ShutDown()
		for range 100 {
			for key := range 110 {
				q.AddRateLimited(key)
			}
		}
		q.AddRateLimited(-1)
		if due, _ := q.Due(-1); time.Until(due).Round(time.Millisecond) != 1100*time.Millisecond {
			t.Errorf("the 111th key waits %v, want 1.1s", time.Until(due))
		}
		if q.Add(-2); q.Len() != 1 {
			t.Error("a plain add was held up")
		}
	})
}

func TestAnyRetryQPSWorks(t *testing.T) {
	for qps, want := range map[float64]int{0: 1000, -1: 1000, math.NaN(): 1000, math.Inf(1): 1000, 1e300: 1000, 0.01: 1} {
		synctest.Test(t, func(t *testing.T) {
			q := queue.New(queue.Options[int]{RetryQPS: qps})
			defer q.ShutDown()
			for key := range 1000 {
				q.AddRateLimited(key)
			}
			if time.Sleep(time.Second); q.Len() != want {
				t.Errorf("at %v a second, %d keys are ready, want %d", qps, q.Len(), want)
			}
		})
	}
}
