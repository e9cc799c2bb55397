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

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestWritesSlowDownWhileTheServerFailsThemAndStillServesReads(t *testing.T) {
	for message, slows := range map[string]bool{
		"etcdserver: mvcc: database space exceeded":                       true,
		`failed calling webhook "w"`:                                      false,
		"etcdserver: request is too large":                                false,
		"failed to create typed patch object: .data: expected map, got 1": false,
	} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{})
			r.applyChild()
			r.start()
			var writes atomic.Int64
			r.suffer(refusing(http.StatusInternalServerError, message).counting(&writes).at("/configmaps").where(isWrite))
			s.createMany(10)
			elapse(10 * time.Second)
			equal(s, fmt.Sprintf("%q slows the writes, to %d", message, writes.Load()), writes.Load() < 50, slows)
			r.mend()
			elapse(11 * time.Second)
			equal(s, "children", s.countMaps(), 10)
		})
	}
}

func TestAnObjectThatStopsFailingDoesNotResetTheBackoffOfAllThatGoOn(t *testing.T) {
	const others = 30
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.applyChild()
		r.start()
		var writes atomic.Int64
		webhook := refusing(http.StatusInternalServerError, "failed calling webhook").counting(&writes).where(isWrite)
		r.suffer(webhook)
		s.createMany(others)
		s.create("mended")
		elapse(100 * time.Second)
		writes.Store(0)
		r.suffer(webhook.at("/configmaps/w"))
		s.resize("mended", 2)
		elapse(10 * time.Second)
		equal(s, "children", s.countMaps(), 1)
		atMost(s, "writes of the others", writes.Load(), 2*others)
	})
}

func TestOneFailedProbeIsNoOutage(t *testing.T) {
	const objects = 30
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.applyChild()
		r.start()
		var writes, probes atomic.Int64
		webhook := refusing(http.StatusInternalServerError, "failed calling webhook").counting(&writes).where(isWrite)
		r.suffer(webhook)
		s.createMany(objects)
		elapse(100 * time.Second)
		writes.Store(0)
		r.suffer(func(req *http.Request) (*http.Response, error) {
			if !isWrite(req) && strings.Contains(req.URL.Path, "/widgets/") && probes.Add(1) == 1 {
				return shedding(1)(req)
			}
			return webhook(req)
		})
		elapse(15 * time.Second)
		equal(s, "a probe followed the failed one", probes.Load() > 1, true)
		atMost(s, "writes", writes.Load(), 2*objects)
	})
}

// send sends a request as a client that the user has made from the Manager's configuration does.
func (r *replica) send(ctx context.Context, method, path string) error {
	config := r.RESTConfig()
	client, err := rest.HTTPClientFor(config)
	noError(r.site, err)
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(config.Host, "/")+path, http.NoBody)
	noError(r.site, err)
	resp, err := client.Do(req)
	if err == nil {
		resp.Body.Close()
	}
	return err
}

func TestWhatOneTenantCanMakeTheServerAnswerSlowsNothing(t *testing.T) {
	for request, fault := range map[string]mishap{
		"GET /api/v1/namespaces/n/services/app:80/proxy/stats": shedding(1),
		"GET /api/v1/namespaces/n/pods/p/proxy":                refusing(http.StatusServiceUnavailable, "no route to the Pod"),
		"GET /api/v1/namespaces/n/pods/p/log":                  refusing(http.StatusInternalServerError, "the kubelet is down"),
		"POST /api/v1/namespaces/n/events":                     refusing(http.StatusTooManyRequests, "Too many requests: limit reached on type Namespace for key n"),
	} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{})
			r.start()
			r.suffer(fault)
			method, path, _ := strings.Cut(request, " ")
			start := time.Now()
			for range 20 {
				noError(s, r.send(s.Context(), method, path))
			}
			equal(s, "wait for "+request, time.Since(start), 0)
		})
	}
}

// crowd keeps n requests waiting or under way, each for at most the given time, until stop is called.
func (r *replica) crowd(n int, timeout time.Duration) (stop func()) {
	all, stop := context.WithCancel(r.site.Context())
	for range n {
		go func() {
			for all.Err() == nil {
				ctx, cancel := context.WithTimeout(all, timeout)
				_ = r.send(ctx, http.MethodGet, "/api/v1/secrets")
				cancel()
			}
		}()
	}
	return stop
}

func TestARequestIsNotSentWhenTheThrottleHasUsedUpItsTime(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.start()
		var sent, answered atomic.Int64
		r.suffer(shedding(1).counting(&answered).after(time.Second).counting(&sent))
		stop := r.crowd(60, 10*time.Second)
		elapse(time.Minute)
		atMost(s, "requests that were given up on their way", sent.Load()-answered.Load(), 5) // A second's worth is under way.
		stop()
	})
}

func TestDiscoveryWaitsItsTurnBehindAnyNumberOfThrottledRequests(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.start()
		r.suffer(shedding(1).at("/secrets").after(time.Millisecond))
		defer r.crowd(120, time.Hour)()
		elapse(5 * time.Second)
		_, err := controller.WatchResource(s.Context(), r.Manager, widget.GroupVersion.WithResource("widgets"))
		noError(s, err)
	})
}

func TestAMissingCRDIsRecognisedIfEachRequestIsQueuedFor15Seconds(t *testing.T) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		r := s.replica(controller.Options{})
		r.suffer(mishap(passing).after(15 * time.Second))
		_, err := controller.WatchResource(s.Context(), r.Manager, widget.GroupVersion.WithResource("widgets"))
		wantError(s, err, "install its CRD")
	})
}

func TestARetryAfterThatEndsAWatchIsWaitedFor(t *testing.T) {
	for code, reason := range map[int]string{http.StatusTooManyRequests: "TooManyRequests", http.StatusServiceUnavailable: "ServiceUnavailable"} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{})
			r.control("size", Config{}, copySize)
			r.start()
			event := fmt.Sprintf(`{"type":"ERROR","object":{"kind":"Status","status":"Failure","code":%d,"reason":%q,"details":{"retryAfterSeconds":30}}}`, code, reason)
			var watches atomic.Int64
			r.suffer(mishap(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(event))}, nil
			}).counting(&watches).at("watch=true"))
			s.server.CloseWatches()
			elapse(29 * time.Second)
			equal(s, reason+": watches", watches.Load(), 1)
			r.mend()
			s.create("a")
			elapse(6 * time.Second)
			equal(s, reason+": size", s.get("a").Status.Size, 1)
		})
	}
}

func TestAListSurvivesABearerTokenThatExpiresBetweenItsPages(t *testing.T) {
	onEmptyServer(t, apiserver.Options{NoStreamingLists: true}, func(s *site) {
		s.churn(501)
		r := s.replica(controller.Options{})
		r.maps()
		var tries atomic.Int64
		r.suffer(refusing(http.StatusUnauthorized, "Unauthorized").where(func(*http.Request) bool { return tries.Add(1) == 1 }).at("continue="))
		r.start()
		equal(s, "first pages", r.requests.count("limit=")-r.requests.count("continue="), 1)
	})
}
