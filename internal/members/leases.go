package members

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/elect"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

const (
	// leavingAnnotation marks the Lease of a replica that wants no more shards.
	// It is stored in clusters, so it never changes.
	leavingAnnotation = "evenkeel.dev/leaving"
	fieldManager      = "evenkeel"
	requestTime       = 5 * time.Second
)

// leases follows and edits a program's Leases, on a connection of its own that
// no rate limit holds up.
type leases struct {
	namespace, prefix string
	sources           *source.Set
	source            *source.Source
	changed           chan struct{}

	mu   sync.Mutex
	seen map[string]observation
	// undone has the last observation of each Lease that was deleted, or restored from a
	// backup, while its holder may still be at work. Each dates from that change.
	undone map[string]observation
}

// observation is one version of a Lease.
type observation struct {
	lease                         *coordinationv1.Lease // shared with the cache
	name, resourceVersion, holder string
	duration                      time.Duration
	leaving                       bool
	// since is by the local clock: the times in a Lease are by another's.
	since time.Time
}

func (s observation) silentFor(d time.Duration) bool { return time.Since(s.since) >= d }

func newLeases(config *rest.Config, namespace, prefix string, log logr.Logger) (*leases, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter, config.Timeout = 0, nil, requestTime
	client, err := api.NewClient(config, log, api.Guard{
		Before: func(context.Context, bool) error { return nil },
		After:  func(*http.Request, int, time.Duration) {},
	})
	if err != nil {
		return nil, err
	}
	l := &leases{
		namespace: namespace, prefix: prefix, changed: make(chan struct{}, 1), seen: map[string]observation{}, undone: map[string]observation{},
		sources: &source.Set{Client: client, Log: log, Recovered: func(time.Time) {}},
	}
	l.source, err = l.sources.Declare(source.Options{Namespaces: []string{namespace}}, func(*api.Resource) bool { return false }, func(c *api.Client) (*api.Resource, error) {
		return c.Resource(reflect.TypeFor[*coordinationv1.Lease](), coordinationv1.AddToScheme)
	})
	if err == nil {
		l.source.Store.Listen(nil, l.see)
	}
	return l, err
}

func (l *leases) start(ctx context.Context) (stop func()) {
	stopWatch := l.sources.Start(ctx)
	return func() {
		stopWatch()
		l.sources.Client.Close()
	}
}

func (l *leases) answered() <-chan struct{} { return l.source.Health.Attempted() }
func (l *leases) synced() <-chan struct{}   { return l.source.Health.Synced() }

func (l *leases) problem() error {
	_, err := l.source.Health.Problem()
	return err
}

func holderOf(obj object.Object) string {
	return ptr.Deref(obj.(*coordinationv1.Lease).Spec.HolderIdentity, "")
}

func (l *leases) see(c cache.Change) {
	if !strings.HasPrefix(c.Key.Name, l.prefix) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	was := l.seen[c.Key.Name]
	if c.New == nil {
		l.undo(was)
		delete(l.seen, c.Key.Name)
		idle.Wake(l.changed)
		return
	}
	lease := c.New.Object.(*coordinationv1.Lease)
	if !elect.Follows(lease, was.lease) {
		l.undo(was)
	}
	now := observation{
		lease: lease, name: lease.Name, resourceVersion: lease.ResourceVersion, holder: holderOf(lease), since: time.Now(),
		duration: time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second,
		leaving:  lease.Annotations[leavingAnnotation] != "",
	}
	if l.seen[lease.Name] = now; now.holder != was.holder || now.leaving != was.leaving {
		idle.Wake(l.changed)
	}
}

// undo needs l.mu.
func (l *leases) undo(s observation) {
	maps.DeleteFunc(l.undone, func(_ string, old observation) bool { return old.silentFor(old.duration) })
	if s.holder != "" {
		s.since = time.Now()
		l.undone[s.name] = s
	}
}

// recall returns the Lease that a new elector should compare the server's with, or nil.
func (l *leases) recall(name string) *coordinationv1.Lease {
	l.mu.Lock()
	defer l.mu.Unlock()
	if s, ok := l.undone[name]; ok && !s.silentFor(s.duration) {
		return s.lease
	}
	return l.seen[name].lease
}

// onHolder calls f with each new holder of a Lease, the present one included.
func (l *leases) onHolder(name string, f func(holder string)) (stop func()) {
	last := ""
	tell := func(e *cache.Entry) {
		if e != nil && e.Object.GetName() == name && holderOf(e.Object) != last {
			last = holderOf(e.Object)
			f(last)
		}
	}
	return l.source.Store.Listen(tell, func(c cache.Change) { tell(c.New) })
}

func (l *leases) snapshot() map[string]observation {
	l.mu.Lock()
	defer l.mu.Unlock()
	return maps.Clone(l.seen)
}

func (l *leases) key(name string) object.Key { return object.Key{Namespace: l.namespace, Name: name} }

func (l *leases) create(ctx context.Context, name string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: name}}
	lease.SetGroupVersionKind(l.source.Resource.GVK)
	_, err := l.source.Resource.Create(ctx, lease, fieldManager)
	return err
}

// errLostRace says that a Lease was no longer at the version given.
var errLostRace = errors.New("the Lease has changed")

func (l *leases) patch(ctx context.Context, name, patch string) error {
	_, err := l.source.Resource.Patch(ctx, l.key(name), "", types.MergePatchType, []byte(patch), fieldManager)
	if apierrors.IsConflict(err) {
		return errLostRace
	}
	return err
}

func (l *leases) markLeaving(ctx context.Context, name string) error {
	return l.patch(ctx, name, `{"metadata":{"annotations":{"`+leavingAnnotation+`":"true"}}}`)
}

func (l *leases) vacate(ctx context.Context, name, version string) error {
	return l.patch(ctx, name, `{"metadata":{"resourceVersion":"`+version+`"},"spec":{"holderIdentity":""}}`)
}

// unchanged asks the server whether a Lease is still as it was sighted. Its
// resourceVersion alone does not show that, since a restored etcd gives it out again.
func (l *leases) unchanged(ctx context.Context, s observation) bool {
	obj, _, err := l.source.Resource.Get(ctx, l.key(s.name))
	return err == nil && obj.GetResourceVersion() == s.resourceVersion && elect.Follows(obj.(*coordinationv1.Lease), s.lease)
}

// vacateIf frees a Lease of the given holder, if harmless holds for the name of
// every Lease in a list that is made after reading it.
func (l *leases) vacateIf(ctx context.Context, name, holder string, harmless func(name string) bool) error {
	lease, _, err := l.source.Resource.Get(ctx, l.key(name))
	if apierrors.IsNotFound(err) || err == nil && holderOf(lease) != holder {
		return nil
	} else if err != nil {
		return err
	}
	all := true
	_, err = l.source.Resource.List(ctx, api.Collection{Namespace: l.namespace, Metadata: true}, func(obj object.Object) { all = all && harmless(obj.GetName()) })
	if err != nil || !all {
		return err
	}
	return l.vacate(ctx, name, lease.GetResourceVersion())
}

// delete needs the Lease to be at version, unless that is nil.
func (l *leases) delete(ctx context.Context, name string, version *string) error {
	_, err := l.source.Resource.Delete(ctx, l.key(name), metav1.DeleteOptions{Preconditions: &metav1.Preconditions{ResourceVersion: version}})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
