package controller_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func statement(c metav1.Condition) string { return fmt.Sprint(c.Status, " ", c.Reason) }

// setByValue is how a reconciler that came from controller-runtime sets a condition.
func setByValue(w *Widget, c metav1.Condition) bool {
	c.ObservedGeneration = w.Generation
	return meta.SetStatusCondition(&w.Status.Conditions, c)
}

func TestAPassSeesItsConditionsAsStored(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var seen []metav1.Condition
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			seen = slices.Clone(w.Status.Conditions)
			return errors.Waiting("Slow", "not yet")
		})
		w := r.create("a")
		r.enqueue("a")
		equal(t, "conditions", fmt.Sprintf("%+q", fmt.Sprint(seen)), fmt.Sprintf("%+q", fmt.Sprint(w.Status.Conditions)))
	})
}

func TestWhatConditionsSetSetsStandsForAsLongAsItIsSet(t *testing.T) {
	for _, restart := range []bool{false, true} {
		inMemory(t, func(t testing.TB, r *rig) {
			var stop atomic.Bool
			r.start(withConditions(), func(_ context.Context, w *Widget) error {
				if list := slices.Clone(w.Status.Conditions); !stop.Load() {
					conditions.Set(&list, conditions.False(conditions.Ready, "Mine", "not yet"))
					w.Status.Conditions = list
				}
				return nil
			})
			r.create("a")
			r.Restart()
			c := ready(r.get("a"))
			equal(t, "Ready", fmt.Sprint(statement(c), " ", c.Message, " ", c.ObservedGeneration), "False Mine not yet 1")
			r.wantWrites(1)
			if stop.Store(true); restart {
				r.Restart()
			} else {
				r.enqueue("a")
			}
			equal(t, "once it is not", triple(r.get("a").Status.Conditions), "TFF")
		})
	}
}

func TestAConditionSetByValueStandsUntilItIsRemovedAndChangesOnce(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var changes atomic.Int32
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			switch {
			case w.Spec.Size == 0:
				return errors.Waiting("Slow", "not yet")
			case w.Spec.Size == 1 && setByValue(w, conditions.False(conditions.Ready, "Mine", "")):
				changes.Add(1)
			case w.Spec.Size == 3:
				meta.RemoveStatusCondition(&w.Status.Conditions, conditions.Ready)
			}
			return nil
		})
		r.create("a")
		r.grow("a")
		r.Restart()
		r.enqueue("a")
		r.Restart()
		equal(t, "changes that the reconciler was told of", changes.Load(), 1)
		r.wantWrites(2)
		equal(t, "when it is not set", statement(ready(r.grow("a"))), "False Mine")
		equal(t, "when it is removed", triple(r.grow("a").Status.Conditions), "TFF")
	})
}

func TestAConditionEditedInPlaceStands(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if c := meta.FindStatusCondition(w.Status.Conditions, conditions.Ready); c != nil && w.Spec.Size > 0 {
				c.Status, c.Reason = metav1.ConditionFalse, "Broken"
			}
			return nil
		})
		r.create("a")
		r.grow("a")
		r.Restart()
		equal(t, "Ready", statement(ready(r.grow("a"))), "False Broken")
	})
}

func TestAStoredConditionOfNoKnownAuthorIsTheLoopsUnlessTheReconcilerSetsIt(t *testing.T) {
	for sets, want := range map[bool]string{false: "True Reconciled", true: "False Old"} {
		inMemory(t, func(t testing.TB, r *rig) {
			old := conditions.False(conditions.Ready, "Old", "")
			r.create("a")
			before := ktest.EditStatus(r.Env, "a", func(w *Widget) { setByValue(w, old) })
			r.Invariant(func(s ktest.Snapshot) error {
				if sets && conditions.IsTrue(ktest.All[*Widget](s)[0].Status.Conditions, conditions.Ready) {
					return errors.New("it was Ready for a moment")
				}
				return nil
			})
			r.Advance(time.Minute)
			r.start(withConditions(), func(_ context.Context, w *Widget) error {
				if sets {
					setByValue(w, old)
				}
				return nil
			})
			r.Restart()
			c := ready(r.get("a"))
			equal(t, "Ready", statement(c), want)
			equal(t, "it kept its time", c.LastTransitionTime.Equal(new(ready(before).LastTransitionTime)), sets)
		})
	}
}

func TestReadyFollowsTheResultAfterTheCopyIsRefreshed(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if w.Spec.Size == 2 {
				_, err := r.widgets.UpdateStatus(ctx, w.DeepCopy(), func(w *Widget) error {
					conditions.Set(&w.Status.Conditions, conditions.False(conditions.Ready, "Working", ""))
					return nil
				})
				noError(t, err)
			}
			updated, err := r.widgets.Update(ctx, w, func(w *Widget) error { w.Labels = map[string]string{"size": fmt.Sprint(w.Spec.Size)}; return nil })
			noError(t, err)
			if *w = *updated; w.Spec.Size > 0 {
				return errors.Permanent(errBoom)
			}
			return nil
		})
		equal(t, "at first", triple(r.create("a").Status.Conditions), "TFF")
		equal(t, "after a failure", triple(r.grow("a").Status.Conditions), "FFT")
		equal(t, "after a save in the pass", statement(ready(r.grow("a"))), "False Failed")
	})
}

// The oracle is the rule of docs/errors.md, and that a repeated pass writes nothing.
func TestNoHistoryOfConditionsFlapsOrIsFalselyReady(t *testing.T) {
	type step struct {
		how    int
		set    metav1.Condition
		result error
	}
	const untouched, bySet, byValue, removed = 0, 1, 2, 3
	for seed := range uint64(40) {
		inMemory(t, func(t testing.TB, r *rig) {
			random := rand.New(rand.NewPCG(seed, 1))
			var now atomic.Pointer[step]
			now.Store(&step{})
			r.start(withConditions(), func(_ context.Context, w *Widget) error {
				s := now.Load()
				switch s.how {
				case bySet:
					conditions.Set(&w.Status.Conditions, s.set)
				case byValue:
					setByValue(w, s.set)
				case removed:
					conditions.Remove(&w.Status.Conditions, conditions.Ready)
				}
				return s.result
			})
			r.create("a")
			standing := ""
			for i := range 12 {
				s := &step{
					how:    random.IntN(4),
					set:    metav1.Condition{Type: conditions.Ready, Status: []metav1.ConditionStatus{"True", "False"}[random.IntN(2)], Reason: fmt.Sprint("Mine", i)},
					result: []error{nil, errors.Waiting("Slow", "not yet"), errors.Permanent(errBoom)}[random.IntN(3)],
				}
				now.Store(s)
				[]func(){r.Restart, func() { r.enqueue("a") }, func() { r.grow("a") }}[random.IntN(3)]()
				if s.how == byValue {
					standing = statement(s.set)
				}
				if s.how == bySet || s.how == removed || s.result != nil && strings.HasPrefix(standing, "True") {
					standing = ""
				}
				want := map[bool]string{true: "False Slow", false: "False Failed"}[errors.Classify(s.result).Poll]
				switch {
				case s.how == bySet:
					want = statement(s.set)
				case standing != "":
					want = standing
				case s.result == nil:
					want = "True Reconciled"
				}
				equal(t, fmt.Sprintf("seed %d, step %d (%+v): Ready", seed, i, *s), statement(ready(r.get("a"))), want)
				r.ClearHistory()
				[]func(){r.Restart, func() { r.enqueue("a") }}[random.IntN(2)]()
				r.wantWrites(0)
			}
		})
	}
}

func TestAReadyObjectStaysSoThroughAFewQuickFailures(t *testing.T) {
	for name, c := range map[string]struct {
		failure error
		tries   int32
		backoff time.Duration
		edit    bool
		shows   bool
	}{
		"seven tries":              {failure: errBoom, tries: 7},
		"eight tries":              {failure: errBoom, tries: 8, shows: true},
		"retries within 5 s":       {failure: errors.RequeueAfter(errBoom, 2*time.Second), tries: 2},
		"retries beyond 5 s":       {failure: errors.RequeueAfter(errBoom, 2*time.Second), tries: 3, shows: true},
		"a long delay":             {failure: errors.RequeueAfter(errBoom, time.Minute), tries: 1, shows: true},
		"a long backoff":           {failure: errBoom, tries: 1, backoff: time.Minute, shows: true},
		"waiting":                  {failure: errors.Waiting("Slow", ""), tries: 1, shows: true},
		"a permanent part":         {failure: errors.Join(errBoom, fmt.Errorf("it: %w", errors.Permanent(errBoom))), tries: 1, shows: true},
		"permanent made temporary": {failure: errors.Temporary(errors.Permanent(errBoom)), tries: 1},
		"a new generation":         {failure: errBoom, tries: 1, edit: true, shows: true},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				var left atomic.Int32
				var showed atomic.Bool
				config := withConditions()
				config.Backoff.Base = c.backoff
				r.start(config, func(_ context.Context, w *Widget) error {
					if len(w.Status.Conditions) > 0 && triple(w.Status.Conditions) != "TFF" {
						showed.Store(true)
					}
					if left.Add(-1) >= 0 {
						return c.failure
					}
					return nil
				})
				r.create("a")
				for range 2 { // A success starts the count again.
					if left.Store(c.tries); c.edit {
						r.grow("a")
					} else {
						r.enqueue("a")
					}
					r.Advance(10 * time.Minute)
					equal(t, "the failure showed", showed.Swap(false), c.shows)
					equal(t, "in the end", triple(r.get("a").Status.Conditions), "TFF")
				}
			}, ktest.Retries(0))
		})
	}
}

func TestNewRefusesConditionsThatWouldNotBeSaved(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		var elsewhere []metav1.Condition
		for _, accessor := range []func(*Widget) *[]metav1.Condition{
			func(w *Widget) *[]metav1.Condition { return new(w.Status.Conditions) },
			func(*Widget) *[]metav1.Condition { return &elsewhere },
		} {
			_, err := controller.New(r.manager, Config{
				Name: "copies", For: controller.Watch[*Widget](r.manager, widget.AddToScheme), Reconciler: reconcile.Func[*Widget](nothing), Conditions: accessor,
			})
			wantError(t, err, "Config.Conditions", "&obj.Status.Conditions")
		}
	})
}

func TestAConditionThatIsNoLongerSetGoesThoughThePassRefreshesItsCopy(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		down := true
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			updated, err := r.widgets.Update(ctx, w, func(w *Widget) error { w.Labels = map[string]string{"a": "b"}; return nil })
			if err != nil {
				return err
			}
			if *w = *updated; down {
				conditions.Set(&w.Status.Conditions, conditions.False(conditions.Ready, "Down", ""))
			}
			return nil
		})
		r.create("a")
		down = false
		r.Restart()
		equal(t, "Ready", statement(ready(r.get("a"))), "True Reconciled")
	})
}

func TestAConditionSetByValueOutlastsAFailedSave(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Spec.Size == 0 {
				setByValue(w, conditions.False(conditions.Ready, "Corrupt", ""))
			}
			return nil
		})
		r.create("a")
		r.Fail(ktest.Failure{Verb: "patch", Resource: "widgets/status", Times: 1})
		equal(t, "Ready", statement(ready(r.grow("a"))), "False Corrupt")
	})
}

func TestAHungPassIsNotReadyHoweverShortItsTimeout(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config, release := withConditions(), make(chan struct{})
		config.Timeout = time.Second
		r.start(config, func(_ context.Context, w *Widget) error {
			if w.Labels["hang"] != "" {
				<-release
			}
			return nil
		})
		r.create("a")
		r.Together(func() {
			ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = map[string]string{"hang": "yes"} })
			time.Sleep(3 * time.Second)
			equal(t, "Ready", statement(ready(r.get("a"))), "False Timeout")
			close(release)
		})
	})
}

func TestConflictsThatGoOnShowInTheConditions(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Spec.Size > 0 {
				return apierrors.NewConflict(corev1.Resource("configmaps"), "m", errors.New("it changed"))
			}
			return nil
		})
		r.create("a")
		equal(t, "Ready at first", statement(ready(r.grow("a"))), "True Reconciled")
		r.Advance(time.Minute)
		equal(t, "Ready later", statement(ready(r.get("a"))), "False Conflict")
	}, ktest.Retries(2))
}

func TestOneConflictAmongFailuresDoesNotHideThem(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, _ *Widget) error {
			if reconcile.Attempt(ctx) == 10 {
				return apierrors.NewConflict(corev1.Resource("configmaps"), "m", errors.New("it changed"))
			}
			return errors.New("down")
		})
		r.create("a")
		r.Advance(time.Minute)
		r.wantWrites(1)
	})
}
