package controller_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// shedding answers as Priority and Fairness does.
func shedding(seconds int) mishap {
	return func(*http.Request) (*http.Response, error) {
		return &http.Response{
			StatusCode: http.StatusTooManyRequests, Header: http.Header{"Content-Type": {"text/plain"}, "Retry-After": {fmt.Sprint(seconds)}},
			Body: io.NopCloser(strings.NewReader("Too many requests, please try again later.")),
		}, nil
	}
}

// where limits m to the requests that match.
func (m mishap) where(matches func(*http.Request) bool) mishap {
	return func(req *http.Request) (*http.Response, error) {
		if !matches(req) {
			return nil, nil
		}
		return m(req)
	}
}

func (m mishap) counting(n *atomic.Int64) mishap {
	return func(req *http.Request) (*http.Response, error) {
		n.Add(1)
		return m(req)
	}
}

func (m mishap) after(d time.Duration) mishap {
	return func(req *http.Request) (*http.Response, error) {
		select {
		case <-time.After(d):
			return m(req)
		case <-req.Context().Done():
			return nil, req.Context().Err()
		}
	}
}

func passing(*http.Request) (*http.Response, error) { return nil, nil }

func isWrite(req *http.Request) bool { return req.Method != http.MethodGet }

func atMost[T int | int64 | time.Duration](t testing.TB, what string, got, limit T) {
	t.Helper()
	if got > limit {
		t.Errorf("%s = %v, want at most %v", what, got, limit)
	}
}

// applyChild adds a controller that gives each Widget a ConfigMap.
func (r *replica) applyChild() {
	maps := r.maps()
	r.control("child", Config{}, func(ctx context.Context, w *Widget) error {
		_, _, err := maps.Apply(ctx, configMap(w.Name, "size", fmt.Sprint(w.Spec.Size)))
		return err
	})
}

func (s *site) countMaps() int {
	list, err := s.core.ConfigMaps(s.namespace).List(s.Context(), metav1.ListOptions{})
	noError(s, err)
	return len(list.Items)
}

func TestARetryWaitsForTheLongerOfRetryAfterAndTheBackoff(t *testing.T) {
	for seconds, want := range map[int]int64{1: 15, 100: 3} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{})
			var writes atomic.Int64
			r.suffer(shedding(seconds).counting(&writes).where(isWrite))
			r.applyChild()
			r.start()
			s.create("a")
			elapse(295 * time.Second)
			equal(s, fmt.Sprint("writes with Retry-After: ", seconds), writes.Load(), want)
			equal(s, "reads to learn what a 429 did", r.requests.count("GET", "/configmaps/a"), 0)
		})
	}
}

func TestTheEndOfAnOutageDoesNotCutRetryAfterShort(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.applyChild()
		r.start()
		r.suffer(shedding(30).where(isWrite))
		s.create("a")
		elapse(time.Second)
		r.suffer(unreachable)
		s.server.CloseWatches()
		elapse(3 * time.Second)
		r.mend()
		elapse(25 * time.Second)
		equal(s, "children before the time", s.countMaps(), 0)
		elapse(5 * time.Second)
		equal(s, "children after it", s.countMaps(), 1)
	})
}

func TestOnlyA429AboutLoadSlowsOtherControllers(t *testing.T) {
	const tooMany = http.StatusTooManyRequests
	for name, c := range map[string]struct {
		fault mishap
		slows bool
	}{
		"load":              {shedding(1), true},
		"an eviction":       {refusing(tooMany, "Cannot evict pod as it would violate the pod's disruption budget."), false},
		"a webhook's 429":   {refusing(tooMany, `admission webhook "w" denied the request: later`), false},
		"a watch cache":     {refusing(tooMany, "storage is (re)initializing"), false},
		"a failing webhook": {refusing(http.StatusInternalServerError, "failed calling webhook").where(isWrite), false},
		"one resource down": {refusing(http.StatusServiceUnavailable, "no endpoints"), false},
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				r := s.replica(controller.Options{})
				r.applyChild()
				r.control("size", Config{}, copySize)
				r.start()
				r.suffer(c.fault.at("/configmaps"))
				s.createMany(20)
				elapse(time.Second)
				s.create("late")
				elapse(0)
				equal(s, "slowed", s.get("late").Status.Size == 0, c.slows)
				r.mend()
				elapse(5 * time.Second)
				equal(s, "size afterwards", s.get("late").Status.Size, 1)
			})
		})
	}
}

func TestTheLeaseIsNotHeldUpWhileRequestsAreThrottled(t *testing.T) {
	for _, shards := range []int{0, 2} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{Workers: 50, Shards: shards, LeaderElection: &leader.Options{Namespace: s.namespace, Name: "lease"}})
			r.applyChild()
			r.start()
			var refused atomic.Int64
			r.suffer(shedding(1).counting(&refused).at("/configmaps/"))
			s.createMany(60)
			elapse(40 * time.Second)
			start := time.Now()
			_, err := coordinationv1client.NewForConfigOrDie(r.RESTConfig()).Leases(s.namespace).Get(s.Context(), "lease", metav1.GetOptions{})
			noError(s, err)
			equal(s, "wait of a user's request for a Lease", time.Since(start), 0)
			equal(s, "lost Leases", r.logs.count("Lost the Lease"), 0)
			equal(s, "lines about the throttle", r.logs.count("all controllers are slowed"), 1)
			atMost(s, "refused requests", refused.Load(), 250)
		})
	}
}

func TestWorkersShareTheReadThatResolvesAWriteInDoubt(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		maps := r.maps()
		r.control("child", Config{}, func(ctx context.Context, w *Widget) error {
			if _, err := maps.Owned(ctx); err != nil {
				return err
			}
			_, _, err := maps.Apply(ctx, configMap(w.Name))
			return err
		})
		var writes atomic.Int64
		r.suffer(refusing(http.StatusInternalServerError, "failed calling webhook").counting(&writes).where(isWrite).after(10 * time.Millisecond))
		s.createMany(20)
		r.start()
		elapse(2 * time.Second)
		equal(s, "some writes failed", writes.Load() > 40, true)
		atMost(s, "reads", int64(r.requests.count("GET", "/configmaps/")), writes.Load())
	})
}

func TestOneOutageResetsABackoffOnceHoweverManyWatchesReturn(t *testing.T) {
	onMemorySite(t, func(s *site) {
		scope := []string{s.namespace}
		for i := range 20 {
			scope = append(scope, fmt.Sprint("n", i))
		}
		r := s.replica(controller.Options{Namespaces: scope})
		r.applyChild()
		var writes atomic.Int64
		quota := refusing(http.StatusForbidden, "exceeded quota").counting(&writes).where(isWrite)
		r.suffer(quota)
		s.create("a")
		r.start()
		for range 2 {
			elapse(time.Minute)
			r.suffer(refusing(http.StatusServiceUnavailable, "starting"))
			s.server.CloseWatches()
			elapse(10 * time.Second)
			writes.Store(0)
			r.suffer(quota)
			elapse(15 * time.Second)
			equal(s, fmt.Sprint(writes.Load(), " writes are one fresh backoff"), writes.Load() >= 9 && writes.Load() <= 11, true)
		}
	})
}

func TestAStalledObjectIsRetriedSoonAfterTroubleThatBrokeNoWatch(t *testing.T) {
	broken := refusing(http.StatusInternalServerError, "broken")
	for name, c := range map[string]struct {
		fault   mishap
		objects int
	}{
		"one object, and all requests fail":  {broken, 1},
		"one object, and all are shed":       {shedding(1), 1},
		"many objects, and only writes fail": {broken.where(isWrite), 60},
		"many objects, and only writes shed": {shedding(1).where(isWrite), 60},
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				r := s.replica(controller.Options{})
				r.applyChild()
				r.start()
				r.suffer(c.fault)
				s.createMany(c.objects)
				elapse(200 * time.Second) // Less than a watch lasts.
				r.mend()
				elapse(12 * time.Second)
				equal(s, "children", s.countMaps(), c.objects)
			})
		})
	}
}

func TestEveryWayInWhichAListOrAWatchEndsIsFollowedByAPause(t *testing.T) {
	stream := func(events string) mishap {
		return func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(events))}, nil
		}
	}
	failure := func(code int, reason string) mishap {
		return stream(fmt.Sprintf(`{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":%d,"reason":%q}}`+"\n", code, reason))
	}
	for name, fault := range map[string]mishap{
		"closed":              stream(""),
		"closed after events": stream(`{"type":"BOOKMARK","object":{"apiVersion":"test.example.com/v1","kind":"Widget","metadata":{"resourceVersion":"1"}}}` + "\n"),
		"410 in the stream":   failure(http.StatusGone, "Expired"),
		"429 in the stream":   failure(http.StatusTooManyRequests, "TooManyRequests"),
		"500 after a while":   failure(http.StatusInternalServerError, "InternalError").after(1500 * time.Millisecond),
		"garbage":             stream("<html>\n"),
		"410":                 refusing(http.StatusGone, "too old"),
		"500":                 refusing(http.StatusInternalServerError, "broken"),
	} {
		for _, paged := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", paged: ", paged), func(t *testing.T) {
				onEmptyServer(t, apiserver.Options{NoStreamingLists: paged}, func(s *site) {
					noError(s, s.server.InstallCRDs(crds))
					r := s.replica(controller.Options{})
					r.control("size", Config{}, copySize)
					r.start()
					const limit = 60
					var watches atomic.Int64
					r.suffer(fault.where(func(req *http.Request) bool {
						return req.URL.Query().Has("watch") && (!paged || !req.URL.Query().Has("sendInitialEvents")) && watches.Add(1) <= limit // Then a hot loop ends.
					}))
					s.server.CloseWatches()
					elapse(4 * time.Minute)
					atMost(s, "watches", watches.Load(), limit)
					r.mend()
					s.create("a")
					elapse(20 * time.Second)
					equal(s, "size", s.get("a").Status.Size, 1)
				})
			})
		}
	}
}

func TestARequestThatIsQueuedFor15SecondsIsWaitedFor(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.suffer(mishap(passing).after(15 * time.Second))
		r.control("size", Config{}, copySize)
		s.create("a")
		r.start()
		s.awaitSize("a", 1)
		equal(s, "errors logged", r.logs.count(`"error"=`), 0)
	})
}

func TestAListSurvivesTheFailureOfALaterPage(t *testing.T) {
	onEmptyServer(t, apiserver.Options{NoStreamingLists: true}, func(s *site) {
		s.churn(501)
		twoInThree := func(m mishap) mishap {
			var n atomic.Int64
			return m.where(func(*http.Request) bool { return n.Add(1)%3 != 0 })
		}
		for name, fault := range map[string]mishap{
			"429":     twoInThree(shedding(1)),
			"500":     twoInThree(refusing(http.StatusInternalServerError, "broken")),
			"refused": twoInThree(unreachable),
			"expired": func(*http.Request) (*http.Response, error) {
				s.churn(1)
				s.server.Compact()
				return nil, nil
			},
		} {
			r := s.replica(controller.Options{})
			maps := r.maps()
			r.suffer(fault.at("continue="))
			r.start()
			list, err := maps.List(s.Context(), controller.Query{})
			noError(s, err)
			equal(s, name+": objects", len(list), s.countMaps())
			equal(s, name+": first pages", r.requests.count("limit=")-r.requests.count("continue="), 1)
			noError(s, r.stop())
		}
	})
}
