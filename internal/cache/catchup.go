package cache

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// MetadataList is which objects existed at one version of the server.
//
// A list's version is that of the whole cluster, and a quiet resource's watch
// may not tell of it for a minute. But once the watch has delivered the newest
// listed object, all that can be missing are deletions, and the census has those.
type MetadataList struct {
	ResourceVersion string
	newest          string
	uids            map[types.UID]bool
}

// Add counts an object.
func (c *MetadataList) Add(obj object.Object) {
	if c.uids == nil {
		c.uids = map[types.UID]bool{}
	}
	c.uids[obj.GetUID()] = true
	if Older(c.newest, obj.GetResourceVersion()) {
		c.newest = obj.GetResourceVersion()
	}
}

// CatchUp brings the Feed to the census's version. It reports false if the
// watch has to deliver more first, or to resume.
func (f *Partition) CatchUp(c *MetadataList) bool {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.closed {
		return true
	}
	if f.continuity != following || Older(f.version, c.newest) {
		return false
	}
	if Older(f.version, c.ResourceVersion) {
		f.version, f.changed = c.ResourceVersion, c.ResourceVersion
		f.keepOnly(func(e *Entry) bool { return c.uids[e.Object.GetUID()] })
	}
	return true
}

// LastChange returns a version at which the Feed's view was what it is now, or ""
// if the watch has yet to show a write, or is interrupted.
func (f *Partition) LastChange() string {
	s := f.store
	s.mu.RLock()
	defer s.mu.RUnlock()
	ahead := f.continuity != following || len(s.doubts)+len(s.writes) > 0
	if f.eachOverlay(func(object.Key, *overlay) { ahead = true }); ahead {
		return ""
	}
	return f.changed
}

// Reached reports whether the Feed has come as far as version. One that is
// interrupted cannot tell.
func (f *Partition) Reached(version string) bool {
	f.store.mu.RLock()
	defer f.store.mu.RUnlock()
	return f.continuity == following && (f.version == version || Older(version, f.version))
}
