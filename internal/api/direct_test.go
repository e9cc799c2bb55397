package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// answer is a server that always says the same, and notes what it is asked and warns of.
type answer struct {
	code                       int
	contentType, body, warning string
	seen                       []string
}

func (a *answer) RoundTrip(req *http.Request) (*http.Response, error) {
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
			client, err := NewClient(&config, logr.Discard(), Guard{Before: func(context.Context, bool) error { return nil }, After: func(*http.Request, int, time.Duration) {}})
			if err != nil {
				t.Fatal(err)
			}
			r, err := client.Resource(reflect.TypeFor[*corev1.ConfigMap](), corev1.AddToScheme)
			if err != nil {
				t.Fatal(err)
			}
			r.info.Store(&Info{Resource: schema.GroupResource{Resource: "configmaps"}, Namespaced: true})
			key, manager, body := object.Key{Namespace: "n", Name: "system:a b?c#d"}, "m/n&force=false", []byte("{}")
			tell := func(obj object.Object, err error) string {
				if obj != nil {
					obj.GetObjectKind().SetGroupVersionKind(r.GVK)
				}
				text := fmt.Sprintf("%v; %v; unavailable: %v; %q", obj, err, Unavailable(err), a.seen)
				a.seen = nil
				return text
			}
			got := tell(r.Patch(t.Context(), key, "status", types.ApplyPatchType, body, manager))
			want := tell(r.decode(r.named(http.MethodPatch, key).SubResource("status").SetHeader("Content-Type", string(types.ApplyPatchType)).
				Param("fieldManager", manager).Param("force", "true").Body(body).Do(t.Context()), "patch the status of", key))
			if got != want {
				t.Errorf("%s, from %s:\n got %s\nwant %s", name, config.Host, got, want)
			}
		}
	}
}
