package kind

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// catchUpPatience is how long reads wait for a lagging watch before they fail.
const catchUpPatience = 10 * time.Second

// CatchUp makes each cache unreadable until it holds all that the server holds
// now, or all that parting says its predecessor saw, so that a new leader does not
// act on what that has changed.
// wait returns when that is done, or ctx has ended.
func (s *Set) CatchUp(ctx context.Context, parting Versions) (wait func()) {
	var running sync.WaitGroup
	for _, k := range s.All() {
		k.hidden.Store(newHidden()) // A standby follows no children.
		if !k.ownsWatch() {
			continue
		}
		fresh := cache.NewHealth(func(problem error, _ bool) {
			if problem == nil {
				k.Store.WakeUnready()
			}
		})
		k.fresh.Store(fresh)
		running.Go(func() {
			// A first list that is under way may have been answered before the election.
			if k.awaitFirstList(ctx, fresh) {
				for _, f := range k.feedsFor("") {
					if k.inherits(ctx, f, parting) {
						continue
					}
					if gaveUp := k.catchUp(ctx, f, f.present(), fresh); gaveUp && s.Layout != nil {
						k.keepCatchingUp(f)
					} else if gaveUp {
						running.Go(func() { k.catchUpAlone(ctx, f) })
					}
				}
			}
			k.fresh.CompareAndSwap(fresh, nil) // Also if the term is over: a standby may read what it has.
			if _, problem := k.Health.Problem(); k.Health.IsSynced() {
				fresh.Working()
			} else {
				fresh.Stopped(cmp.Or(problem, errReleased))
			}
		})
	}
	return running.Wait
}

// awaitFirstList reports whether the cache is synced. Meanwhile it passes on what
// is in the way, so that reads fail and do not hang.
func (k *Kind) awaitFirstList(ctx context.Context, fresh *cache.Health) bool {
	of := k.Health
	for answered := of.Answered(); ; answered = nil {
		select {
		case <-of.Synced():
			return true
		case <-answered:
			if _, problem := of.Problem(); problem != nil {
				fresh.Failed(problem)
			}
		case <-k.released:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// catchUpAlone keeps trying for a feed that is behind, while the others are served.
func (k *Kind) catchUpAlone(ctx context.Context, f *feed) {
	defer k.Store.WakeUnready()
	pauses := queue.Backoff{Base: time.Second, Max: 15 * time.Second}
	for attempt := 1; ; attempt++ {
		idle.Sleep(ctx, pauses.Delay(attempt))
		// A later catch-up that gives up leaves another mark, which this one must not clear.
		mark := f.behind.Load()
		if mark == nil || !k.catchUp(ctx, f, f.present(), cache.NewHealth(nil)) && f.behind.CompareAndSwap(mark, nil) {
			return
		}
	}
}

// keepCatchingUp is catchUpAlone beyond any one term, since other shards' passes read the feed too.
func (k *Kind) keepCatchingUp(f *feed) {
	s := k.set
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx := s.running; !s.stopped {
		s.informers.Go(func() { k.catchUpAlone(ctx, f) })
	}
}

// behind returns why a namespace, or any if it is empty, has not caught up.
func (k *Kind) behind(namespace string) error {
	if k.Options.NamespaceLabels == nil && k.set.Layout == nil {
		return nil
	}
	for _, f := range k.feedsFor(namespace) {
		if err := f.behind.Load(); err != nil {
			return *err
		}
	}
	return nil
}

// givesUp reports whether a catch-up goes on without a feed. One tenant, or one
// kind, must not keep all others or all shards from being served.
func (k *Kind) givesUp(err error, after time.Duration) bool {
	refused := !api.IsServerDown(err)
	return refused && k.Options.NamespaceLabels != nil || k.set.Layout != nil && (refused && !k.Options.Optional || after > catchUpPatience)
}

// catchUp brings a feed up to the present, unless a list meets the goal first.
// It reports whether it gave up, and marked the feed as behind.
func (k *Kind) catchUp(ctx context.Context, f *feed, g goal, fresh *cache.Health) (gaveUp bool) {
	pauses := queue.Backoff{Base: 2 * time.Millisecond, Max: time.Second}
	var census *cache.MetadataList
	var counted int // the informer whose share the census is of
	start, logged := time.Now(), false
	select {
	case <-f.health.Answered():
	case <-ctx.Done():
	}
	for attempt := 1; ctx.Err() == nil && k.state() == nil && f.health.IsSynced() && slices.Contains(k.feedsFor(f.namespace), f); attempt++ {
		begun, done, listed := f.state()
		if f.reached(g) {
			return false
		} else if counted != done {
			census, counted = nil, done
		}
		var err error
		switch s := *f.filled.Load(); {
		case begun > done || s != k.share(): // Another list is on its way.
			_, err = f.health.Problem()
		case census == nil:
			census, err = k.takeCensus(ctx, f, s)
		}
		if census != nil && f.applyCensus(census, done) {
			return false
		}
		if err == nil && census != nil && time.Since(start) > catchUpPatience {
			err = fmt.Errorf("the watch of %s lags behind the server, and a new leader waits for it", k.Resource.Known().Resource)
		}
		if err != nil && ctx.Err() == nil && k.givesUp(err, time.Since(start)) {
			if f.behind.Swap(&err) == nil {
				k.log.Error(err, "Cannot catch up with this cache after the election; serving the rest")
			}
			return true
		}
		if err != nil && ctx.Err() == nil {
			if fresh.Failed(err); !logged {
				k.log.Error(err, "Cannot catch up with the server after the election; retrying")
				logged = true
			}
		}
		if _, problem := f.health.Problem(); k.Options.Optional && problem != nil && !api.IsServerDown(problem) {
			return false // Reads are refused until its watch works again.
		}
		select {
		case <-listed:
		case <-time.After(pauses.Delay(attempt)):
		case <-ctx.Done():
		}
	}
	return false
}

// takeCensus also has the feed list again, if the census shows that the server has gone back.
func (k *Kind) takeCensus(ctx context.Context, f *feed, s share) (_ *cache.MetadataList, err error) {
	known, census, collection := f.cache.Newest(), &cache.MetadataList{}, k.collectionOf(f.namespace, s)
	collection.Metadata = true
	if census.ResourceVersion, err = k.Resource.Each(ctx, collection, census.Add); err != nil {
		return nil, err
	}
	if census.ResourceVersion != "" && cache.Older(census.ResourceVersion, known) {
		f.cache.Rewind(census.ResourceVersion)
		f.relist()
	}
	return census, nil
}

// applyCensus reports whether the feed has caught up. A census of an earlier
// informer's share would drop objects, and make the next list look stale.
func (f *feed) applyCensus(census *cache.MetadataList, informer int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.begun == informer && f.cache.CatchUp(census)
}

// OnlyTenantsRefuse reports whether all that is wrong with the cache is that some
// namespaces of NamespaceLabels give no rights.
func (k *Kind) OnlyTenantsRefuse() bool {
	k.reviewMu.Lock()
	defer k.reviewMu.Unlock()
	if k.Options.NamespaceLabels == nil || !k.hasScope || k.scopeProblem != nil {
		return false
	}
	served := false
	for _, f := range k.feedsFor("") {
		_, problem := f.health.Problem()
		if api.IsServerDown(problem) {
			return false
		}
		served = served || problem == nil
	}
	return served
}

// Fresh returns the state of the latest catch-up, or else of the first list.
func (k *Kind) Fresh() *cache.Health {
	if fresh := k.fresh.Load(); fresh != nil {
		return fresh
	}
	return k.Health
}
