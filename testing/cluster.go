package ktest

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
	"github.com/evenkeel-dev/evenkeel/testing/internal/traces"
)

const (
	clusterPoll    = 5 * time.Millisecond
	clusterTimeout = time.Minute
	// collectorPatience bounds the wait for the garbage collector, which a finalizer may block for ever.
	collectorPatience = 10 * time.Second
)

// cluster is the backend on a real API server.
type cluster struct {
	env *Env
	// traces is nil until the cluster is open.
	traces *traces.Test
	// Env.mu guards these. global has the cluster-scoped objects that the test made.
	global  map[string][]schema.GroupResource
	deleted map[types.UID]bool
}

func (c *cluster) open() {
	e := c.env
	e.t.Helper()
	if e.settings.admit != nil || len(e.settings.resources) > 0 {
		c.needMemory("a test with Admit or Resource")
	}
	plane := e.settings.plane.Get(e.t)
	if len(e.settings.crds) > 0 {
		e.must(plane.InstallCRDs(e.ctx, e.settings.crds...))
	}
	e.config, e.namespace = plane.Config(), plane.Namespace(e.t)
	c.global, c.deleted = map[string][]schema.GroupResource{}, map[types.UID]bool{}
	var err error
	c.traces, err = traces.Begin(plane.Config())
	e.must(err)
	e.config.Wrap(c.traces.Wrap)
}

func (c *cluster) needMemory(what string) *apiserver.Server {
	c.env.t.Helper()
	c.env.t.Skipf("ktest: %s needs the in-memory server", what)
	return nil
}

func (*cluster) virtualTime() bool                   { return false }
func (*cluster) serves(schema.GroupVersionKind) bool { return false }
func (c *cluster) yield() (pending bool)             { return c.env.wire.Waiting() }
func (c *cluster) awaitEvents()                      { c.env.awaitProgress(clusterPoll) }

// tune shortens the waits, which here take real time.
func (*cluster) tune(opts *controller.Options) {
	opts.GracePeriod = cmp.Or(opts.GracePeriod, 2*time.Second)
	opts.StartupTimeout = cmp.Or(opts.StartupTimeout, 30*time.Second)
}

func (c *cluster) creating(kind servedKind, name string) {
	c.env.locked(func() { c.global[name] = append(c.global[name], kind.resource.GroupResource()) })
}

// deleting records an owner that is removed at once, since there may be no cache to report that.
func (c *cluster) deleting(kind servedKind, key object.Key) (done func()) {
	c.env.t.Helper()
	if obj, ok := c.env.get(kind, key); ok && len(obj.GetFinalizers()) == 0 {
		return func() { c.noteDeleted(obj) }
	}
	return func() {}
}

func (c *cluster) noteDeleted(obj metav1.Object) {
	c.env.locked(func() { c.deleted[obj.GetUID()] = true })
}

func (c *cluster) owns(key object.Key) bool {
	c.env.mu.Lock()
	defer c.env.mu.Unlock()
	return c.env.namespaces[key.Namespace] || key.Namespace == "" && (c.env.namespaces[key.Name] || len(c.global[key.Name]) > 0)
}

func (c *cluster) namespaces() []string {
	c.env.mu.Lock()
	defer c.env.mu.Unlock()
	return slices.Sorted(maps.Keys(c.env.namespaces))
}

func (c *cluster) updateView(set *standin.Set) {
	c.env.t.Helper()
	set.Relist(func(gvk schema.GroupVersionKind) []*unstructured.Unstructured { return c.env.list(c.env.discover(gvk)) })
}

// observe runs the checks on the caches' changes, since a real server has no hook for its own.
func (c *cluster) observe(m *manager.Manager) {
	fields := func(obj object.Object) *unstructured.Unstructured {
		if obj == nil {
			return nil
		}
		content, _ := object.Fields(obj) // It was decoded from the server's answer.
		return &unstructured.Unstructured{Object: content}
	}
	for _, s := range m.CacheStates() {
		s.Cache.Listen(func(key object.Key, before, after object.Object) {
			if !c.owns(key) {
				return
			}
			// An object that a selector stops matching looks deleted too, but nothing is collected then.
			gone := before != nil && (after == nil || after.GetUID() != before.GetUID())
			if gone && (!s.Selected || before.GetDeletionTimestamp() != nil) {
				c.noteDeleted(before)
			}
			c.env.changed(fields(before), fields(after), c.env.wroteLately(key))
		})
	}
}

// awaitIdle waits until the caches match the server, with no pass meanwhile.
func (c *cluster) awaitIdle() {
	e := c.env
	e.t.Helper()
	began, waitingFor := time.Now(), ""
	err := wait.PollUntilContextTimeout(e.ctx, clusterPoll, clusterTimeout, true, func(ctx context.Context) (bool, error) {
		before := e.activity()
		if waitingFor = "passes"; e.anySubject(subject.busy) {
			return e.tripped(), nil
		}
		for _, s := range fromSubjects(e, subject.caches) {
			waitingFor = "the cache of " + s.GVK.Kind
			if ok, err := c.caughtUp(ctx, s, time.Since(began) < collectorPatience); !ok {
				if time.Since(began) > time.Second { // A foreground delete waits for Pods that only a stand-in can stop.
					e.runStandIns()
				}
				return false, err
			}
		}
		return !e.anySubject(subject.busy) && e.activity() == before, nil
	})
	if err != nil {
		e.t.Fatalf("ktest: not settled after %v, waiting for %s: %v", time.Since(began).Round(time.Second), waitingFor, err)
	}
}

// caughtUp reports whether a cache has the server's resourceVersions, or cannot get them.
func (c *cluster) caughtUp(ctx context.Context, s manager.CacheState, awaitCollector bool) (bool, error) {
	if s.Resource == nil || s.Optional && s.WatchFails {
		return s.WatchFails, nil
	}
	if _, blocked := c.env.watches(s.Resource.Resource.Resource); blocked {
		return true, nil
	}
	stored, err := c.env.listOurs(ctx, s.Resource.Resource.WithVersion(s.GVK.Version), s.Resource.Namespaced)
	if err != nil {
		return false, err
	}
	stored = slices.DeleteFunc(stored, func(obj *unstructured.Unstructured) bool { return !s.Cache.Covers(obj) })
	for _, obj := range stored {
		cached := s.Cache.Get(object.KeyOf(obj))
		if cached == nil || cached.GetResourceVersion() != obj.GetResourceVersion() || awaitCollector && c.awaitsCollector(obj) {
			return false, nil
		}
	}
	cached := slices.DeleteFunc(s.Cache.List(""), func(obj object.Object) bool { return !c.owns(object.KeyOf(obj)) })
	return s.Synced && len(cached) == len(stored), nil
}

func (c *cluster) awaitsCollector(obj metav1.Object) bool {
	if !slices.Contains(c.env.settings.plane.Options.Controllers, "garbagecollector") {
		return false
	}
	if obj.GetDeletionTimestamp() != nil {
		return slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents) || slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}
	c.env.mu.Lock()
	defer c.env.mu.Unlock()
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return c.deleted[ref.UID] })
}

// close removes what the test and its controllers created, since the next test may want the names.
func (c *cluster) close() {
	e := c.env
	e.t.Helper()
	if c.traces == nil {
		return
	}
	private := func(o traces.Object) bool {
		return o.Namespace == e.namespace || o.Namespace == "" && slices.Contains(c.global[o.Name], o.Resource.GroupResource())
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.ctx), clusterTimeout)
	defer cancel()
	// The test may have stopped the server, and its result does not depend on this.
	if err := c.traces.End(ctx, private); err != nil {
		e.t.Logf("ktest: objects are left on the server: %v", err)
	}
}
