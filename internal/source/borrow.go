package source

import (
	"context"
	"fmt"
	"reflect"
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
	ctx, cancel := context.WithCancel(ctx)
	// Only the key is passed on, since an event's own object may be behind the informer's store.
	changed := make(chan object.Key)
	handle := func(obj any) {
		if name, err := toolscache.DeletionHandlingObjectToName(obj); err == nil && (w.namespace == "" || name.Namespace == w.namespace) {
			select {
			case changed <- name.AsNamespacedName():
			case <-ctx.Done():
			}
		}
	}
	registration, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, obj any) { handle(obj) }, DeleteFunc: handle,
	})
	if err != nil {
		cancel()
		w.health.Failed(fmt.Errorf("cannot borrow the informer of %s: %w", s.Resource.GVK.Kind, err))
		return
	}
	defer informer.RemoveEventHandler(registration) //nolint:errcheck // It fails only for a foreign registration.
	defer cancel()

	synced := registration.HasSyncedChecker().Done()
	tick := time.NewTicker(overlayCheck)
	defer tick.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return
		case key := <-changed:
			unguard := func() {}
			if synced != nil && s.Store.HasIndexes() {
				unguard = w.guardFirstSync()
			}
			err = w.copyFromInformer(key)
			unguard()
		case <-synced:
			synced = nil
			w.health.Working()
		case <-tick.C:
			if synced != nil || informer.IsStopped() {
				w.health.Failed(fmt.Errorf("the borrowed informer of %s is not synced or has stopped; have the host start its factory, and look in the host's log", s.Resource.GVK.Kind))
			}
			err = w.copyFromInformer(w.partition.Overlaid()...)
		}
	}
	w.health.Failed(err)
}

// guardFirstSync reports a failure if an index function takes long. It may be reading
// this cache, which waits for it, and reads do not wait through a failure.
func (w *watch) guardFirstSync() (stop func()) {
	reported := make(chan struct{})
	timer := time.AfterFunc(overlayCheck, func() {
		defer close(reported)
		w.health.Failed(fmt.Errorf("an index function of %s has run for %v; it must be quick, and not read its own kind", w.source.Resource.GVK.Kind, overlayCheck))
	})
	return func() {
		if !timer.Stop() {
			<-reported
		}
	}
}

func (w *watch) copyFromInformer(keys ...object.Key) error {
	s, store := w.source, w.source.Options.Informer.GetStore()
	for _, key := range keys {
		resourceVersion := store.LastStoreSyncResourceVersion() // First, so that the object is no older.
		item, exists, _ := store.GetByKey(object.Name(key))
		var e *cache.Entry
		if exists && reflect.TypeOf(item) != s.Resource.GoType() {
			return fmt.Errorf("the borrowed informer holds %T, not %v; pass the informer of this kind", item, s.Resource.GoType())
		} else if exists && s.selects(item.(object.Object), nil) {
			e = s.Store.Indexed(s.entries.wrap(object.ShallowCopy(item.(object.Object))))
		}
		w.partition.Observe(key, e, resourceVersion)
	}
	return nil
}
