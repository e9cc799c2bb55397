package controller_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/queue"
)

func (r *replica) probe(path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	app.MonitorOf(r.Manager).ServeHTTP(w, httptest.NewRequest(http.MethodGet, path, nil))
	return w
}

func (s *site) handOver(from, to *replica) {
	s.Helper()
	noError(s, from.stop())
	s.await("the election", to.leads)
}

func TestATenantThatWithdrawsItsRightsCostsANewLeaderThatTenantAlone(t *testing.T) {
	onMemorySite(t, func(s *site) {
		good, bad := s.tenant("good", "a"), s.tenant("bad", "a")
		old, next := s.candidate(), s.candidate()
		next.controlAll(widgetOptions{NamespaceLabels: teamA().AsSelector()}, nil, copySize)
		old.lead()
		next.start()
		next.suffer(refusing(http.StatusForbidden, "no").at("/bad/"))
		s.handOver(old, next)
		good.create("a")
		bad.create("a")
		elapse(time.Hour)
		equal(s, "the good tenant's size", good.get("a").Status.Size, 1)
		equal(s, "/readyz", next.probe("/readyz").Code, http.StatusOK)
		next.mend()
		elapse(time.Minute)
		equal(s, "the other's, once it gives rights again", bad.get("a").Status.Size, 1)
	})
}

func TestAStopDuringTheCatchUpLetsNoPassActOnTheStaleCache(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		old, next := s.candidate(), s.candidate()
		maps := next.maps()
		next.control("widget", Config{}, func(ctx context.Context, _ *Widget) error {
			found, err := maps.List(ctx, controller.Query{Namespace: s.namespace})
			if err == nil && len(found) == 0 {
				s.Error("a pass saw no ConfigMap")
			}
			return err
		})
		old.lead()
		next.start()
		defer next.lag()()
		_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), s.newMap("first"), metav1.CreateOptions{})
		noError(s, err)
		s.handOver(old, next)
		elapse(time.Second)
		noError(s, next.stop())
	})
}

func TestAStandbyCannotExecOverAWebSocket(t *testing.T) {
	onMemorySite(t, func(s *site) {
		config := s.candidate().RESTConfig()
		client, err := rest.HTTPClientFor(config)
		noError(s, err)
		req, err := http.NewRequestWithContext(s.Context(), http.MethodGet, config.Host+"/api/v1/namespaces/default/pods/p/exec", nil)
		noError(s, err)
		req.Header.Set("Sec-WebSocket-Protocol", "v5.channel.k8s.io") // As client-go's Negotiate does; Upgrade comes later.
		resp, err := client.Do(req)
		if err == nil {
			resp.Body.Close()
		}
		equal(s, "refused", errors.Is(err, controller.ErrNotLeader), true)
	})
}

func TestAWriteThatIsSlowToLeaveEndsWithTheTerm(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		maps := r.maps()
		r.control("widget", Config{EveryReplica: true}, func(ctx context.Context, _ *Widget) error {
			_, err := maps.Create(ctx, s.newMap("late"))
			return err
		})
		r.lead()
		var cancelled atomic.Bool
		r.suffer(func(req *http.Request) (*http.Response, error) {
			if forLease(req) {
				return unreachable(req)
			} else if req.Method == http.MethodPost {
				select {
				case <-time.After(9 * time.Second):
				case <-req.Context().Done():
					cancelled.Store(true)
					return nil, req.Context().Err()
				}
			}
			return nil, nil
		})
		elapse(7 * time.Second)
		s.create("a")
		elapse(time.Minute)
		equal(s, "cancelled", cancelled.Load(), true)
	})
}

func TestAControllerForEveryReplicaThatIsAddedDuringTheCatchUpWrites(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		old, next := s.candidate(), s.candidate()
		next.widgets()
		old.lead()
		next.start()
		next.suffer(mishap(func(*http.Request) (*http.Response, error) {
			time.Sleep(3 * time.Second)
			return nil, nil
		}).at("limit="))
		s.handOver(old, next)
		next.control("widget", Config{EveryReplica: true}, copySize)
		elapse(time.Minute)
		equal(s, "size", s.get("a").Status.Size, 1)
	})
}

func TestPromise14ALostLeaseIsNotReleasedWhileAPassIsStuck(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		r.control("widget", Config{}, func(context.Context, *Widget) error {
			time.Sleep(2 * time.Minute)
			return nil
		})
		s.create("a")
		r.lead()
		elapse(time.Second)
		r.loseLease()
		elapse(time.Second)
		r.cancel()
		r.mend()
		wantError(s, r.wait(), "still running")
		equal(s, "releases", r.logs.count("Released"), 0)
		elapse(3 * time.Minute)
	})
}

func TestATaskThatOutlivesItsTermFailsLiveness(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.candidate()
		noError(s, r.AddTask(controller.Task{Name: "deaf", Run: func(context.Context) error {
			time.Sleep(5 * time.Minute)
			return nil
		}}))
		r.lead()
		r.loseLease()
		elapse(2 * time.Minute)
		equal(s, "/healthz names it", strings.Contains(r.probe("/healthz").Body.String(), "task deaf"), true)
		elapse(5 * time.Minute)
		equal(s, "/healthz once it has returned", r.probe("/healthz").Code, http.StatusOK)
	})
}

func TestObjectsWhoseStatusIsNotCachedAreNotCountedAsUnknown(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		_, err := controller.New(r.Manager, Config{
			Name: "widget", Conditions: widget.Conditions, Reconciler: noting(&notebook{}, ""),
			For: controller.Watch(r.Manager, widget.AddToScheme, widgetOptions{Mode: controller.OnDemand}),
		})
		noError(s, err)
		r.start()
		s.create("a")
		elapse(time.Second)
		equal(s, "has the series", strings.Contains(r.probe("/metrics").Body.String(), "evenkeel_objects{"), false)
	})
}

func TestSettingsThatWouldHaveNoEffectOrFightAreRefused(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{Tuning: map[string]controller.Tuning{"task": {Workers: 1}}})
		add := func(name string, config Config) error {
			config.Name, config.For, config.Reconciler = name, r.widgets(), noting(&notebook{}, "")
			_, err := controller.New(r.Manager, config)
			return err
		}
		wantError(s, add("a", Config{Burst: 5}), "Burst", "QPS")
		wantError(s, add("a", Config{Backoff: queue.Backoff{Base: time.Hour, Max: time.Second}}), "Backoff")
		noError(s, add("a", Config{Finalizer: finalizer.New(finalizerName, nothing)}))
		wantError(s, add("b", Config{Finalizer: &finalizer.Finalizer[*Widget]{Retired: []string{finalizerName}}}), "retired")
		retiringMapsOf := func(name string) Config {
			return Config{Finalizer: &finalizer.Finalizer[*Widget]{Retired: []string{"configmaps.children.evenkeel.dev/" + name}}}
		}
		wantError(s, add("c", retiringMapsOf("a")), "retired")
		noError(s, add("d", retiringMapsOf("e")))
		wantError(s, add("e", Config{}), "retired")
		noError(s, r.AddTask(controller.Task{Name: "task", Run: func(context.Context) error { return nil }}))
		ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
		defer cancel()
		wantError(s, r.Run(ctx), `"task"`, "not a controller")
	})
}
