package controller_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func (s *site) events() []corev1.Event {
	s.Helper()
	list, err := s.core.Events(s.namespace).List(s.Context(), metav1.ListOptions{})
	noError(s, err)
	return list.Items
}

func announce(ctx context.Context, w *Widget) error {
	reconcile.Event(ctx, "Seen", "saw %s", w.Name)
	return nil
}

func TestEventsNeverBlockAPassAndTheirBacklogIsBounded(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		r.suffer(mishap(silence).at("/events"))
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			for i := range 5000 {
				reconcile.Event(ctx, "Step"+strconv.Itoa(i), "a step")
			}
			return copySize(ctx, w)
		})
		r.start()
		equal(s, "size", s.get("a").Status.Size, 1)
		equal(s, "drops logged", r.logs.count("Dropped an Event", "too many different reasons"), 1)
	})
}

func TestRepeatsFoldIntoOneEventThatAStopBringsUpToDate(t *testing.T) {
	onBothSites(t, func(s *site) {
		r := s.replica(controller.Options{})
		var passes atomic.Int32
		c := r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			defer passes.Add(1)
			return announce(ctx, w)
		})
		r.start()
		s.create("a")
		s.await("the Event", func() bool { return len(s.events()) == 1 && passes.Load() == 1 })
		for i := range int32(9) {
			c.Enqueue(s.namespace, "a")
			s.await("a pass", func() bool { return passes.Load() == i+2 })
		}
		noError(s, r.stop())
		events := s.events()
		equal(s, "Events", len(events), 1)
		e := events[0]
		equal(s, "count", e.Count, 10)
		equal(s, "text", strings.Join([]string{e.Source.Component, e.Type, e.Reason, e.Message}, ","), "widget,Normal,Seen,saw a")
		equal(s, "subject", e.InvolvedObject, corev1.ObjectReference{APIVersion: "test.example.com/v1", Kind: "Widget", Namespace: s.namespace, Name: "a", UID: s.get("a").UID})
		if s.server != nil {
			equal(s, "writes", len(r.writes()), 2)
		}
	})
}

func TestARepeatOfAnExpiredEventMakesItAgain(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		c := r.control("widget", Config{}, announce)
		r.start()
		noError(s, s.core.Events(s.namespace).Delete(s.Context(), s.events()[0].Name, metav1.DeleteOptions{}))
		c.Enqueue(s.namespace, "a")
		elapse(time.Minute)
		equal(s, "Events", len(s.events()), 1)
	})
}

func TestALostResponseNeitherDoublesAnEventNorLosesItsRepeats(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		r.suffer(mishap(func(req *http.Request) (*http.Response, error) {
			if resp, err := s.server.RoundTrip(req); err == nil {
				resp.Body.Close()
			}
			return nil, io.ErrUnexpectedEOF
		}).at("/events"))
		c := r.control("widget", Config{}, announce)
		r.start()
		r.mend()
		c.Enqueue(s.namespace, "a")
		elapse(time.Minute)
		equal(s, "Events", len(s.events()), 1)
		equal(s, "count", s.events()[0].Count, 2)
	})
}

func TestLongAndOddEventsAreAccepted(t *testing.T) {
	onBothSites(t, func(s *site) {
		texts := []string{"", strings.Repeat("é", 5000), "bad \xff\xfe bytes", "nul \x00 and\nlines \u2028 <&>", strings.Repeat("\xff.", 2000)}
		names := []string{"a", strings.Repeat("n", 253)}
		s.create(names...)
		r := s.replica(controller.Options{})
		r.control("example.com/Odd_name", Config{}, func(ctx context.Context, _ *Widget) error {
			for _, text := range texts {
				reconcile.Warning(ctx, text, "%s", text)
			}
			return nil
		})
		r.start()
		s.await("the Events", func() bool { return len(s.events()) == len(names)*len(texts) || r.logs.count("Dropped") > 0 })
		equal(s, "drops", r.logs.count("Dropped"), 0)
		for _, e := range s.events() {
			if len(e.Message) > 1024 || len(e.Reason) > 128 || !utf8.ValidString(e.Message) || e.Type != corev1.EventTypeWarning {
				s.Errorf("stored %+v", e)
			}
		}
	})
}

func TestAnEventAboutAClusterScopedObjectGoesToTheDefaultNamespace(t *testing.T) {
	onBothSites(t, func(s *site) {
		name, gizmos := s.namespace, s.dynamic.Resource(widget.GroupVersion.WithResource("gizmos"))
		_, err := gizmos.Create(s.Context(), bareObject("Gizmo", name), metav1.CreateOptions{})
		noError(s, err)
		defer func() { noError(s, gizmos.Delete(s.Context(), name, metav1.DeleteOptions{})) }()
		r := s.replica(controller.Options{})
		_, err = controller.New(r.Manager, controller.Config[*widget.Gizmo]{
			Name: "gizmo", For: controller.Watch[*widget.Gizmo](r.Manager, widget.AddToScheme),
			Reconciler: reconcile.Func[*widget.Gizmo](func(ctx context.Context, _ *widget.Gizmo) error {
				reconcile.Event(ctx, "Seen", "seen")
				return nil
			}),
		})
		noError(s, err)
		r.start()
		s.namespace = metav1.NamespaceDefault
		s.await("the Event", func() bool {
			return slices.ContainsFunc(s.events(), func(e corev1.Event) bool { return e.InvolvedObject.Name == name && e.InvolvedObject.Namespace == "" })
		})
	})
}

func TestAMissingRightToEventsIsLoggedOnceAndFailsNoPass(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(20)
		r := s.replica(controller.Options{})
		r.suffer(refusing(http.StatusForbidden, "no").at("/events"))
		r.control("widget", withConditions(), announce)
		r.start()
		elapse(time.Hour)
		equal(s, "errors logged", r.logs.count(`"error"=`), 1)
		equal(s, "remedies", r.logs.count(`"controller"="widget"`, "resources: [events], verbs: [create, patch]"), 1)
		equal(s, "conditions", triple(s.get("w0").Status.Conditions), "TFF")
	})
}

func TestUnsentEventsGoWithTheLease(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		r.control("widget", Config{}, announce)
		r.lead()
		r.suffer(mishap(unreachable).at("/namespaces/default/"))
		s.create("a")
		s.await("the end of the term", func() bool { return !r.leads() })
		noError(s, s.widgets().Delete(s.Context(), "a", metav1.DeleteOptions{}))
		elapse(0)
		r.mend()
		s.await("the next term", r.leads)
		elapse(time.Minute)
		equal(s, "Events", len(s.events()), 0)
		equal(s, "drops logged", r.logs.count("Dropped an Event"), 0)
	})
}
