package controller_test

import (
	"context"
	"testing"
	"time"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func (s *site) newMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}
}

// writeBothWays tries a write through the Kind, and one through a side client.
func (r *replica) writeBothWays(ctx context.Context, maps *controller.Kind[*corev1.ConfigMap]) [2]error {
	_, own := maps.Create(ctx, r.site.newMap("own"))
	_, side := corev1client.NewForConfigOrDie(r.RESTConfig()).ConfigMaps(r.site.namespace).Create(ctx, r.site.newMap("side"), metav1.CreateOptions{})
	return [...]error{own, side}
}

func TestPromise14AStopHalfwayThroughACallLetsThatPassSaveAndStartsNoOther(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{Workers: 1})
		maps := r.maps()
		var passes notebook
		r.control("widget", withConditions(), func(ctx context.Context, w *Widget) error {
			passes.add(w.Name)
			time.Sleep(2 * time.Second)
			w.Status.Size = 1
			_, _, err := maps.Apply(ctx, configMap("child"))
			return err
		})
		r.start()
		s.create("queued")
		elapse(time.Second)
		start := time.Now()
		noError(s, r.stop())
		equal(s, "time to stop", time.Since(start), time.Second)
		equal(s, "passes", passes.String(), "a")
		equal(s, "size", s.get("a").Status.Size, 1)
		equal(s, "conditions", triple(s.get("a").Status.Conditions), "TFF")
	})
}

func TestPromise14APassIsCancelledAfterTheGracePeriodAndStillSavesItsProgress(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{GracePeriod: 7 * time.Second})
		r.control("widget", withConditions(), func(ctx context.Context, w *Widget) error {
			w.Status.Note = "half done"
			<-ctx.Done()
			return ctx.Err()
		})
		r.start()
		start := time.Now()
		noError(s, r.stop())
		equal(s, "time to stop", time.Since(start), 7*time.Second)
		equal(s, "note", s.get("a").Status.Note, "half done")
		equal(s, "conditions", triple(s.get("a").Status.Conditions), "---")
		equal(s, "errors logged", r.logs.count(`"error"=`), 0)
	})
}

func TestPromise14RunNamesWhatIgnoresItsContextAndThatCannotWrite(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		maps := r.maps()
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(time.Minute)
			for _, ctx := range []context.Context{context.WithoutCancel(ctx), context.Background()} {
				for _, err := range r.writeBothWays(ctx, maps) {
					wantError(s, err, "stopped")
				}
			}
			return copySize(ctx, w)
		})
		noError(s, r.AddTask(controller.Task{Name: "deaf", Run: func(context.Context) error {
			time.Sleep(time.Minute)
			return nil
		}}))
		r.start()
		wantError(s, r.stop(), "controller widget on Widget default/a", "task deaf", "ignores its context")
		elapse(time.Minute)
		equal(s, "writes", len(r.writes()), 0)
	})
}

func TestPromise14AStopFitsAPodsThirtySecondsThoughTheServerIsSilent(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			time.Sleep(time.Second)
			reconcile.Event(ctx, "Seen", "seen")
			return copySize(ctx, w)
		})
		r.lead()
		s.create("a")
		elapse(0)
		r.suffer(mishap(silence).at("/namespaces/default/"))
		start := time.Now()
		noError(s, r.stop())
		if took := time.Since(start); took > 26*time.Second {
			s.Errorf("the stop took %v", took)
		}
	})
}

func TestPromise14RunWithAnEndedContextDoesNothing(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.candidate()
		r.control("widget", Config{}, copySize)
		ctx, cancel := context.WithCancel(s.Context())
		cancel()
		noError(s, r.Run(ctx))
		equal(s, "writes", r.requests.count()-r.requests.count("GET"), 0)
	})
}

func TestPromise14NoGoroutineIsLeftOnARealServer(t *testing.T) {
	s := realSite(t, &plane)
	s.create("a")
	before := goleak.IgnoreCurrent()
	r := s.candidate()
	maps := r.maps()
	r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
		if w.Status.Size == 0 {
			equal(t, "errors", r.writeBothWays(ctx, maps), [2]error{})
		}
		reconcile.Event(ctx, "Seen", "seen")
		return copySize(ctx, w)
	})
	r.start()
	s.awaitSize("a", 1)
	noError(t, r.stop())
	goleak.VerifyNone(t, before)
}

func TestStoppingOneOfTwoManagersInAProcessLeavesTheOtherAlone(t *testing.T) {
	onBothSites(t, func(s *site) {
		first, second := s.replica(controller.Options{}), s.replica(controller.Options{})
		first.control("widget", Config{}, nothing)
		second.control("widget", Config{}, copySize)
		first.start()
		second.start()
		watches := second.requests.count("watch=true")
		noError(s, first.stop())
		s.create("a")
		s.awaitSize("a", 1)
		equal(s, "watches of the second", second.requests.count("watch=true"), watches)
		equal(s, "stops in its log", second.logs.count("Stopping"), 0)
	})
}
