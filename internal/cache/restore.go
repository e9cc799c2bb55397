package cache

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// An API server whose etcd was restored from a backup silently accepts a watch from a resourceVersion of
// the history that it has lost. But a restore breaks every watch. So after a break the Partition counts as
// interrupted, until either checkHistory has passed or a relist has replaced the view.

// restartTime is less than any API server takes to restart. After a longer outage we
// always relist, since a restored server may have passed our resourceVersion by then.
// One that has merely restarted would usually force a relist anyway.
const restartTime = time.Second

// errRelist ends a watch that may not continue from the cached state.
var errRelist = errors.New("the server may have been restored from a backup")

// knownChange is the latest change that a Partition has seen. A restore that undid any
// change undid this one, so it is the only one to check.
type knownChange struct {
	key             object.Key
	uid             types.UID
	resourceVersion string
	deleted         bool
}

func (k *knownChange) advance(e *Entry, deleted bool) {
	if !e.OtherShard && Older(k.resourceVersion, e.ResourceVersion()) {
		*k = knownChange{e.Key(), e.Object.GetUID(), e.ResourceVersion(), deleted}
	}
}

// survivesIn reports whether obj, the server's current object of that name or nil, still
// reflects the change.
func (k knownChange) survivesIn(obj object.Object) bool {
	exists := obj != nil && obj.GetUID() == k.uid
	if k.deleted {
		return !exists
	}
	return exists && !Older(obj.GetResourceVersion(), k.resourceVersion)
}

// lastWatch is the most recent watch that an Informer has opened since its last list.
type lastWatch struct {
	opened  time.Time
	timeout time.Duration
	// stream is nil once awaitRetryAfter has seen how it ended.
	stream watch.Interface
}

// broke reports whether the watch ended before its timeout.
func (w lastWatch) broke() bool { return time.Since(w.opened) < w.timeout }

// checkHistory returns errRelist unless the server still has the latest change that the
// Partition has seen. It costs a list of one object's metadata.
func (i *Informer) checkHistory(ctx context.Context) error {
	known, latest, c := i.Partition.NewestResourceVersion(), i.Partition.latestChange(), i.Collection
	c.Metadata = true
	if latest.resourceVersion != "" { // Otherwise the collection is empty.
		c.Namespace = latest.key.Namespace
		c.Fields = strings.Trim(c.Fields+","+fields.OneTermEqualSelector("metadata.name", latest.key.Name).String(), ",")
	}
	var found object.Object
	rv, err := i.Resource.List(ctx, c, func(obj object.Object) { found = obj })
	switch {
	case err != nil && resumable(err):
		return err
	case err != nil: // The relist reports the error, if it fails too.
		return errRelist
	case rv != "" && Older(rv, known):
		i.Partition.Rewind(rv)
		return errRelist
	case latest.resourceVersion != "" && !latest.survivesIn(found):
		return errRelist
	}
	return nil
}

// NewestResourceVersion returns the highest resourceVersion that the Partition knows of. A consistent
// list that begins later cannot have a lower one, unless the server was restored.
func (p *Partition) NewestResourceVersion() string {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	return p.newest()
}

func (p *Partition) newest() string {
	newest := p.resourceVersion
	p.eachOverlay(func(_ object.Key, o *overlay) {
		if Older(newest, o.resourceVersion) {
			newest = o.resourceVersion
		}
	})
	return newest
}

func (p *Partition) latestChange() knownChange {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	return p.latest
}

// interrupt records that the watch has broken.
func (p *Partition) interrupt() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.continuity == continuous {
		p.continuity = interrupted
	}
}

// confirm records that the watch continues from the cached state. It reports false if a
// restore has been detected meanwhile.
func (p *Partition) confirm() bool {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.continuity == interrupted {
		p.continuity = continuous
	}
	return p.continuity == continuous
}

// detectRestore rewinds an interrupted Partition if a write's response has an older
// resourceVersion than was known before the write. Otherwise reads would miss that write
// until the watch reconnects. base is nil for a create. It needs the Store's lock.
func (w *Write) detectRestore(base, result *Entry) {
	p := w.store.partitionFor(w.key.Namespace)
	if p == nil || p.continuity != interrupted || result.Unwatched() {
		return
	}
	if base != nil && Older(result.ResourceVersion(), base.ResourceVersion()) || base == nil && !w.store.get(w.key).Is(result.Object) && !Older(w.reached, result.ResourceVersion()) {
		p.rewind("")
	}
}

// Rewind records that the server was restored, and is now at resourceVersion rv. A relist must follow.
func (p *Partition) Rewind(rv string) {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.rewind(rv)
}

// rewind drops all state that depends on the order of resourceVersions.
func (p *Partition) rewind(rv string) {
	if p.closed {
		return
	}
	p.continuity, p.resourceVersion, p.watchRV, p.preListRV, p.partialLists = rewound, rv, rv, "", nil
	p.eachOverlay(func(key object.Key, _ *overlay) { delete(p.store.overlays, key) })
}

// beginList marks what is known before a consistent list is requested. The list
// supersedes all of that even if its resourceVersion is lower, as after a restore.
func (p *Partition) beginList() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.preListRV = p.newest()
	p.eachOverlay(func(_ object.Key, o *overlay) { o.beforeList = true })
}
