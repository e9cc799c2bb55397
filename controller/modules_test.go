package controller_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestAControllerThatHangsFailsOrFloodsDoesNotDelayAnother(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(30)
		r := s.replica(controller.Options{Workers: 2, GracePeriod: time.Second})
		live := r.maps().Live()
		r.control("hangs", Config{}, func(ctx context.Context, _ *Widget) error { <-ctx.Done(); return nil })
		r.control("panics", Config{}, func(context.Context, *Widget) error { panic("always") })
		r.control("floods", Config{QPS: 5}, func(ctx context.Context, _ *Widget) error {
			for {
				if _, err := live.List(ctx, controller.Query{}); err != nil {
					return err
				}
			}
		})
		r.control("sound", Config{}, copySize)
		r.start()
		before := r.requests.count("configmaps")
		elapse(10 * time.Second)
		equal(s, "requests of the flood in 10 s", r.requests.count("configmaps")-before, 50)
		s.create("a")
		elapse(0)
		equal(s, "size", s.get("a").Status.Size, 1)
	})
}

func TestAnInfiniteRateIsNoLimit(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a", "b")
		r := s.replica(controller.Options{})
		r.control("widget", Config{QPS: math.Inf(1), PassRate: math.Inf(1)}, copySize)
		r.start()
		equal(s, "sizes", s.get("a").Status.Size+s.get("b").Status.Size, 2)
	})
}

func TestPassRateSpacesPassesOverAllObjectsAndDoesNotDelayAStop(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(50)
		r := s.replica(controller.Options{})
		var passes notebook
		r.control("widget", Config{PassRate: 2}, noting(&passes, ""))
		r.start()
		elapse(10*time.Second - time.Millisecond)
		start := time.Now()
		noError(s, r.stop())
		equal(s, "time to stop", time.Since(start), 0)
		equal(s, "passes", passes.count(), 20)
	})
}

func TestTuningOverridesOnlyWhatItSetsForTheControllerItNames(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(10)
		r := s.replica(controller.Options{Workers: 4, Tuning: map[string]controller.Tuning{"tuned": {Workers: 3}}})
		var passes notebook
		for name, workers := range map[string]int{"tuned": 1, "own": 2, "default": 0} {
			r.control(name, Config{Workers: workers, Timeout: time.Second}, func(ctx context.Context, _ *Widget) error {
				deadline, _ := ctx.Deadline()
				passes.add(name, time.Until(deadline))
				<-ctx.Done()
				return nil
			})
		}
		r.start()
		equal(s, "passes at once", [...]int{passes.count("own 1s"), passes.count("tuned 1s"), passes.count("default 1s")}, [...]int{2, 3, 4})
	})
}

func TestOptionsControllersSelectsControllersAndTasks(t *testing.T) {
	for selection, want := range map[string]string{"": "a b task", "*": "a b task", "a": "a", "-a": "b task", "*,-task": "a b", "a,-a,task": "task"} {
		onMemorySite(t, func(s *site) {
			s.create("w")
			r := s.replica(controller.Options{Controllers: strings.Fields(strings.ReplaceAll(selection, ",", " "))})
			var ran notebook
			r.control("a", Config{}, func(context.Context, *Widget) error { ran.add("a"); return nil })
			r.control("b", Config{StartAfter: []string{"a"}}, func(context.Context, *Widget) error { ran.add("b"); return nil })
			noError(s, r.AddTask(controller.Task{Name: "task", Run: func(context.Context) error { ran.add("task"); return nil }}))
			r.start()
			equal(s, "what ran with "+selection, strings.Join(slices.Sorted(slices.Values(ran.with())), " "), want)
		})
	}
}

func TestRunNamesEveryUnknownControllerAndTheKnownOnes(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{Controllers: []string{"*", "-x"}, Tuning: map[string]controller.Tuning{"y": {}}})
		r.control("a", Config{StartAfter: []string{"z"}}, nothing)
		wantError(s, r.Run(s.Context()), `"x"`, `"y"`, `"z"`, "there are a")
	})
}

func TestADisabledControllersKindsNeedNoCRD(t *testing.T) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		r := s.replica(controller.Options{Controllers: []string{"-widget"}})
		var maps *controller.Kind[*corev1.ConfigMap]
		noError(s, r.Setup(func(*controller.Manager) error {
			r.maps()
			r.control("widget", Config{}, nothing)
			return nil
		}, func(*controller.Manager) error {
			maps = r.maps()
			return nil
		}))
		r.start()
		equal(s, "requests for Widgets", r.requests.count(widget.GroupVersion.Group), 0)
		_, err := maps.List(s.Context(), controller.Query{})
		noError(s, err)
	})
}

func TestStartAfterWaitsForAFirstPassOverEveryObjectSuccessfulOrNot(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("fails", "hangs", "works")
		r := s.replica(controller.Options{})
		var passes notebook
		r.control("second", Config{StartAfter: []string{"first"}}, noting(&passes, ""))
		r.control("first", Config{Timeout: 10 * time.Second}, func(_ context.Context, w *Widget) error {
			switch w.Name {
			case "fails":
				return errors.New("always")
			case "hangs":
				<-s.Context().Done()
			}
			return nil
		})
		r.start()
		elapse(9 * time.Second)
		equal(s, "passes while the first is starting", passes.count(), 0)
		elapse(time.Second)
		equal(s, "passes", passes.count(), 3)
	})
}

func TestAControllerCanBeAddedRemovedAndAddedAgainWhileRunning(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		r.start()
		c := r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(time.Second)
			return copySize(ctx, w)
		})
		elapse(0)
		noError(s, c.Remove(s.Context()))
		equal(s, "size saved by the running pass", s.get("a").Status.Size, 1)
		s.resize("a", 2)
		c.Enqueue(s.namespace, "a")
		elapse(time.Minute)
		equal(s, "size after the removal", s.get("a").Status.Size, 1)

		r.control("widget", Config{}, copySize)
		noError(s, c.Remove(s.Context())) // The namesake is not its to remove.
		s.awaitSize("a", 2)
	})
}

func TestARemovedControllerKeepsItsNameUntilItsPassesHaveReturned(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		c := r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(time.Minute)
			return copySize(ctx, w)
		})
		r.start()
		wantError(s, c.Remove(s.Context()), "Widget default/a")
		again := Config{Name: "widget", For: r.widgets(), Reconciler: reconcile.Func[*Widget](nothing)}
		_, err := controller.New(r.Manager, again)
		wantError(s, err, "of that name")
		elapse(time.Minute)
		equal(s, "writes", len(r.writes()), 0)
		noError(s, c.Remove(s.Context()))
		_, err = controller.New(r.Manager, again)
		noError(s, err)
	})
}

func TestControllersAndKindsComeAndGoFromManyGoroutinesAcrossTermsAndAStop(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(3)
		r := s.candidate()
		var passes atomic.Int32
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				for range 40 {
					var removed atomic.Bool
					widgets, maps := r.widgets(), r.maps()
					c, err := controller.New(r.Manager, Config{Name: fmt.Sprint("c", i), For: widgets, EveryReplica: i%2 == 0,
						Reconciler: reconcile.Func[*Widget](func(ctx context.Context, _ *Widget) error {
							passes.Add(1)
							_, err := maps.List(ctx, controller.Query{})
							equal(s, "a pass runs after Remove", removed.Load(), false)
							return err
						})})
					if err != nil {
						s.Error(err)
						return
					}
					widgets.Close()
					time.Sleep(time.Duration(i%3) * time.Second)
					c.Enqueue(s.namespace, "w0")
					equal(s, "the error of Remove", c.Remove(s.Context()), nil)
					removed.Store(true)
					maps.Close()
				}
			})
		}
		r.lead()
		r.loseLease()
		r.mend()
		s.await("the next term", r.leads)
		time.Sleep(4 * time.Second)
		noError(s, r.stop())
		callers.Wait()
		equal(s, "there were passes", passes.Load() > 0, true)
	})
}

func TestACacheGoesWithItsLastDeclarationAndController(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		first, second := r.widgets(), r.widgets()
		c, err := controller.New(r.Manager, Config{Name: "widget", For: first, Reconciler: reconcile.Func[*Widget](copySize)})
		noError(s, err)
		r.start()
		first.Close()
		first.Close()
		second.Close()
		s.create("a")
		s.awaitSize("a", 1)

		noError(s, c.Remove(s.Context()))
		_, err = second.Get(s.Context(), s.namespace, "a")
		wantError(s, err, "closed", "Watch again")
		elapse(time.Hour)
		equal(s, "watches", r.requests.count("watch=true"), 1)
		_, err = r.widgets().Get(s.Context(), s.namespace, "a")
		noError(s, err)
	})
}

func TestClosingAKindThatBlocksTheStartLetsTheStartGoOn(t *testing.T) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		r := s.replica(controller.Options{})
		optional := r.widgets()
		r.launch()
		elapse(time.Second)
		optional.Close()
		ctx, cancel := context.WithTimeout(s.Context(), 5*time.Second)
		defer cancel()
		noError(s, r.WaitForSync(ctx))
	})
}

func TestATaskIsRunAgainAfterAnErrorOrAPanicButNotAfterNil(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		widgets := r.widgets()
		r.start()
		var runs atomic.Int32
		noError(s, r.AddTask(controller.Task{Name: "sweep", Run: func(ctx context.Context) error {
			switch runs.Add(1) {
			case 1:
				return errors.New("first")
			case 2:
				panic("second")
			}
			_, err := widgets.Get(ctx, s.namespace, "a")
			return err
		}}))
		elapse(100 * time.Millisecond)
		equal(s, "runs before the backoff is over", runs.Load(), 1)
		elapse(time.Hour)
		equal(s, "runs", runs.Load(), 3)
		equal(s, "errors logged", r.logs.count(`"task"="sweep"`, "first"), 1)
		equal(s, "panics logged", r.logs.count(`"task"="sweep"`, "panic: second", "modules_test.go"), 1)
	})
}

func TestAnOwnerReferenceFromAnotherNamespaceMakesNoChild(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		maps := r.maps()
		var children notebook
		c := r.control("widget", Config{}, func(ctx context.Context, _ *Widget) error {
			owned, err := maps.Untracked().Owned(ctx)
			children.add(len(owned))
			return err
		})
		r.start()
		r.lag() // The garbage collector deletes it at once, which the cache must not hear of.
		stranger := s.newMap("stranger")
		stranger.Namespace = metav1.NamespacePublic
		stranger.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.get("a"), widget.GroupVersion.WithKind("Widget"))}
		_, err := maps.Create(s.Context(), stranger)
		noError(s, err)
		c.Enqueue(s.namespace, "a")
		elapse(0)
		equal(s, "children in each pass", children.String(), "0; 0")
	})
}

func TestPromise2AnErrorThatHoldsANilPointerCostsThatObjectAlone(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		r.control("widget", withConditions(), func(context.Context, *Widget) error { return (*fs.PathError)(nil) })
		r.start()
		equal(s, "conditions", triple(s.get("a").Status.Conditions), "FTT")
	})
}
