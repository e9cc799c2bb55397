package controller_test

import (
	"context"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/queue"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var errBoom = errors.New("boom")

func TestPromise1OnePassPerObjectAtATime(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var running, overlaps atomic.Int32
		r.start(Config{}, func(_ context.Context, w *Widget) error {
			if running.Add(1) > 1 {
				overlaps.Add(1)
			}
			defer running.Add(-1)
			time.Sleep(time.Second)
			w.Status.Size = w.Spec.Size
			return nil
		})
		r.Together(func() {
			r.create("a")
			for range 10 {
				r.grow("a")
				r.Advance(300 * time.Millisecond)
			}
		})
		equal(t, "overlapping passes", overlaps.Load(), 0)
		equal(t, "status.size", r.get("a").Status.Size, 10)
	})
}

func TestPromise1APassGetsAPrivateCopyADeadlineAndALogger(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Timeout: time.Minute}, func(ctx context.Context, w *Widget) error {
			deadline, _ := ctx.Deadline()
			equal(t, "time left", time.Until(deadline), time.Minute)
			equal(t, "the part's name", w.Spec.Parts[0].Name, "bolt")
			w.Spec.Parts[0].Name = "spoiled"
			read, err := r.widgets.Get(ctx, w.Namespace, w.Name)
			read.Spec.Parts[0].Name = "spoiled"
			logr.FromContextOrDiscard(ctx).Info("hello")
			return err
		})
		w := widget.New("a")
		w.Spec.Parts = []widget.Part{{Name: "bolt"}}
		ktest.Create(r.Env, w)
		r.enqueue("a")
		r.wantPasses("a", 2)
		equal(t, "logged with the pass's names", r.logged("hello", `"controller"="widget"`, `"name"="a"`), true)
	}, ktest.Without(ktest.UnsavedChanges))
}

func TestPromise2APanicCostsThatObjectAlone(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Workers = 1
		r.start(config, func(_ context.Context, w *Widget) error {
			switch w.Name {
			case "panics":
				panic("oh no")
			case "exits":
				runtime.Goexit()
			}
			return nil
		})
		equal(t, "reason", ready(r.create("panics")).Reason, "Panic")
		equal(t, "after Goexit", triple(r.create("exits").Status.Conditions), "FTT")
		equal(t, "the other object", triple(r.create("fine").Status.Conditions), "TFF")
		equal(t, "logged with a stack", r.logged("oh no", "pass_test.go"), true)
	}, ktest.Without(ktest.Panics))
}

func TestPromise2AHungPassLosesItsWritesAndItsWorkerButKeepsItsObject(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		release := make(chan struct{})
		var lateWrite error
		var entered atomic.Int32
		config := withConditions()
		config.Workers, config.Timeout = 1, time.Minute
		r.start(config, func(ctx context.Context, w *Widget) error {
			if w.Name == "hangs" && entered.Add(1) == 1 {
				<-release
				_, lateWrite = r.maps.Create(context.WithoutCancel(ctx), configMap("late"))
			}
			return nil
		})
		equal(t, "reason while it hangs", ready(r.create("hangs")).Reason, "Timeout")
		equal(t, "the other object", triple(r.create("fine").Status.Conditions), "TFF")
		r.grow("hangs")
		equal(t, "passes begun while it hangs", entered.Load(), 1)
		equal(t, "logged", r.logged("hung", `"name"="hangs"`), true)

		close(release)
		equal(t, "after it returned", triple(r.get("hangs").Status.Conditions), "TFF")
		wantError(t, lateWrite, "will not create", "deadline")
		equal(t, "the late write landed", ktest.Exists[*corev1.ConfigMap](r.Env, "late"), false)
	})
}

func TestReplacedWorkersDoNotAddUp(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var running atomic.Int32
		r.start(Config{Workers: 2, Timeout: time.Minute}, func(ctx context.Context, w *Widget) error {
			if w.Name == "slow" {
				<-ctx.Done()
				return ctx.Err()
			}
			if n := running.Add(1); n > 2 {
				t.Errorf("%d passes run at once", n)
			}
			defer running.Add(-1)
			time.Sleep(time.Second)
			return nil
		})
		r.create("slow")
		ktest.Delete[*Widget](r.Env, "slow")
		start := time.Now()
		r.Together(func() {
			for i := range 6 {
				r.create(fmt.Sprint("w", i))
			}
		})
		equal(t, "time for six passes", time.Since(start), 3*time.Second)
	})
}

func TestAPassThatHasEndedCannotWrite(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var kept context.Context
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			kept = context.WithoutCancel(ctx)
			return nil
		})
		r.create("a")
		_, err := r.maps.Create(kept, configMap("late"))
		wantError(t, err, "its pass has ended")
		r.wantWrites(0)
	})
}

func TestResultsDecideTheConditionsAndTheNextPass(t *testing.T) {
	const ms = time.Millisecond
	conflict := apierrors.NewConflict(schema.GroupResource{Resource: "things"}, "x", errBoom)
	for name, c := range map[string]struct {
		result       error
		again        time.Duration
		triple       string
		reason       string
		soonest, end time.Duration
	}{
		"success":           {nil, 0, "TFF", "Reconciled", 0, 0},
		"again":             {nil, time.Hour, "TFF", "Reconciled", time.Hour, time.Hour},
		"waiting":           {errors.Waiting("Booting", "soon"), 0, "FTF", "Booting", 5 * time.Second, 5 * time.Second},
		"waiting and again": {errors.Waiting("Booting", "soon"), time.Hour, "FTF", "Booting", time.Hour, time.Hour},
		"plain error":       {errBoom, time.Hour, "FTT", "Retrying", 10 * ms, 11 * ms},
		"requeue after":     {errors.RequeueAfter(errBoom, time.Minute), 0, "FTT", "Retrying", time.Minute, time.Minute},
		"retry-after":       {apierrors.NewTooManyRequests("busy", 7), 0, "FTT", "Retrying", 7 * time.Second, 7700 * ms},
		"permanent":         {fmt.Errorf("wrapped: %w", errors.Permanent(errBoom)), time.Hour, "FFT", "Failed", 0, 0},
		"skip":              {errors.Skip, time.Hour, "---", "", 0, 0},
		"conflict":          {conflict, 0, "---", "", 10 * ms, 11 * ms},
		"joined":            {errors.Join(errors.Permanent(errBoom), errors.Waiting("Booting", "soon")), 0, "FTT", "Retrying", 5 * time.Second, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(withConditions(), func(ctx context.Context, _ *Widget) error {
					if c.again > 0 {
						reconcile.Again(ctx, 2*c.again)
						reconcile.Again(ctx, c.again)
					}
					return c.result
				})
				w := r.create("a")
				equal(t, "conditions", triple(w.Status.Conditions), c.triple)
				equal(t, "reason", ready(w).Reason, c.reason)
				if c.end == 0 {
					r.Advance(24 * time.Hour)
					r.wantPasses("a", 1)
					return
				}
				r.Advance(c.soonest - time.Nanosecond)
				r.wantPasses("a", 1)
				r.Advance(c.end - c.soonest + time.Nanosecond)
				r.wantPasses("a", 2)
			}, ktest.Retries(0))
		})
	}
}

func TestSkipSavesNothing(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			w.Status.Phase = "Changed"
			return errors.Skip
		})
		r.create("a")
		r.wantWrites(0)
	})
}

func TestPollingSlowsFromFiveSecondsToFiveMinutes(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(context.Context, *Widget) error { return errors.Waiting("Booting", "soon") })
		r.create("a")
		r.Advance(20 * time.Minute)
		var gaps []time.Duration
		for _, p := range r.Passes() {
			gaps = append(gaps, p.Next)
		}
		equal(t, "gaps", fmt.Sprint(gaps[:8]), "[5s 10s 20s 40s 1m20s 2m40s 5m0s 5m0s]")
		r.ClearHistory()
		r.grow("a")
		equal(t, "gap after an edit", r.Passes()[0].Next, 5*time.Second)
	})
}

func TestAttemptCountsFailuresInARowAndTheBackoffCanBeSet(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var attempts []int
		r.start(Config{Backoff: queue.Backoff{Base: time.Second, Max: time.Hour}}, func(ctx context.Context, _ *Widget) error {
			attempts = append(attempts, reconcile.Attempt(ctx))
			if len(attempts) == 5 {
				return nil
			}
			return errBoom
		})
		r.create("a")
		r.Advance(4 * time.Second) // Retries come after 1 s and 2 s more.
		r.grow("a")
		r.Advance(2 * time.Second)
		r.enqueue("a")
		equal(t, "attempts", fmt.Sprint(attempts), "[1 2 3 1 2 1]")
	}, ktest.Retries(0))
}

func TestConflictsAreLoggedOnlyWhenTheyRepeat(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if reconcile.Attempt(ctx) > 1+w.Spec.Size*5 {
				return nil
			}
			return apierrors.NewConflict(schema.GroupResource{Resource: "things"}, "x", errBoom)
		})
		r.create("a")
		r.wantNoErrorLogged()
		r.grow("a")
		equal(t, "logged", r.logged("keeps meeting conflicts"), true)
	})
}

func TestResyncComesWithJitter(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Resync: time.Hour}, nothing)
		for i := range 20 {
			r.create(fmt.Sprint("w", i))
		}
		r.ClearHistory()
		r.Advance(time.Hour - time.Second)
		equal(t, "early passes", len(r.Passes()), 0)
		r.Advance(7 * time.Minute)
		times := map[time.Time]bool{}
		for _, p := range r.Passes() {
			times[p.Start] = true
		}
		equal(t, "distinct times", len(times), 20)
	})
}

func TestOnGoneGetsTheLastVersionBeforeANamesakesPass(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var story []string
		r.start(Config{OnGone: func(_ context.Context, last *Widget) { story = append(story, fmt.Sprint("gone", last.Spec.Size)) }},
			func(_ context.Context, w *Widget) error {
				story = append(story, fmt.Sprint("pass", w.Spec.Size))
				return nil
			})
		r.create("a")
		r.grow("a")
		restore := r.BreakWatch("widgets")
		ktest.Delete[*Widget](r.Env, "a")
		r.create("a")
		restore()
		ktest.Delete[*Widget](r.Env, "a")
		r.enqueue("a")
		equal(t, "story", fmt.Sprint(story), "[pass0 pass1 gone1 pass0 gone0]")
	})
}

func TestPromise13OneNamespaceCannotHoldUpTheRest(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Workers: 1}, func(context.Context, *Widget) error {
			time.Sleep(time.Second)
			return nil
		})
		start := time.Now()
		r.Together(func() {
			for i := range 100 {
				r.create(fmt.Sprint("flood", i))
			}
			w := widget.New("quiet")
			w.Namespace = "other"
			ktest.Create(r.Env, w)
		})
		if waited := r.passes("quiet")[0].Start.Sub(start); waited > 2*time.Second {
			t.Errorf("the other namespace waited %v", waited)
		}
	})
}

func TestPromise13EditsGoBeforeTheInitialListYetEveryObjectGetsItsPass(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		const objects, step = 1000, 10 * time.Millisecond
		for i := range objects {
			r.create(fmt.Sprintf("w%03d", i))
		}
		start := time.Now()
		r.Together(func() {
			r.start(Config{Workers: 1}, func(ctx context.Context, w *Widget) error {
				time.Sleep(step)
				if w.Spec.Size > 0 && time.Since(start) < 20*objects*step { // Changed again before it is done.
					r.controller.Enqueue(w.Namespace, w.Name)
				}
				return nil
			})
			synctest.Wait()
			for _, name := range []string{"w997", "w998", "w999"} {
				r.grow(name)
			}
			r.Advance(15 * objects * step)
			seen := map[string]bool{}
			for _, p := range r.Passes() {
				seen[p.Name] = true
			}
			equal(t, "objects with a pass, while edits kept coming", len(seen), objects)
		})
		if waited := r.passes("w999")[0].Start.Sub(start); waited > 5*step {
			t.Errorf("an edit waited %v", waited)
		}
	})
}
