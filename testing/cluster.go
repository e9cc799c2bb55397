package ktest

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

const (
	clusterPoll    = 5 * time.Millisecond
	clusterTimeout = time.Minute
	// collectorPatience bounds the wait for a garbage collector, which a
	// finalizer may be holding up for good.
	collectorPatience = 10 * time.Second
)

// cluster is what a test on a real API server keeps track of.
type cluster struct {
	collects bool

	mu sync.Mutex
	// global are the cluster-scoped objects that the test or its controllers made.
	global  map[string][]schema.GroupVersionResource
	deleted map[types.UID]bool
}

func (e *Env) openCluster() {
	e.t.Helper()
	if e.settings.admit != nil || len(e.settings.resources) > 0 {
		e.needsMemory("a test with Admit or Resource")
	}
	plane := e.settings.plane.Get(e.t)
	if len(e.settings.crds) > 0 {
		e.must(plane.InstallCRDs(e.ctx, e.settings.crds...))
	}
	e.config, e.namespace = plane.Config(), plane.Namespace(e.t)
	e.cluster = &cluster{
		collects: slices.Contains(e.settings.plane.Options.Controllers, "garbagecollector"),
		global:   map[string][]schema.GroupVersionResource{},
		deleted:  map[types.UID]bool{},
	}
}

// claim notes a cluster-scoped object as the test's. c may be nil.
func (c *cluster) claim(resource schema.GroupVersionResource, name string) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.global[name] = append(c.global[name], resource)
}

// ours reports whether key is the test's, and not another's on the same server.
func (e *Env) ours(key object.Key) bool {
	if e.cluster == nil {
		return true
	}
	e.mu.Lock()
	inNamespace := e.namespaces[key.Namespace] || key.Namespace == "" && e.namespaces[key.Name]
	e.mu.Unlock()
	e.cluster.mu.Lock()
	defer e.cluster.mu.Unlock()
	return inNamespace || key.Namespace == "" && len(e.cluster.global[key.Name]) > 0
}

// listen feeds the checks from the caches, since the server tells nothing.
func (c *cluster) listen(e *Env, m *manager.Manager) {
	fields := func(entry *cache.Entry) *unstructured.Unstructured {
		if entry == nil {
			return nil
		}
		content, _ := object.Fields(entry.Object) // It was decoded from the server's answer.
		return &unstructured.Unstructured{Object: content}
	}
	for _, k := range m.Kinds().All() {
		k.Store.Listen(nil, func(change cache.Change) {
			if !k.Health.IsSynced() || !e.ours(change.Key) {
				return
			}
			// An object that leaves a scope looks deleted too, but nothing is collected then.
			if narrow := k.Options.Selective() || k.Options.NamespaceLabels != nil; change.Old != nil && !change.New.Is(change.Old.Object) && (!narrow || change.Old.Terminating()) {
				c.noteDeleted(change.Old.Object.GetUID())
			}
			e.changed(fields(change.Old), fields(change.New), e.wroteLately(change.Key))
		})
	}
}

// rest waits until the caches match the server, with no pass meanwhile.
func (c *cluster) rest(e *Env) {
	e.t.Helper()
	if e.process == nil || e.process.manager == nil {
		return
	}
	began, waitingFor := time.Now(), ""
	err := wait.PollUntilContextTimeout(e.ctx, clusterPoll, clusterTimeout, true, func(ctx context.Context) (bool, error) {
		before := e.activity()
		if waitingFor = "passes"; !e.idle() {
			return e.tripped(), nil
		}
		for _, k := range e.process.manager.Kinds().All() {
			waitingFor = "the cache of " + k.Resource.GVK.Kind
			if rests, err := c.kindRests(ctx, e, k, time.Since(began) < collectorPatience); !rests {
				return false, err
			}
		}
		return e.idle() && e.activity() == before, nil
	})
	if err != nil {
		e.t.Fatalf("ktest: not settled after %v, waiting for %s: %v", time.Since(began).Round(time.Second), waitingFor, err)
	}
}

func (e *Env) idle() bool {
	for _, l := range e.loops() {
		if !l.Started() && l.For.Fresh().IsSynced() {
			return false
		}
		if predicateHungAt(l).After(time.Now()) {
			return false
		}
		hung := 0
		for _, pass := range l.Running() {
			if pass.HungAt.Before(time.Now()) {
				hung++
			}
		}
		if stats := l.Stats(); stats.Ready > 0 || stats.InProgress > hung {
			return false
		}
	}
	return true
}

func (c *cluster) kindRests(ctx context.Context, e *Env, k *kind.Kind, awaitCollector bool) (bool, error) {
	info := k.Resource.Known()
	if info == nil {
		_, problem := k.Health.Problem()
		return problem != nil, nil
	}
	if _, problem := k.Health.Problem(); problem != nil && k.Optional() {
		return true, nil
	}
	if _, held := e.wire.Watches(info.Resource.Resource); held || e.blocksWatch(info.Resource.Resource) {
		return true, nil
	}
	stored, err := e.listOurs(ctx, info.Resource.WithVersion(k.Resource.GVK.Version), info.Namespaced)
	if err != nil {
		return false, err
	}
	stored = slices.DeleteFunc(stored, func(obj *unstructured.Unstructured) bool { return !k.Caches(obj) })
	cached := slices.DeleteFunc(k.Store.List("", nil, cache.Interest{}), func(entry *cache.Entry) bool { return !e.ours(entry.Key()) })
	for _, obj := range stored {
		if k.Store.Get(object.KeyOf(obj), cache.Interest{}).Version() != obj.GetResourceVersion() || awaitCollector && c.awaitsCollector(obj) {
			return false, nil
		}
	}
	return k.Health.IsSynced() && len(cached) == len(stored), nil
}

// noteDeleted tells the wait for the collector that an owner has gone. c may be nil.
func (c *cluster) noteDeleted(uid types.UID) {
	if c != nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.deleted[uid] = true
	}
}

func (c *cluster) awaitsCollector(obj metav1.Object) bool {
	if !c.collects {
		return false
	}
	if obj.GetDeletionTimestamp() != nil {
		return slices.Contains(obj.GetFinalizers(), metav1.FinalizerDeleteDependents) || slices.Contains(obj.GetFinalizers(), metav1.FinalizerOrphanDependents)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(obj.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return c.deleted[ref.UID] })
}

// tidy removes the test's cluster-scoped objects, whose names the next test may want.
func (c *cluster) tidy(e *Env) {
	for name, resources := range c.global {
		for _, resource := range resources {
			// They may be gone already, and the test's result does not depend on this.
			client := e.dynamic.Resource(resource)
			_, _ = client.Patch(e.ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
			_ = client.Delete(e.ctx, name, metav1.DeleteOptions{})
		}
	}
}
