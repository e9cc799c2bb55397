package kind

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
// with our writes, since it tells no one of a bookmark.
const overlayCheck = 5 * time.Second

// borrow fills a feed from the host's informer, sharing its objects' contents.
func (k *Kind) borrow(ctx context.Context, f *feed) {
	informer := k.Options.Informer
	var ordering sync.Mutex
	mismatch := make(chan error, 1)
	// An event's own object may be behind the store, and a list's are in no order.
	observe := func(key object.Key) {
		if f.namespace != "" && key.Namespace != f.namespace {
			return
		}
		ordering.Lock()
		defer ordering.Unlock()
		version := informer.GetStore().LastStoreSyncResourceVersion() // First, so that the object is no older.
		item, exists, _ := informer.GetStore().GetByKey(object.Name(key))
		var e *cache.Entry
		if exists && reflect.TypeOf(item) != k.Resource.GoType() {
			select {
			case mismatch <- fmt.Errorf("the borrowed informer holds %T, not %v; pass the informer of this kind", item, k.Resource.GoType()):
			default:
			}
		} else if exists && k.Selects(item.(object.Object)) {
			e = k.Store.Indexed(k.entry(object.ShallowCopy(item.(object.Object))))
		}
		f.cache.Observe(key, e, version)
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
		f.health.Failed(fmt.Errorf("cannot borrow the informer of %s: %w", k.Resource.GVK.Kind, err))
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
			f.health.Failed(err)
			return
		case <-synced:
			if synced = nil; len(mismatch) == 0 {
				f.health.Working()
			}
		case <-tick.C:
			if synced != nil || informer.IsStopped() {
				f.health.Failed(fmt.Errorf("the borrowed informer of %s is not synced or has stopped; have the host start its factory, and look in the host's log", k.Resource.GVK.Kind))
			}
			for _, key := range f.cache.Overlaid() {
				observe(key)
			}
		}
	}
}
