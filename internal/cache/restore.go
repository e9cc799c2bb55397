package cache

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// A server that was restored from a backup accepts a watch from a resourceVersion
// of the history that it has lost, and says nothing of it. But a restore breaks
// every watch. So after a break the Feed counts as interrupted, until either the
// server has been checked or a list has replaced the view.

// restartTime is less than any API server takes to restart. After a longer outage
// we list without further proof, since a restored server may have overtaken us by
// then. One that has merely restarted would mostly demand that list anyway.
const restartTime = time.Second

// errRelist ends a watch that cannot be trusted to go on from the view.
var errRelist = errors.New("the server may have lost what the cache has")

// landmark is the latest change that a Feed has seen. A restore that undid any
// change undid that one.
type landmark struct {
	key     object.Key
	uid     types.UID
	version string
	deleted bool
}

func (l *landmark) advance(e *Entry, deleted bool) {
	if !e.OtherShard && Older(l.version, e.ResourceVersion()) {
		*l = landmark{e.Key(), e.Object.GetUID(), e.ResourceVersion(), deleted}
	}
}

// heldBy reports whether the server's present object of that name, or nil, shows
// that the change still stands.
func (l landmark) heldBy(obj object.Object) bool {
	exists := obj != nil && obj.GetUID() == l.uid
	if l.deleted {
		return !exists
	}
	return exists && !Older(obj.GetResourceVersion(), l.version)
}

// lastWatch is the watch that an Informer opened last, since its last list.
type lastWatch struct {
	opened  time.Time
	timeout time.Duration
}

// broke reports whether the watch ended before its time.
func (w lastWatch) broke() bool { return time.Since(w.opened) < w.timeout }

// checkHistory returns errRelist unless the server still has what the Feed has
// seen. It costs a list of one object's metadata.
func (i *Informer) checkHistory(ctx context.Context) error {
	known, mark, c := i.Partition.Newest(), i.Partition.latestChange(), i.Collection
	c.Metadata = true
	if mark.version != "" { // Otherwise the collection is empty.
		c.Namespace = mark.key.Namespace
		c.Fields = strings.Trim(c.Fields+","+fields.OneTermEqualSelector("metadata.name", mark.key.Name).String(), ",")
	}
	var found object.Object
	version, err := i.Resource.Each(ctx, c, func(obj object.Object) { found = obj })
	switch {
	case err != nil && resumable(err):
		return err
	case err != nil: // The list reports it, if it fails too.
		return errRelist
	case version != "" && Older(version, known):
		i.Partition.Rewind(version)
		return errRelist
	case mark.version != "" && !mark.heldBy(found):
		return errRelist
	}
	return nil
}

// Newest returns the highest resourceVersion that the Feed knows of. A consistent
// list that begins later cannot have a lower one, unless the server was restored.
func (f *Partition) Newest() string {
	f.store.mu.RLock()
	defer f.store.mu.RUnlock()
	return f.newest()
}

func (f *Partition) newest() string {
	newest := f.version
	f.eachOverlay(func(_ object.Key, o *overlay) {
		if Older(newest, o.version) {
			newest = o.version
		}
	})
	return newest
}

func (f *Partition) latestChange() landmark {
	f.store.mu.RLock()
	defer f.store.mu.RUnlock()
	return f.landmark
}

// interrupt notes that the watch has broken.
func (f *Partition) interrupt() {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.continuity == following {
		f.continuity = interrupted
	}
}

// confirm notes that the watch goes on from the view. It reports false if the
// Feed has been rewound meanwhile.
func (f *Partition) confirm() bool {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	if f.continuity == interrupted {
		f.continuity = following
	}
	return f.continuity == following
}

// noticeRestore rewinds an interrupted Feed if the result of a write is older than
// what was known before it. Otherwise reads would lack that write until the watch
// is back. base is nil for a create. It needs the Store's lock.
func (w *Write) noticeRestore(base, result *Entry) {
	f := w.store.feed(w.key.Namespace)
	if f == nil || f.continuity != interrupted || result.Unwatched() {
		return
	}
	if base != nil && Older(result.ResourceVersion(), base.ResourceVersion()) || base == nil && !w.store.get(w.key).Is(result.Object) && !Older(w.reached, result.ResourceVersion()) {
		f.rewind("")
	}
}

// Rewind takes the news that the server has gone back to version. A list must follow.
func (f *Partition) Rewind(version string) {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.rewind(version)
}

// rewind forgets all that rests on the order of resourceVersions.
func (f *Partition) rewind(version string) {
	if f.closed {
		return
	}
	f.continuity, f.version, f.heard, f.beforeList, f.additions = rewound, version, version, "", nil
	f.eachOverlay(func(key object.Key, _ *overlay) { delete(f.store.overlays, key) })
}

// beginList notes what is known before a consistent list is asked for. That list
// supersedes it, whatever their resourceVersions say.
func (f *Partition) beginList() {
	f.store.mu.Lock()
	defer f.store.mu.Unlock()
	f.beforeList = f.newest()
	f.eachOverlay(func(_ object.Key, o *overlay) { o.beforeList = true })
}
