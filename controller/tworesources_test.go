package controller_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-logr/logr/testr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// threeResources serves kind Widget as "checks", which only take a create, and as
// "drafts" and "widgets", which hold different objects.
type threeResources struct{ drafts, widgets *apiserver.Server }

func (s threeResources) RoundTrip(req *http.Request) (*http.Response, error) {
	const verbs = `"namespaced":true,"kind":"Widget","verbs":["create","get","list","patch","watch"]`
	switch {
	case req.URL.Path == "/apis/"+widget.GroupVersion.String():
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Request: req, Body: io.NopCloser(strings.NewReader(
			`{"resources":[{"name":"checks","namespaced":true,"kind":"Widget","verbs":["create"]},{"name":"drafts",` + verbs + `},{"name":"widgets",` + verbs + `}]}`))}, nil
	case strings.Contains(req.URL.Path, "/drafts"):
		req = req.Clone(req.Context())
		req.URL.Path = strings.Replace(req.URL.Path, "/drafts", "/widgets", 1)
		return s.drafts.RoundTrip(req)
	}
	return s.widgets.RoundTrip(req)
}

// runDeclared runs a Manager until the test ends, and returns once what declare has declared is synced.
func runDeclared(t *testing.T, config *rest.Config, declare func(*controller.Manager)) {
	t.Helper()
	m, err := controller.NewManager(config, controller.Options{Logger: testr.New(t)})
	noError(t, err)
	declare(m)
	ctx, stop := context.WithCancel(context.WithoutCancel(t.Context()))
	done := make(chan error, 1)
	go func() { done <- m.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		noError(t, <-done)
	})
	noError(t, m.WaitForSync(ctx))
}

func TestAKindStandsForTheResourceThatStoresItAndWatchResourceForTheOneItNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gvk := widget.GroupVersion.WithKind("Widget")
		servers := threeResources{apiserver.New(apiserver.Options{}), apiserver.New(apiserver.Options{})}
		for _, server := range []*apiserver.Server{servers.drafts, servers.widgets} {
			t.Cleanup(server.Close)
			noError(t, server.Register(apiserver.Resource{Kind: gvk}))
		}
		config := servers.widgets.Config()
		config.Transport = servers
		var typed *controller.Kind[*Widget]
		kinds := map[string]*controller.Kind[*unstructured.Unstructured]{}
		runDeclared(t, config, func(m *controller.Manager) {
			typed, kinds["by kind"] = controller.Watch[*Widget](m, widget.AddToScheme), controller.WatchKind(m, gvk)
			for _, resource := range []string{"drafts", "widgets"} {
				var err error
				kinds[resource], err = controller.WatchResource(t.Context(), m, widget.GroupVersion.WithResource(resource))
				noError(t, err)
			}
		})
		for _, resource := range []string{"drafts", "widgets"} {
			_, err := kinds[resource].Create(t.Context(), &unstructured.Unstructured{Object: map[string]any{"metadata": map[string]any{"namespace": "default", "name": "in-" + resource}}})
			noError(t, err)
			_, err = typed.Get(t.Context(), "default", "in-"+resource)
			equal(t, resource+" is missing from the typed kind", apierrors.IsNotFound(err), resource == "drafts")
			for name, kind := range kinds {
				_, err = kind.Get(t.Context(), "default", "in-"+resource)
				equal(t, resource+" is missing from "+name, apierrors.IsNotFound(err), (resource == "drafts") != (name == "drafts"))
			}
		}
	})
}
