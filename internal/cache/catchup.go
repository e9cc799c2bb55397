package cache

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// MetadataList records which objects existed at one resourceVersion.
//
// A list's resourceVersion is that of the whole cluster, and the watch of a quiet resource may not
// reach it for a minute. But once the watch has delivered the newest listed object, only deletions
// can be missing from the cache, and the list reveals those.
type MetadataList struct {
	ResourceVersion string
	newest          string
	uids            map[types.UID]bool
	// opaque is set if an object has no UID, or no resourceVersion that can be ordered.
	opaque bool
}

// Add records a listed object.
func (c *MetadataList) Add(obj object.Object) {
	if c.uids == nil {
		c.uids = map[types.UID]bool{}
	}
	c.uids[obj.GetUID()] = true
	c.opaque = c.opaque || obj.GetUID() == "" || !orderable(obj.GetResourceVersion())
	if Older(c.newest, obj.GetResourceVersion()) {
		c.newest = obj.GetResourceVersion()
	}
}

// Comparable reports whether the list can show how far a watch has come. That of an aggregated
// API server may lack what it takes, and then only a relist brings a cache up to date.
func (c *MetadataList) Comparable() bool {
	return !c.opaque && orderable(c.ResourceVersion) && !Older(c.ResourceVersion, c.newest)
}

func orderable(rv string) bool {
	_, err := resourceversion.CompareResourceVersion(rv, rv)
	return err == nil
}

// CatchUp advances the Partition to the list's resourceVersion, and drops the objects that the list
// lacks. It reports false if the watch must first deliver more events, reconnect or relist.
func (p *Partition) CatchUp(c *MetadataList) bool {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	if p.closed {
		return true
	}
	if p.continuity != continuous || !c.Comparable() || Older(p.resourceVersion, c.newest) {
		return false
	}
	if Older(p.resourceVersion, c.ResourceVersion) {
		p.resourceVersion, p.changeRV = c.ResourceVersion, c.ResourceVersion
		p.keepOnly(func(e *Entry) bool { return c.uids[e.Object.GetUID()] })
	}
	return true
}

// LastChangeResourceVersion returns the resourceVersion of the last change to the Partition's view. It
// returns "" if the watch is interrupted, or has yet to deliver one of our writes.
func (p *Partition) LastChangeResourceVersion() string {
	s := p.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	ahead := p.continuity != continuous || len(s.unconfirmed)+len(s.writes) > 0
	if p.eachOverlay(func(object.Key, *overlay) { ahead = true }); ahead {
		return ""
	}
	return p.changeRV
}

// Reached reports whether the Partition is at resourceVersion rv or later. It is false
// while the watch is interrupted.
func (p *Partition) Reached(rv string) bool {
	p.store.mu.RLock()
	defer p.store.mu.RUnlock()
	return p.continuity == continuous && (p.resourceVersion == rv || Older(rv, p.resourceVersion))
}
