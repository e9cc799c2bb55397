package controller_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// site is a bare server, for the tests that start and stop Managers themselves.
type site struct {
	*testing.T
	config    *rest.Config
	namespace string
	core      *corev1client.CoreV1Client
	dynamic   *dynamic.DynamicClient
	// One of these is set.
	server *apiserver.Server
	plane  *controlplane.ControlPlane
}

func newSite(t *testing.T, config *rest.Config, namespace string) *site {
	return &site{T: t, config: config, namespace: namespace, core: corev1client.NewForConfigOrDie(config), dynamic: dynamic.NewForConfigOrDie(config)}
}

func onEmptyServer(t *testing.T, options apiserver.Options, body func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		server := apiserver.New(options)
		t.Cleanup(server.Close)
		s := newSite(t, server.Config(), "default")
		s.server = server
		body(s)
	})
}

func onMemorySite(t *testing.T, body func(*site)) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		noError(s, s.server.InstallCRDs(crds))
		body(s)
	})
}

func realSite(t *testing.T, shared *controlplane.Shared) *site {
	cp := shared.Get(t)
	s := newSite(t, cp.Config(), cp.Namespace(t))
	s.plane = cp
	return s
}

func onBothSites(t *testing.T, body func(*site)) {
	t.Run("memory", func(t *testing.T) { onMemorySite(t, body) })
	t.Run("real", func(t *testing.T) { body(realSite(t, &plane)) })
}

// elapse moves a bubble's clock, and lets all that is due by then happen.
func elapse(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (s *site) await(what string, holds func() bool) {
	s.Helper()
	if wait.PollUntilContextTimeout(s.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		s.Fatalf("gave up waiting for %s", what)
	}
}

func (s *site) widgets() dynamic.ResourceInterface {
	return s.dynamic.Resource(widget.GroupVersion.WithResource("widgets")).Namespace(s.namespace)
}

func bareObject(kind, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"size": int64(1)}}}
	obj.SetGroupVersionKind(widget.GroupVersion.WithKind(kind))
	obj.SetName(name)
	return obj
}

func (s *site) create(names ...string) {
	s.Helper()
	for _, name := range names {
		_, err := s.widgets().Create(s.Context(), bareObject("Widget", name), metav1.CreateOptions{})
		noError(s, err)
	}
}

func (s *site) createMany(n int) {
	s.Helper()
	for i := range n {
		s.create(fmt.Sprint("w", i))
	}
}

func (s *site) resize(name string, size int) {
	s.Helper()
	_, err := s.widgets().Patch(s.Context(), name, types.MergePatchType, fmt.Appendf(nil, `{"spec":{"size":%d}}`, size), metav1.PatchOptions{})
	noError(s, err)
}

func (s *site) get(name string) *Widget {
	s.Helper()
	stored, err := s.widgets().Get(s.Context(), name, metav1.GetOptions{})
	noError(s, err)
	w := &Widget{}
	noError(s, runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, w))
	return w
}

func (s *site) awaitSize(name string, size int) {
	s.Helper()
	s.await(fmt.Sprint("status.size ", size, " in ", name), func() bool { return s.get(name).Status.Size == size })
}

// notebook is a list of lines that any goroutine may add to.
type notebook struct {
	mu    sync.Mutex
	lines []string
}

func (n *notebook) add(parts ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lines = append(n.lines, strings.TrimSpace(fmt.Sprintln(parts...)))
}

func (n *notebook) with(parts ...string) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(n.lines), func(line string) bool { return !containsAll(line, parts...) })
}

func (n *notebook) count(parts ...string) int { return len(n.with(parts...)) }

func (n *notebook) String() string { return strings.Join(n.with(), "; ") }

// replica is a Manager, and the network between it and the server.
type replica struct {
	*controller.Manager
	site           *site
	logs, requests notebook
	fault          atomic.Pointer[mishap]
	// lagging, while set, holds back every watch but the Lease's until it is closed.
	lagging atomic.Pointer[chan struct{}]
	// lagsOnly limits that to the paths that contain it.
	lagsOnly string

	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// mishap may answer a request in the server's place. With nil and nil it lets it through.
type mishap func(*http.Request) (*http.Response, error)

func (s *site) replica(options controller.Options) *replica {
	s.Helper()
	return s.replicaOn(s.config, options)
}

func (s *site) replicaOn(config *rest.Config, options controller.Options) *replica {
	s.Helper()
	r := &replica{site: s, done: make(chan struct{})}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return replicaTransport{r, next} })
	options.Logger = funcr.New(func(_, line string) { r.logs.add(strings.ReplaceAll(line, `\"`, `"`)) }, funcr.Options{})
	var err error
	r.Manager, err = controller.NewManager(config, options)
	noError(s, err)
	s.Cleanup(func() {
		if s.Failed() {
			s.Logf("log:\n%s", strings.Join(r.logs.with(), "\n"))
		}
	})
	return r
}

type replicaTransport struct {
	*replica
	next http.RoundTripper
}

func (t replicaTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if fault := t.fault.Load(); fault != nil {
		if resp, err := (*fault)(req); resp != nil || err != nil {
			return resp, err
		}
	}
	t.requests.add(req.Method, req.URL.RequestURI())
	resp, err := t.next.RoundTrip(req)
	if err == nil && req.URL.Query().Has("watch") && !forLease(req) && strings.Contains(req.URL.Path, t.lagsOnly) {
		resp.Body = laggingBody{resp.Body, t.replica, req.Context().Done()}
	}
	return resp, err
}

func forLease(req *http.Request) bool { return strings.Contains(req.URL.Path, "/leases") }

type laggingBody struct {
	io.ReadCloser
	replica *replica
	ended   <-chan struct{}
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if over := b.replica.lagging.Load(); over != nil {
		select {
		case <-*over:
		case <-b.ended:
		}
	}
	return n, err
}

func (r *replica) lag() (catchUp func()) {
	over := make(chan struct{})
	r.lagging.Store(&over)
	return func() { close(over) }
}

func (r *replica) suffer(m mishap) { r.fault.Store(&m) }
func (r *replica) mend()           { r.fault.Store(nil) }

// writes returns those that reached the server, but for the Lease's.
func (r *replica) writes() []string {
	return slices.DeleteFunc(r.requests.with(), func(line string) bool { return strings.HasPrefix(line, "GET") || strings.Contains(line, "/leases") })
}

func (r *replica) widgets() *controller.Kind[*Widget] {
	return controller.Watch[*Widget](r.Manager, widget.AddToScheme)
}

func (r *replica) maps() *controller.Kind[*corev1.ConfigMap] {
	return controller.Watch[*corev1.ConfigMap](r.Manager, corev1.AddToScheme)
}

// control adds a controller for the Widgets in the site's namespace.
func (r *replica) control(name string, config Config, f reconcile.Func[*Widget]) *controller.Controller[*Widget] {
	r.site.Helper()
	config.Name, config.For, config.Reconciler = name, r.widgets(), f
	config.Claims = func(w *Widget) bool { return w.Namespace == r.site.namespace }
	c, err := controller.New(r.Manager, config)
	noError(r.site, err)
	return c
}

// launch calls Run, and start also waits for the caches.
func (r *replica) launch() {
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(r.site.Context())
	go func() {
		defer close(r.done)
		r.err = r.Run(ctx)
	}()
	r.site.Cleanup(func() { <-r.done })
}

func (r *replica) start() {
	r.site.Helper()
	r.launch()
	noError(r.site, r.WaitForSync(r.site.Context()))
	if r.site.server != nil {
		synctest.Wait()
	}
}

func (r *replica) wait() error {
	<-r.done
	return r.err
}

func (r *replica) stop() error {
	r.cancel()
	return r.wait()
}

func (r *replica) running() bool {
	select {
	case <-r.done:
		return false
	default:
		return true
	}
}

func noting(passes *notebook, prefix string) reconcile.Func[*Widget] {
	return func(_ context.Context, w *Widget) error {
		passes.add(prefix + w.Name)
		return nil
	}
}

func TestNewManagerRefusesWhatCannotWork(t *testing.T) {
	_, err := controller.NewManager(nil, controller.Options{})
	wantError(t, err, "rest.Config")
	_, err = controller.NewManager(&rest.Config{Host: "https://127.0.0.1:1", TLSClientConfig: rest.TLSClientConfig{CAFile: t.TempDir() + "/absent"}}, controller.Options{})
	wantError(t, err, "not usable", "absent")
	onMemorySite(t, func(s *site) {
		for want, options := range map[string]controller.Options{
			"Workers":           {Workers: -1},
			"GracePeriod":       {GracePeriod: -1},
			"StartupTimeout":    {StartupTimeout: -1},
			`controller "a"`:    {Tuning: map[string]controller.Tuning{"a": {QPS: math.NaN()}}},
			"needs a Namespace": {LeaderElection: &leader.Options{Name: "a"}},
			"RenewDeadline":     {LeaderElection: &leader.Options{Namespace: "a", Name: "a", RenewDeadline: time.Hour}},
		} {
			m, err := controller.NewManager(s.config, options)
			wantError(s, err, want)
			equal(s, "the Manager", m, nil)
		}
	})
}

func TestAMistakeInWatchIsReturnedByRunAndByEveryUse(t *testing.T) {
	register := func(objs ...runtime.Object) func(*runtime.Scheme) error {
		return func(scheme *runtime.Scheme) error {
			scheme.AddKnownTypes(widget.GroupVersion, objs...)
			return nil
		}
	}
	for want, addToScheme := range map[string]func(*runtime.Scheme) error{
		"needs the AddToScheme": nil,
		"is not registered":     corev1.AddToScheme,
		"WidgetList":            register(&Widget{}),
		"EOF":                   func(*runtime.Scheme) error { return io.EOF },
		"registers just one": func(scheme *runtime.Scheme) error {
			scheme.AddKnownTypeWithName(widget.GroupVersion.WithKind("Other"), &Widget{})
			return widget.AddToScheme(scheme)
		},
	} {
		onMemorySite(t, func(s *site) {
			r, ctx := s.replica(controller.Options{}), s.Context()
			k := controller.Watch[*Widget](r.Manager, addToScheme)
			_, getErr := k.Live().Get(ctx, "default", "a")
			_, listErr := k.List(ctx, controller.Query{})
			_, createErr := k.Create(ctx, widget.New("a"))
			_, _, applyErr := k.Apply(ctx, widget.New("a"))
			_, newErr := controller.New(r.Manager, Config{Name: "a", For: k, Reconciler: reconcile.Func[*Widget](nothing)})
			k.Close()
			for _, err := range []error{getErr, listErr, createErr, applyErr, newErr, k.Delete(ctx, widget.New("a")), r.Run(ctx), r.WaitForSync(ctx)} {
				wantError(s, err, "widget.Widget", want)
			}
			equal(s, "requests", r.requests.String(), "")
		})
	}
}

func TestNewRefusesWhatCannotWork(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		valid := Config{Name: "first", For: r.widgets(), Reconciler: reconcile.Func[*Widget](nothing)}
		first := valid
		first.Conditions, first.Finalizer, first.StartAfter = widget.Conditions, finalizer.New(finalizerName, nothing), []string{"second"}
		_, err := controller.New(r.Manager, first)
		noError(s, err)
		noError(s, r.AddTask(controller.Task{Name: "task", Run: func(context.Context) error { return nil }}))
		valid.Name = "second"
		for _, c := range []struct {
			want  string
			spoil func(*Config)
		}{
			{"Name is required", func(c *Config) { c.Name = "" }},
			{"Name is not valid", func(c *Config) { c.Name = "two words" }},
			{"longer than 128", func(c *Config) { c.Name = strings.Repeat("a.", 70) + "com/x" }},
			{"of that name", func(c *Config) { c.Name = "first" }},
			{"of that name", func(c *Config) { c.Name = "task" }},
			{"For is required", func(c *Config) { c.For = nil }},
			{"another Manager", func(c *Config) { c.For = s.replica(controller.Options{}).widgets() }},
			{"Reconciler is required", func(c *Config) { c.Reconciler = nil }},
			{"negative", func(c *Config) { c.Workers = -1 }},
			{"negative", func(c *Config) { c.Timeout = -1 }},
			{"negative", func(c *Config) { c.Resync = -1 }},
			{"negative", func(c *Config) { c.Backoff.Max = -1 }},
			{"negative", func(c *Config) { c.Burst = -1 }},
			{"negative", func(c *Config) { c.PassRate = -1 }},
			{"rules out a Finalizer", func(c *Config) { c.EveryReplica, c.Finalizer = true, finalizer.New("a.com/b", nothing) }},
			{"needs Finalizer and Claims", func(c *Config) { c.CleanupUnclaimed = true }},
			{"no cleanup function", func(c *Config) { c.Finalizer = finalizer.New[*Widget]("a.com/b", nil) }},
			{`"first" already keeps finalizer`, func(c *Config) { c.Finalizer = first.Finalizer }},
			{`"first" already keeps the conditions`, func(c *Config) { c.Conditions = widget.Conditions }},
			{"wait for itself", func(c *Config) { c.StartAfter = []string{"second"} }},
			{"wait for itself", func(c *Config) { c.StartAfter = []string{"first"} }},
			{"only on the leader", func(c *Config) { c.EveryReplica, c.StartAfter = true, []string{"first"} }},
		} {
			config := valid
			c.spoil(&config)
			_, err := controller.New(r.Manager, config)
			wantError(s, err, fmt.Sprintf("controller %q", config.Name), c.want)
		}
		_, err = controller.New(r.Manager, valid)
		noError(s, err)
		wantError(s, r.AddTask(controller.Task{Name: "a"}), "Run function")
		wantError(s, r.AddTask(controller.Task{Name: "first", Run: func(context.Context) error { return nil }}), "of that name")
		r.start()
		wantError(s, r.Run(s.Context()), "only once")
	})
}
