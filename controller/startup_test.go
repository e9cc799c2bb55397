package controller_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func unreachable(*http.Request) (*http.Response, error) { return nil, syscall.ECONNREFUSED }

func silence(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func refusing(code int, message string) mishap {
	return func(*http.Request) (*http.Response, error) {
		body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","code":%d,"reason":%q,"message":%q}`,
			code, strings.ReplaceAll(http.StatusText(code), " ", ""), message)
		return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

// at limits m to the requests whose URL has the given text.
func (m mishap) at(text string) mishap {
	return func(req *http.Request) (*http.Response, error) {
		if !strings.Contains(req.URL.RequestURI(), text) {
			return nil, nil
		}
		return m(req)
	}
}

func forbidding(verb string) mishap {
	return refusing(http.StatusForbidden, `User "u" cannot `+verb+` resource "widgets" in API group "test.example.com" at the cluster scope`)
}

func TestPromise16WhatBlocksTheStartIsLoggedOnceWithItsRemedyAndEndsRun(t *testing.T) {
	const widgets = "widgets.test.example.com"
	for name, c := range map[string]struct {
		fault mishap
		want  []string
	}{
		"no CRD":                 {nil, []string{"cannot list " + widgets, "install the CRD"}},
		"no right to list":       {forbidding("list").at("/widgets"), []string{"cannot list " + widgets, "resources: [widgets], verbs: [list]"}},
		"no right to watch":      {forbidding("watch").at("watch=true"), []string{"cannot watch " + widgets, "resources: [widgets], verbs: [watch]"}},
		"bad credentials":        {refusing(http.StatusUnauthorized, "Unauthorized"), []string{"cannot list " + widgets, "check the credentials"}},
		"unreachable":            {unreachable, []string{"cannot list " + widgets, "apiserver.invalid is running and reachable"}},
		"silent":                 {silence, []string{"cannot list " + widgets, "apiserver.invalid is running and reachable"}},
		"silent after discovery": {mishap(silence).at("/widgets"), []string{"cannot ", widgets}},
	} {
		blocked := func(t *testing.T, then func(*site, *replica)) {
			onEmptyServer(t, apiserver.Options{}, func(s *site) {
				r := s.replica(controller.Options{StartupTimeout: 45 * time.Second})
				if c.fault != nil {
					noError(s, s.server.InstallCRDs(crds))
					r.suffer(c.fault)
				}
				r.control("widget", Config{}, copySize)
				r.launch()
				elapse(15 * time.Second)
				then(s, r)
			})
		}
		t.Run(name+"/gives up", func(t *testing.T) {
			blocked(t, func(s *site, r *replica) {
				equal(s, "lines with the remedy", r.logs.count(c.want...), 1)
				elapse(29 * time.Second)
				equal(s, "running before the timeout", r.running(), true)
				equal(s, "errors logged", r.logs.count(`"error"=`), 1)
				elapse(time.Second)
				equal(s, "running after the timeout", r.running(), false)
				wantError(s, r.wait(), append(c.want, "45s")...)
				wantError(s, r.WaitForSync(s.Context()), c.want...)
			})
		})
		t.Run(name+"/stops", func(t *testing.T) {
			blocked(t, func(s *site, r *replica) {
				start := time.Now()
				noError(s, r.stop())
				equal(s, "time to stop", time.Since(start), 0)
				wantError(s, r.WaitForSync(s.Context()), "stopped")
			})
		})
		t.Run(name+"/recovers", func(t *testing.T) {
			blocked(t, func(s *site, r *replica) {
				r.mend()
				noError(s, s.server.InstallCRDs(crds))
				s.create("a")
				s.awaitSize("a", 1)
			})
		})
	}
}

func TestPromise16RealRBACRefusalsNameTheRuleToAdd(t *testing.T) {
	rule := func(resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{"test.example.com"}, Resources: []string{resource}, Verbs: verbs}
	}
	for name, c := range map[string]struct {
		granted rbacv1.PolicyRule
		want    []string
	}{
		"list":  {rule("widgets", "get"), []string{"cannot list widgets.test.example.com", `{apiGroups: ["test.example.com"], resources: [widgets], verbs: [list]}`}},
		"watch": {rule("widgets", "get", "list"), []string{"cannot watch widgets.test.example.com", "resources: [widgets], verbs: [watch]"}},
		"patch": {rule("widgets", "get", "list", "watch"), []string{`"controller"="widget"`, `"name"="a"`, "cannot patch", "resources: [widgets/status], verbs: [patch]"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := realSite(t, &plane)
			s.create("a")
			config, err := s.plane.User(t.Context(), s.namespace, c.granted)
			noError(t, err)
			r := s.replicaOn(config, controller.Options{})
			r.control("widget", Config{}, copySize)
			r.launch()
			s.await("the remedy", func() bool { return r.logs.count(c.want...) > 0 })
			_, err = s.plane.User(t.Context(), s.namespace, rule("widgets", "get", "list", "watch"), rule("widgets/status", "patch"))
			noError(t, err)
			s.awaitSize("a", 1)
		})
	}
}

func TestPromise9NoReadStartsAnInformerOrHangsOnAMissingCRD(t *testing.T) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		r := s.replica(controller.Options{})
		_, err := r.maps().List(s.Context(), controller.Query{})
		wantError(s, err, "has not started")
		equal(s, "requests before Run", r.requests.String(), "")

		r.start()
		late, start := r.widgets(), time.Now()
		_, err = late.Get(s.Context(), "default", "a")
		wantError(s, err, "install the CRD")
		equal(s, "time to fail", time.Since(start), 0)

		noError(s, s.server.InstallCRDs(crds))
		s.create("a")
		elapse(time.Second)
		_, err = late.Get(s.Context(), "default", "a")
		noError(s, err)
	})
}

func TestPromise10TheFirstListIsNeverTakenFromAStaleServer(t *testing.T) {
	for name, noStreaming := range map[string]bool{"streaming": false, "list": true} {
		t.Run(name, func(t *testing.T) {
			onEmptyServer(t, apiserver.Options{NoStreamingLists: noStreaming}, func(s *site) {
				noError(s, s.server.InstallCRDs(crds))
				s.create("a")
				r := s.replica(controller.Options{})
				var lists notebook
				r.suffer(func(req *http.Request) (*http.Response, error) {
					if q := req.URL.Query(); strings.HasSuffix(req.URL.Path, "/widgets") && (!q.Has("watch") || q.Has("sendInitialEvents")) {
						// Only with no version does the server answer as of now.
						lists.add(fmt.Sprintf("watch=%t version=%q", q.Has("watch"), q.Get("resourceVersion")))
					}
					return nil, nil
				})
				r.control("widget", Config{}, copySize)
				r.start()
				s.awaitSize("a", 1)
				equal(s, "plain lists", lists.count("watch=false") > 0, noStreaming)
				equal(s, "consistent lists among "+lists.String(), lists.count(`version=""`), max(lists.count(), 1))
			})
		})
	}
}

func TestWorkResumesWithinSecondsOfAnOutagesEnd(t *testing.T) {
	for name, fault := range map[string]mishap{
		"refused": unreachable,
		"500":     refusing(http.StatusInternalServerError, "etcd is down"),
		"503":     refusing(http.StatusServiceUnavailable, "starting"),
		"429":     refusing(http.StatusTooManyRequests, "busy"),
	} {
		for _, outage := range []time.Duration{time.Minute, 20 * time.Minute} {
			t.Run(fmt.Sprint(name, " for ", outage), func(t *testing.T) {
				onMemorySite(t, func(s *site) {
					r := s.replica(controller.Options{})
					r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
						time.Sleep(time.Second)
						return copySize(ctx, w)
					})
					r.start()
					elapse(5 * time.Second)
					s.create("failing")
					elapse(0)
					r.suffer(fault)
					s.server.CloseWatches()
					s.create("unseen")
					elapse(outage)
					equal(s, "size during the outage", s.get("failing").Status.Size, 0)
					r.mend()
					elapse(5 * time.Second)
					equal(s, "size of the failing one", s.get("failing").Status.Size, 1)
					equal(s, "size of the unseen one", s.get("unseen").Status.Size, 1)
				})
			})
		}
	}
}

func TestWorkResumesAfterTheRealServerHasCrashed(t *testing.T) {
	own := controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}}}
	t.Cleanup(own.Stop)
	s := realSite(t, &own)
	r := s.replica(controller.Options{})
	began, crashed := make(chan struct{}, 1), make(chan struct{})
	config := Config{}
	config.Backoff.Base, config.Backoff.Max = time.Hour, time.Hour // Only the server's return can bring the retry.
	r.control("widget", config, func(ctx context.Context, w *Widget) error {
		select {
		case began <- struct{}{}:
		default:
		}
		select {
		case <-crashed:
		case <-ctx.Done():
		}
		return copySize(ctx, w)
	})
	r.start()
	s.create("failing")
	<-began
	noError(t, s.plane.StopAPIServer())
	close(crashed)
	s.await("the failures", func() bool {
		return r.logs.count("The pass failed", "running and reachable") > 0 && r.logs.count("Cannot keep the cache") > 0
	})
	noError(t, s.plane.StartAPIServer(t.Context()))
	s.create("new")
	s.awaitSize("new", 1)
	s.awaitSize("failing", 1)
}

func TestRequestsAreRateLimitedOnlyOnRequest(t *testing.T) {
	for qps, want := range map[float32]time.Duration{0: 0, 10: 10 * time.Second} {
		onMemorySite(t, func(s *site) {
			s.config.QPS, s.config.Burst = qps, 1
			r := s.replica(controller.Options{})
			widgets, maps := r.widgets().Live(), r.maps().Live()
			r.start()
			start := time.Now()
			for range 50 {
				_, err := widgets.List(s.Context(), controller.Query{})
				noError(s, err)
				_, err = maps.List(s.Context(), controller.Query{})
				noError(s, err)
			}
			equal(s, fmt.Sprint("time for 100 requests at QPS ", qps), time.Since(start).Round(time.Second), want)
		})
	}
}

func TestConfigTimeoutDoesNotCutWatches(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.config.Timeout = time.Second
		r := s.replica(controller.Options{})
		r.widgets()
		r.start()
		elapse(time.Minute)
		equal(s, "watches", r.requests.count("watch=true"), 1)
	})
}

func TestStatusFollowsASubresourceThatIsAddedOrRemovedWhileRunning(t *testing.T) {
	const (
		remove = `[{"op":"remove","path":"/spec/versions/0/subresources"}]`
		add    = `[{"op":"add","path":"/spec/versions/0/subresources","value":{"status":{}}}]`
	)
	body := func(s *site) {
		r := s.replica(controller.Options{})
		config := withConditions()
		// A report calls for no further pass, so the first save has to be right.
		config.Report = func(w *Widget, _ error) { w.Status.Size = w.Spec.Size }
		r.control("widget", config, nothing)
		r.start()
		s.create("moved")
		s.awaitSize("moved", 1)
		definitions := s.dynamic.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
		for i, change := range []string{remove, add} {
			_, err := definitions.Patch(s.Context(), "widgets.test.example.com", types.JSONPatchType, []byte(change), metav1.PatchOptions{})
			noError(s, err)
			s.await("the CRD's change", func() bool {
				_, err := s.widgets().Get(s.Context(), "moved", metav1.GetOptions{}, "status")
				served, _ := s.core.RESTClient().Get().AbsPath("/apis", widget.GroupVersion.String()).DoRaw(s.Context())
				return (err == nil) == (change == add) && strings.Contains(string(served), "widgets/status") == (change == add)
			})
			s.resize("moved", 2+i)
			s.awaitSize("moved", 2+i)
			s.await("observedGeneration to match after "+change, func() bool {
				w := s.get("moved")
				return w.Status.ObservedGeneration == w.Generation && ready(w).ObservedGeneration == w.Generation
			})
		}
	}
	t.Run("memory", func(t *testing.T) { onMemorySite(t, body) })
	t.Run("real", func(t *testing.T) {
		own := controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}}}
		t.Cleanup(own.Stop)
		body(realSite(t, &own))
	})
}
