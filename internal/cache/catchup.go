package cache

import (
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Census is which objects existed at one version of the server.
//
// A list's version is that of the whole cluster, and a quiet resource's watch
// may not tell of it for a minute. But once the watch has delivered the newest
// listed object, all that can be missing are deletions, and the census has those.
type Census struct {
	Version string
	newest  string
	uids    map[types.UID]bool
}

// Add counts an object.
func (c *Census) Add(obj object.Object) {
	if c.uids == nil {
		c.uids = map[types.UID]bool{}
	}
	c.uids[obj.GetUID()] = true
	if older(c.newest, obj.GetResourceVersion()) {
		c.newest = obj.GetResourceVersion()
	}
}

// CatchUp brings the Store to the census's version. It reports false if the
// watch has to deliver more first.
func (s *Store) CatchUp(c *Census) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if older(s.version, c.newest) {
		return false
	}
	if !older(s.version, c.Version) {
		return true
	}
	s.version = c.Version
	for key, o := range s.overlays {
		if o.watched != nil && !c.uids[o.watched.Object.GetUID()] {
			o.watched = nil
		}
		s.watched(key, o.watched)
	}
	for _, names := range s.view {
		for _, e := range names {
			if s.overlays[e.Key()] == nil && !c.uids[e.Object.GetUID()] {
				s.show(e.Key(), nil)
			}
		}
	}
	return true
}
