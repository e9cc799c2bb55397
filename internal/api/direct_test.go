package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/metrics"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// answer is a server that always gives the same response, and records requests and warnings.
type answer struct {
	code                       int
	contentType, body, warning string
	seen                       []string
}

func (a *answer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet { // Discovery, after a 404.
		return nil, io.EOF
	}
	body, err := io.ReadAll(req.Body)
	_, limited := req.Context().Deadline()
	a.seen = append(a.seen, fmt.Sprint(req.Method, req.URL.Host, req.URL.EscapedPath(), req.URL.Query(), req.Header, string(body), limited))
	header := http.Header{"Content-Type": {a.contentType}, "Retry-After": {"3"}}
	if a.warning != "" {
		header.Set("Warning", a.warning)
	}
	return &http.Response{StatusCode: a.code, Header: header, Body: io.NopCloser(strings.NewReader(a.body)), Request: req}, err
}

func (a *answer) HandleWarningHeader(_ int, _, text string) {
	a.seen = append(a.seen, "warning: "+text)
}

func configMaps(t *testing.T, config *rest.Config) *Resource {
	t.Helper()
	client, err := NewClient(config, logr.Discard(), Guard{Before: func(context.Context, bool) error { return nil }, After: func(*http.Request, int, time.Duration) {}})
	if err != nil {
		t.Fatal(err)
	}
	r, err := client.Resource(reflect.TypeFor[*corev1.ConfigMap](), corev1.AddToScheme)
	if err != nil {
		t.Fatal(err)
	}
	r.info.Store(&Info{Resource: schema.GroupResource{Resource: "configmaps"}, Namespaced: true})
	return r
}

func TestAPatchIsSentAndUnderstoodAsClientGoWould(t *testing.T) {
	const json, stored = "application/json", `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"k":"v"}}`
	answers := map[string]answer{
		"stored":             {code: 200, contentType: json, body: stored},
		"with a charset":     {code: 201, contentType: json + "; charset=utf-8", body: stored},
		"with a warning":     {code: 200, contentType: json, body: stored, warning: `299 - "deprecated"`},
		"a conflict":         {code: 409, contentType: json, body: `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Conflict","code":409}`},
		"throttled":          {code: 429, contentType: "text/plain", body: "too many requests"},
		"a proxy's page":     {code: 502, contentType: "text/html", body: "<h1>Bad gateway</h1>"},
		"a path not served":  {code: 404, contentType: "text/plain", body: "404 page not found"},
		"a login page":       {code: 200, contentType: "text/html", body: "<form>"},
		"cut short":          {code: 200, contentType: json, body: stored[:40]},
		"a failure with 200": {code: 200, contentType: json, body: `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Invalid","code":422}`},
	}
	for name, a := range answers {
		for _, config := range []rest.Config{{Host: "http://server"}, {Host: "https://proxy/k8s/clusters/one/", Timeout: time.Minute, BearerToken: "t"}} {
			config.Transport, config.WarningHandler, a.seen = &a, &a, nil
			r := configMaps(t, &config)
			key, manager, body := object.Key{Namespace: "n", Name: "system:a b?c#d"}, "m/n&force=false", []byte("{}")
			tell := func(obj object.Object, err error) string {
				if obj != nil {
					obj.GetObjectKind().SetGroupVersionKind(r.GVK)
				}
				text := fmt.Sprintf("%v; %v; unavailable: %v; %q", obj, err, IsServerDown(err), a.seen)
				a.seen = nil
				return text
			}
			got := tell(r.Patch(t.Context(), key, "status", types.ApplyPatchType, body, manager))
			want := tell(r.decode(t.Context(), r.named(http.MethodPatch, key).SubResource("status").SetHeader("Content-Type", string(types.ApplyPatchType)).
				Param("fieldManager", manager).Param("force", "true").Body(body).Do(t.Context()), "patch the status of", key))
			if got != want {
				t.Errorf("%s, from %s:\n got %s\nwant %s", name, config.Host, got, want)
			}
		}
	}
}

// meter notes what client-go's hooks for metrics are told.
type meter struct {
	name  string
	notes *[]string
}

func (m meter) Observe(_ context.Context, verb, host string, size float64) {
	*m.notes = append(*m.notes, fmt.Sprintln(m.name, verb, host, size))
}

func (m meter) Increment(_ context.Context, code, verb, host string) {
	*m.notes = append(*m.notes, fmt.Sprintln(m.name, verb, host, code))
}

type stopwatch meter

func (s stopwatch) Observe(_ context.Context, verb string, u url.URL, took time.Duration) {
	*s.notes = append(*s.notes, fmt.Sprintln(s.name, verb, u.Host, took, "names the object:", strings.Contains(u.String(), "unique")))
}

func replace[T any](t *testing.T, hook *T, with T) {
	was := *hook
	*hook = with
	t.Cleanup(func() { *hook = was })
}

type slowly struct{ http.RoundTripper }

func (s slowly) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(time.Second)
	return s.RoundTripper.RoundTrip(req)
}

// A host program may have registered those hooks.
func TestAPatchIsMeasuredAsClientGoWould(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notes []string
		replace[metrics.LatencyMetric](t, &metrics.RequestLatency, stopwatch{"latency", &notes})
		replace[metrics.LatencyMetric](t, &metrics.RateLimiterLatency, stopwatch{"throttled", &notes})
		replace[metrics.SizeMetric](t, &metrics.RequestSize, meter{"sent", &notes})
		replace[metrics.SizeMetric](t, &metrics.ResponseSize, meter{"received", &notes})
		replace[metrics.ResultMetric](t, &metrics.RequestResult, meter{"result", &notes})
		server := &answer{code: 200, contentType: "application/json", body: `{"metadata":{"name":"unique"}}`}
		r := configMaps(t, &rest.Config{Host: "http://server", QPS: 100, Transport: slowly{server}})
		key, body := object.Key{Namespace: "unique", Name: "unique"}, []byte("{}")
		measured := func(_ object.Object, err error) string {
			slices.Sort(notes)
			text := fmt.Sprint(notes, err)
			notes = nil
			return text
		}
		got := measured(r.Patch(t.Context(), key, "", types.MergePatchType, body, "m"))
		if want := measured(r.decode(t.Context(), r.named(http.MethodPatch, key).Body(body).Do(t.Context()), "patch", key)); got != want {
			t.Errorf("got %s\nwant %s", got, want)
		}
	})
}

// busy says to come back in three seconds, until its time is over.
type busy struct {
	until    time.Time
	requests int
}

func (b *busy) RoundTrip(req *http.Request) (*http.Response, error) {
	if b.requests++; time.Now().Before(b.until) {
		return (&answer{code: http.StatusTooManyRequests, contentType: "text/plain"}).RoundTrip(req)
	}
	return (&answer{code: http.StatusCreated, contentType: "application/json", body: "{}"}).RoundTrip(req)
}

func TestAnEventIsSentAgainWhenTheServerSays(t *testing.T) {
	for _, c := range []struct {
		busyFor time.Duration
		want    string
	}{
		{5 * time.Second, "3 requests in 6s, throttled: false"},
		{time.Minute, "4 requests in 10s, throttled: true"},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			server := &busy{until: began.Add(c.busyFor)}
			events, err := configMaps(t, &rest.Config{Host: "http://server", Transport: server}).client.Events()
			if err != nil {
				t.Fatal(err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
			defer cancel()
			err = events.Create(ctx, "n", "e", []byte("{}"))
			if got := fmt.Sprintf("%d requests in %v, throttled: %t", server.requests, time.Since(began).Truncate(time.Second), apierrors.IsTooManyRequests(err)); got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}
