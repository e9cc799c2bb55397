package metacontroller_test

import (
	"encoding/json"
	"fmt"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/host"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"deploy", "testdata", "hooks/application/controller.yaml", "hooks/database/controller.yaml"}}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(withPlane{m}) }

type withPlane struct{ *testing.M }

func (m withPlane) Run() int {
	defer plane.Stop()
	debug.SetGCPercent(400) // The heap is small, and the race detector makes each collection dear.
	return m.M.Run()
}

// world is a cluster with the host in it, and hooks that need no socket.
type world struct {
	testing.TB
	env     *ktest.Env
	options host.Options

	mu    sync.Mutex
	hooks map[string]func(call) any
	calls []call
}

// run runs body in memory. The host starts with the first controller, or with start.
func run(t *testing.T, body func(w *world), opts ...ktest.Option) {
	t.Helper()
	ktest.Run(t, inWorld(body), append(append(schemaless(), ktest.Retries(2)), opts...)...)
}

// schemaless serves the custom kinds without their CRDs, which cost more than most tests do.
func schemaless() []ktest.Option {
	opts := []ktest.Option{ktest.Types(addKinds)}
	for _, kind := range []string{api.CompositeKind, api.DecoratorKind, api.RevisionKind} {
		opts = append(opts, ktest.Resource(apiserver.Resource{Kind: api.GroupVersion.WithKind(kind), ClusterScoped: kind != api.RevisionKind}))
	}
	for _, kind := range []string{"Thing", "Fleet", "Part"} {
		opts = append(opts, ktest.Resource(apiserver.Resource{Kind: schema.GroupVersionKind{Group: "test.example.com", Version: "v1", Kind: kind}, ClusterScoped: kind == "Fleet"}))
	}
	return opts
}

// runWithCRDs is run for a test that depends on a schema.
func runWithCRDs(t *testing.T, body func(w *world), opts ...ktest.Option) {
	t.Helper()
	ktest.Run(t, inWorld(body), append([]ktest.Option{ktest.CRDs("deploy/crds.yaml", "testdata"), ktest.Types(addKinds), ktest.Retries(2)}, opts...)...)
}

// runReal runs body on a real API server. Such tests share the names of their
// controllers, so they cannot be parallel.
func runReal(t *testing.T, body func(w *world), opts ...ktest.Option) {
	t.Helper()
	ktest.Run(t, inWorld(body), append(opts, ktest.OnCluster(&plane), ktest.Types(addKinds))...)
}

func inWorld(body func(w *world)) func(testing.TB, *ktest.Env) {
	return func(t testing.TB, env *ktest.Env) {
		w := &world{TB: t, env: env, options: host.Defaults(), hooks: map[string]func(call) any{}}
		w.options.Hooks.Transport = w
		body(w)
	}
}

func (w *world) start() { w.Helper(); w.env.Start(w.options.Setup) }

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

// parse reads YAML, after formatting it.
func parse(format string, args ...any) (fields object) {
	data, err := yaml.YAMLToJSONStrict(fmt.Appendf(nil, strings.ReplaceAll(format, "\t", "  "), args...))
	if err == nil {
		err = utiljson.Unmarshal(data, &fields)
	}
	if err != nil {
		panic(err)
	}
	return fields
}

func (w *world) create(format string, args ...any) *unstructured.Unstructured {
	w.Helper()
	return ktest.Create(w.env, &unstructured.Unstructured{Object: parse(format, args...)})
}

const (
	things    = `parentResource: {apiVersion: test.example.com/v1, resource: things}`
	fleets    = `parentResource: {apiVersion: test.example.com/v1, resource: fleets}`
	generated = things + `, generateSelector: true`
	syncHook  = `sync: {webhook: {url: "http://hook.test/sync"}}`
	lastHook  = `finalize: {webhook: {url: "http://hook.test/finalize"}}`
	onlySync  = `hooks: {` + syncHook + `}`
	bothHooks = `hooks: {` + syncHook + `, ` + lastHook + `}`
)

func configMaps(method string) string {
	return fmt.Sprintf(`{apiVersion: v1, resource: configmaps, updateStrategy: {method: %q}}`, method)
}

func childResources(rules ...string) string {
	return "childResources: [" + strings.Join(rules, ", ") + "]"
}

// define creates a controller, whose spec has the given members.
func (w *world) define(kind, name string, spec ...string) {
	w.Helper()
	w.create(`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}`, kind, name, strings.Join(spec, ", "))
}

// composite creates the CompositeController "test", and starts the host.
func (w *world) composite(spec ...string) {
	w.Helper()
	w.define(api.CompositeKind, "test", spec...)
	w.start()
}

func (w *world) redefine(spec ...string) {
	w.Helper()
	ktest.Edit(w.env, "test", func(c composite) { c.Spec.Raw = []byte(encode(parse("{%s}", strings.Join(spec, ", ")))) })
}

func (w *world) thing(name, spec string) *unstructured.Unstructured {
	w.Helper()
	return w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: %s}, spec: {%s}}`, name, spec)
}

// set edits the spec of the Thing "a".
func (w *world) set(field string, value any) {
	w.Helper()
	ktest.Edit(w.env, "a", func(t thing) { t.Spec = merged(t.Spec, field, value) })
}

func merged(fields object, field string, value any) object {
	if fields == nil {
		fields = object{}
	}
	fields[field] = value
	return fields
}

func configMap(name string, data any) object {
	return object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": object{"name": name}, "data": data}
}

func wanting(children ...any) object { return object{"children": append([]any{}, children...)} }

// mirror is a sync hook that copies spec.data to the ConfigMap "child".
func mirror(c call) any {
	return object{"children": []any{configMap("child", c.spec("data"))}, "status": object{"seen": len(c.keys("children", "ConfigMap.v1"))}}
}

func (w *world) configMap(name string) *corev1.ConfigMap {
	w.Helper()
	return ktest.Get[*corev1.ConfigMap](w.env, name)
}

func names[T reconcile.Object](w *world) []string {
	w.Helper()
	names := []string{}
	for _, obj := range ktest.List[T](w.env) {
		names = append(names, obj.GetName())
	}
	return names
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func contains(t testing.TB, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q: %s", what, part, got)
		}
	}
}

// events returns the messages of the Events with a reason, one on each line.
func (w *world) events(reason string) string {
	w.Helper()
	var lines []string
	for _, e := range w.env.Events() {
		if e.Reason == reason {
			lines = append(lines, e.InvolvedObject.Kind+": "+e.Message)
		}
	}
	return strings.Join(lines, "\n")
}

// ready returns the condition Ready of the CompositeController "test".
func (w *world) ready() metav1.Condition {
	w.Helper()
	c, _ := conditions.Get(ktest.Get[composite](w.env, "test").Status.Conditions, conditions.Ready)
	return c
}

// requests lists the host's requests about parents and children, but for those that fill caches.
func (w *world) requests() []string {
	requests := []string{}
	for _, r := range w.env.Requests() {
		if r.Verb != "watch" && r.Verb != "list" && r.Resource != "events" && !strings.Contains(r.Resource, "controllers") {
			requests = append(requests, strings.TrimSpace(r.Verb+" "+r.Resource+" "+r.Name))
		}
	}
	return requests
}

// silentAfterRestart checks that a restart calls the hook and sends no request.
func (w *world) silentAfterRestart() {
	w.Helper()
	w.forget()
	w.env.Restart()
	w.last("sync")
	equal(w, "requests after a restart", w.requests(), []string{})
}
