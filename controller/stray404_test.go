package controller_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
)

// noRoute is a proxy that answers 404 for the paths that begin with a prefix, while one is set.
type noRoute struct {
	next              http.RoundTripper
	prefix            *atomic.Pointer[string]
	contentType, body string
}

func (p noRoute) RoundTrip(req *http.Request) (*http.Response, error) {
	if prefix := p.prefix.Load(); prefix == nil || !strings.HasPrefix(req.URL.Path, *prefix) {
		return p.next.RoundTrip(req)
	}
	return &http.Response{StatusCode: http.StatusNotFound, Header: http.Header{"Content-Type": {p.contentType}}, Body: io.NopCloser(strings.NewReader(p.body)), Request: req}, nil
}

// ownManager runs a Manager with no controller until stop is called.
func (r *rig) ownManager(wrap func(http.RoundTripper) http.RoundTripper, options controller.Options, declare func(*controller.Manager)) (m *controller.Manager, stop func()) {
	config := r.Config()
	config.Wrap(wrap)
	m, err := controller.NewManager(config, options)
	noError(r.t, err)
	declare(m)
	ctx, cancel := context.WithCancel(r.Context())
	done := make(chan error)
	go func() { done <- m.Run(ctx) }()
	noError(r.t, m.WaitForSync(ctx))
	return m, func() { cancel(); <-done }
}

func TestOnlyAStatusThatNamesTheObjectMeansNotFound(t *testing.T) {
	const status = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"NotFound","code":404,"details":`
	onBoth(t, func(t testing.TB, r *rig) {
		a := r.create("a")
		for _, proxy := range []noRoute{
			{contentType: "text/plain", body: "404 page not found"},
			{contentType: "text/html", body: "<h1>Not found</h1>"},
			{contentType: "application/json", body: `{"message":"no route"}`},
			{contentType: "application/json", body: status + `{}}`},
			{contentType: "application/json", body: status + `{"kind":"clusters","name":"east"}}`},
		} {
			proxy.prefix = new(atomic.Pointer[string])
			var widgets *controller.Kind[*Widget]
			m, stop := r.ownManager(func(next http.RoundTripper) http.RoundTripper { proxy.next = next; return proxy }, controller.Options{}, func(m *controller.Manager) {
				widgets = controller.Watch(m, widget.AddToScheme, controller.WatchOptions[*Widget]{Optional: true})
			})
			defer stop()
			ctx, grow := r.Context(), func(w *Widget) error { w.Spec.Size++; return nil }
			for _, prefix := range []string{"/", "/apis/test.example.com", "/apis/test.example.com/v1/"} {
				for verb, request := range map[string]func() (any, error){
					"get":    func() (any, error) { return widgets.Live().Get(ctx, a.Namespace, "a") },
					"list":   func() (any, error) { return widgets.Live().List(ctx, controller.Query{}) },
					"create": func() (any, error) { return widgets.Create(ctx, a) },
					"update": func() (any, error) { return widgets.Update(ctx, a, grow) },
					"status": func() (any, error) {
						return widgets.UpdateStatus(ctx, a, func(w *Widget) error { w.Status.Size++; return nil })
					},
					"patch":  func() (any, error) { return widgets.Patch(ctx, a, types.MergePatchType, []byte("{}")) },
					"delete": func() (any, error) { return nil, widgets.Delete(ctx, a) },
					"discovery": func() (any, error) {
						return controller.WatchResource(ctx, m, widget.GroupVersion.WithResource("gizmos"))
					},
				} {
					if verb == "discovery" && prefix == "/apis/test.example.com/v1/" {
						continue
					}
					proxy.prefix.Store(nil)
					if _, err := widgets.Get(ctx, a.Namespace, "a"); err != nil {
						t.Fatalf("after a 404 with %s: %v", proxy.body, err)
					}
					proxy.prefix.Store(&prefix)
					if _, err := request(); err == nil || apierrors.IsNotFound(err) || errors.Is(err, controller.ErrUnavailable) {
						t.Errorf("%s, with %s for %s: error = %v", verb, proxy.body, prefix, err)
					}
				}
			}
			proxy.prefix.Store(nil)
		}
	})
}

func TestWhatIsMissingIsStillNotFound(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		_, err := r.widgets.Live().Get(r.Context(), r.Namespace(), "none")
		equal(t, "an object is not found", apierrors.IsNotFound(err), true)
		_, err = r.maps.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "none", Name: "a"}})
		equal(t, "a namespace is not found", apierrors.IsNotFound(err), true)
		for _, resource := range []schema.GroupVersionResource{
			{Group: "none.example.com", Version: "v1", Resource: "things"},
			{Group: widget.GroupVersion.Group, Version: "v9", Resource: "widgets"},
			{Group: "apps", Version: "v1beta1", Resource: "deployments"},
			{Version: "v9", Resource: "pods"},
			widget.GroupVersion.WithResource("things"),
		} {
			if _, err := controller.WatchResource(r.Context(), r.manager, resource); !errors.Is(err, controller.ErrUnavailable) {
				t.Errorf("%v: error = %v, want ErrUnavailable", resource, err)
			}
		}
	})
}
