package apiserver_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/jsonpath"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const widgetCRD = "testdata/widgets.yaml"

// plane runs the controllers that the in-memory server has built in.
var plane = controlplane.Shared{Options: controlplane.Options{
	CRDs: []string{widgetCRD}, Controllers: []string{"garbagecollector", "namespace", "disruption", "pvc-protection"},
}}

type stopping struct{ *testing.M }

func (m stopping) Run() int {
	defer plane.Stop()
	return m.M.Run()
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(stopping{m}) }

// onBoth holds the two servers to the same assertions.
func onBoth(t *testing.T, test func(t *testing.T, c *cluster)) {
	t.Run("memory", func(t *testing.T) {
		_, c := inMemory(t, apiserver.Options{})
		test(t, c)
	})
	t.Run("real", func(t *testing.T) { test(t, onReal(t)) })
}

func inMemory(t testing.TB, options apiserver.Options) (*apiserver.Server, *cluster) {
	t.Helper()
	server := apiserver.New(options)
	t.Cleanup(server.Close)
	check(t, server.InstallCRDs(widgetCRD))
	return server, connect(t, server.Config(), "default")
}

func onReal(t *testing.T) *cluster {
	cp := plane.Get(t)
	return connect(t, cp.Config(), cp.Namespace(t))
}

// cluster sends plain HTTP, so that tests see exactly what a server answers.
// In paths and bodies, $NS stands for its namespace.
type cluster struct {
	t         testing.TB
	config    *rest.Config
	http      *http.Client
	typed     kubernetes.Interface
	namespace string
}

func connect(t testing.TB, config *rest.Config, namespace string) *cluster {
	config.UserAgent = "tester/1.0"
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	typed, err := kubernetes.NewForConfigAndClient(config, client)
	check(t, err)
	return &cluster{t: t, config: config, http: client, typed: typed, namespace: namespace}
}

const (
	namespaces   = "/api/v1/namespaces"
	core         = namespaces + "/$NS/"
	configMaps   = core + "configmaps"
	secrets      = core + "secrets"
	services     = core + "services"
	pods         = core + "pods"
	events       = core + "events"
	deployments  = "/apis/apps/v1/namespaces/$NS/deployments"
	statefulSets = "/apis/apps/v1/namespaces/$NS/statefulsets"
	jobs         = "/apis/batch/v1/namespaces/$NS/jobs"
	leases       = "/apis/coordination.k8s.io/v1/namespaces/$NS/leases"
	widgets      = "/apis/example.com/v1/namespaces/$NS/widgets"
	crds         = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"

	mergePatch     = "application/merge-patch+json"
	jsonPatch      = "application/json-patch+json"
	strategicPatch = "application/strategic-merge-patch+json"
	applyPatch     = "application/apply-patch+yaml"
)

// object returns YAML for an object. Metadata and rest are lists of fields.
func object(apiVersion, kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {%s}, %s}", apiVersion, kind, metadata, rest)
}

func widget(metadata, rest string) string    { return object("example.com/v1", "Widget", metadata, rest) }
func configMap(metadata, rest string) string { return object("v1", "ConfigMap", metadata, rest) }

const podTemplate = `template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}`

func deployment(metadata, spec string) string {
	return object("apps/v1", "Deployment", metadata, "spec: {selector: {matchLabels: {app: a}}, "+podTemplate+", "+spec+"}")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func (c *cluster) request(method, path, contentType, body string) *http.Request {
	c.t.Helper()
	data := []byte(strings.ReplaceAll(body, "$NS", c.namespace))
	if body != "" && !json.Valid(data) {
		var err error
		data, err = yaml.YAMLToJSON(data)
		check(c.t, err)
	}
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.config.Host+strings.ReplaceAll(path, "$NS", c.namespace), strings.NewReader(string(data)))
	check(c.t, err)
	req.Header.Set("Content-Type", contentType)
	return req
}

// open repeats req while the real server says that its cache is still filling.
func (c *cluster) open(req *http.Request) (resp *http.Response) {
	c.t.Helper()
	check(c.t, wait.PollUntilContextTimeout(req.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (done bool, err error) {
		if req.Body, err = req.GetBody(); err != nil {
			return false, err
		}
		if resp, err = c.http.Do(req); err != nil || resp.StatusCode != http.StatusTooManyRequests { //nolint:bodyclose // the caller does
			return true, err
		}
		return false, resp.Body.Close()
	}))
	return resp
}

func (c *cluster) send(req *http.Request) reply {
	c.t.Helper()
	resp := c.open(req)
	defer resp.Body.Close()
	r := reply{t: c.t, code: resp.StatusCode, warnings: resp.Header.Values("Warning")}
	check(c.t, json.NewDecoder(resp.Body).Decode(&r.body))
	return r
}

func (c *cluster) do(method, path, contentType, body string) reply {
	c.t.Helper()
	return c.send(c.request(method, path, contentType, body))
}

func (c *cluster) get(path string) reply { return c.do(http.MethodGet, path, "", "") }
func (c *cluster) post(path, body string) reply {
	return c.do(http.MethodPost, path, "application/json", body)
}
func (c *cluster) put(path, body string) reply {
	return c.do(http.MethodPut, path, "application/json", body)
}
func (c *cluster) patch(path, patchType, body string) reply {
	return c.do(http.MethodPatch, path, patchType, body)
}
func (c *cluster) merge(path, body string) reply { return c.patch(path, mergePatch, body) }
func (c *cluster) apply(path, manager, body string) reply {
	return c.patch(path+"?fieldManager="+manager, applyPatch, body)
}
func (c *cluster) delete(path, options string) reply {
	return c.do(http.MethodDelete, path, "application/json", options)
}

// create is a post that must succeed.
func (c *cluster) create(path, body string) reply {
	c.t.Helper()
	return c.post(path, body).is(201)
}

// await waits for one of the real server's controllers. In memory the first look succeeds.
func (c *cluster) await(path string, done func(reply) bool) (last reply) {
	c.t.Helper()
	if wait.PollUntilContextTimeout(c.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = c.get(path)
		return done(last), nil
	}) != nil {
		c.t.Fatalf("%s stays at %s", path, last)
	}
	return last
}

func gone(r reply) bool { return r.code == http.StatusNotFound }

func showing(path, want string) func(reply) bool {
	return func(r reply) bool { return r.at(path) == want }
}

// reply is a response or a watch event.
type reply struct {
	t        testing.TB
	code     int
	body     map[string]any
	warnings []string
}

func (r reply) String() string {
	data, _ := json.Marshal(r.body)
	return string(data)
}

// at returns the values at a JSONPath, as kubectl would print them.
func (r reply) at(path string) string {
	r.t.Helper()
	parsed := jsonpath.New("").AllowMissingKeys(true)
	check(r.t, parsed.Parse("{"+path+"}"))
	var out strings.Builder
	check(r.t, parsed.Execute(&out, r.body))
	return out.String()
}

func (r reply) version() string { return r.at(".metadata.resourceVersion") }
func (r reply) uid() string     { return r.at(".metadata.uid") }

// owner returns a field for metadata that makes r the owner.
func (r reply) owner() string { return "ownerReferences: [" + r.reference() + "]" }

func (r reply) reference() string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, name: %s, uid: %q, blockOwnerDeletion: true}", r.at(".apiVersion"), r.at(".kind"), r.at(".metadata.name"), r.uid())
}

func (r reply) is(code int) reply {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("code = %d, want %d: %s", r.code, code, r)
	}
	return r
}

func (r reply) has(path, want string) reply {
	r.t.Helper()
	if got := r.at(path); got != want {
		r.t.Errorf("%s = %s, want %s\nin %s", path, got, want, r)
	}
	return r
}

func (r reply) fails(code int, reason metav1.StatusReason, message string) {
	r.t.Helper()
	if !strings.Contains(r.is(code).has(".reason", string(reason)).at(".message"), message) {
		r.t.Errorf("message = %s, want %q in it", r.at(".message"), message)
	}
}

// invalid checks that r blames a field.
func (r reply) invalid(field string) {
	r.t.Helper()
	if !slices.Contains(strings.Fields(r.is(422).at(".details.causes[*].field")), field) {
		r.t.Errorf("%s is not blamed in %s", field, r)
	}
}

// watch is an open watch.
type watch struct {
	t       testing.TB
	decoder *json.Decoder
}

func (c *cluster) watch(path, query string) watch {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), 5*time.Minute)
	c.t.Cleanup(cancel)
	resp := c.open(c.request(http.MethodGet, path+"?watch=true&"+query, "", "").WithContext(ctx))
	c.t.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		c.t.Fatalf("watch: %s", resp.Status)
	}
	return watch{c.t, json.NewDecoder(resp.Body)}
}

// any returns the type and the object of the next event.
func (w watch) any() (string, reply) {
	w.t.Helper()
	var event struct {
		Type   string
		Object map[string]any
	}
	check(w.t, w.decoder.Decode(&event))
	return event.Type, reply{t: w.t, body: event.Object}
}

// next returns the object of the next event, which must be of a type and a name.
func (w watch) next(eventType, name string) reply {
	w.t.Helper()
	got, r := w.any()
	if got != eventType || r.at(".metadata.name") != name {
		w.t.Fatalf("got %s %s, want %s %s", got, r, eventType, name)
	}
	return r
}

func (w watch) ends() {
	w.t.Helper()
	var event any
	if err := w.decoder.Decode(&event); err != io.EOF {
		w.t.Fatalf("got %v, %v, want the end of the watch", event, err)
	}
}
