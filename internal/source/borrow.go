package source

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	toolscache "k8s.io/client-go/tools/cache"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// overlayCheck is how often a borrowed store is asked whether it has caught up
// with our writes, since an informer does not report bookmarks.
const overlayCheck = 5 * time.Second

// borrow fills the partition from the host's informer, sharing its objects' contents.
func (w *watch) borrow(ctx context.Context) {
	s, informer := w.source, w.source.Options.Informer
	var ordering sync.Mutex
	mismatch := make(chan error, 1)
	// An event's own object may be behind the store, and a list's are in no order.
	observe := func(key object.Key) {
		if w.namespace != "" && key.Namespace != w.namespace {
			return
		}
		ordering.Lock()
		defer ordering.Unlock()
		resourceVersion := informer.GetStore().LastStoreSyncResourceVersion() // First, so that the object is no older.
		item, exists, _ := informer.GetStore().GetByKey(object.Name(key))
		var e *cache.Entry
		if exists && reflect.TypeOf(item) != s.Resource.GoType() {
			select {
			case mismatch <- fmt.Errorf("the borrowed informer holds %T, not %v; pass the informer of this kind", item, s.Resource.GoType()):
			default:
			}
		} else if exists && s.Options.selects(item.(object.Object)) {
			e = s.Store.Indexed(s.entries.wrap(object.ShallowCopy(item.(object.Object))))
		}
		w.partition.Observe(key, e, resourceVersion)
	}
	handle := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil {
			observe(name.AsNamespacedName())
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle,
	})
	if err != nil {
		w.health.Failed(fmt.Errorf("cannot borrow the informer of %s: %w", s.Resource.GVK.Kind, err))
		return
	}
	defer informer.RemoveEventHandler(registration) //nolint:errcheck // It fails only for a foreign registration.

	synced := registration.HasSyncedChecker().Done()
	tick := time.NewTicker(overlayCheck)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case err := <-mismatch:
			w.health.Failed(err)
			return
		case <-synced:
			if synced = nil; len(mismatch) == 0 {
				w.health.Working()
			}
		case <-tick.C:
			if synced != nil || informer.IsStopped() {
				w.health.Failed(fmt.Errorf("the borrowed informer of %s is not synced or has stopped; have the host start its factory, and look in the host's log", s.Resource.GVK.Kind))
			}
			for _, key := range w.partition.Overlaid() {
				observe(key)
			}
		}
	}
}
