package source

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

const (
	// catchUpPatience is how long a catch-up can take before that counts as a failure.
	catchUpPatience = 10 * time.Second
	// outagePatience is how long reads wait for a catch-up that an outage holds up. It is half of a pass's default
	// deadline, so that a kind that stays down is named in the status, and does not keep all workers for ever.
	outagePatience = time.Minute
)

// CatchUp keeps a new leader from acting on a stale cache. It makes each cache
// unreadable until it holds all that the server holds now, or all that the last
// leader saw, if that left a handover. wait returns when that is done, or ctx has ended.
func (set *Set) CatchUp(ctx context.Context, handover Handover) (wait func()) {
	var running sync.WaitGroup
	for _, s := range set.All() {
		if s.takeovers.Add(1); !s.watches.areOwn() {
			continue
		}
		state := s.wakingHealth()
		s.catchingUp.Store(state)
		running.Go(func() {
			// A first list that is under way may have been answered before the election.
			if s.awaitFirstList(ctx, state) {
				for _, w := range s.watches.own() {
					switch {
					case w.reaches(ctx, handover) || !w.catchUp(ctx, w.informers.everything(), state):
					case set.Layout != nil: // The passes of the shards read it too, so this outlasts the term.
						set.background(w.retryCatchUp)
					default:
						running.Go(func() { w.retryCatchUp(ctx) })
					}
				}
			}
			s.catchingUp.CompareAndSwap(state, nil) // Also if the term is over: a standby may read what it has.
			if _, problem := s.Health.Problem(); s.Health.IsSynced() {
				state.Working()
			} else {
				state.Stopped(cmp.Or(problem, errReleased))
			}
		})
	}
	return running.Wait
}

// UpToDate returns the state of the catch-up that is under way, or else s.Health.
func (s *Source) UpToDate() *cache.Health { return cmp.Or(s.catchingUp.Load(), s.Health) }

// awaitFirstList reports whether the cache is synced. Meanwhile it passes on to state
// what is in the way, so that reads fail and do not hang.
func (s *Source) awaitFirstList(ctx context.Context, state *cache.Health) bool {
	for answered := s.Health.Attempted(); ; answered = nil {
		select {
		case <-s.Health.Synced():
			return true
		case <-answered:
			if _, problem := s.Health.Problem(); problem != nil && !s.Health.IsSynced() {
				state.Failed(problem)
			}
		case <-s.released:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// behind returns why a namespace, or any if it is empty, has not caught up, or nil.
func (ws *watchSet) behind(namespace string) error {
	if ws.source.Options.NamespaceLabels == nil && ws.source.set.Layout == nil {
		return nil
	}
	for w := ws.firstOf(&ws.troubles.behind, namespace); w != nil; w = ws.firstOf(&ws.troubles.behind, namespace) {
		if err := w.behind.Load(); err != nil {
			return *err
		}
		ws.refile(w) // It has just caught up.
	}
	return nil
}

// retryCatchUp keeps trying for a watch that is behind, while the others are served.
func (w *watch) retryCatchUp(ctx context.Context) {
	defer w.source.Store.WakeUnready()
	pauses := queue.Backoff{Base: time.Second, Max: 15 * time.Second}
	for attempt := 1; ; attempt++ {
		idle.Sleep(ctx, pauses.Delay(attempt))
		// A later catch-up that gives up leaves another error, which this one must not clear.
		cause := w.behind.Load()
		if cause == nil || !w.catchUp(ctx, w.informers.everything(), cache.NewHealth(nil)) && w.behind.CompareAndSwap(cause, nil) {
			w.source.watches.refile(w)
			return
		}
	}
}

// givesUp reports whether a catch-up goes on without this watch. One namespace, or one
// kind, must not keep all other namespaces or all shards from being served.
func (w *watch) givesUp(err error, after time.Duration) bool {
	s, refused := w.source, !api.IsServerDown(err)
	return refused && s.Options.NamespaceLabels != nil || s.set.Layout != nil && (refused && !s.Options.Optional || after > catchUpPatience)
}

// failsReads reports whether a failure, so long after a catch-up began, ends the wait of reads. The Lease is
// often the first to work again after an outage. A program can do without an optional kind, so that waits less.
func (s *Source) failsReads(err error, after time.Duration) bool {
	return !api.IsServerDown(err) || after > outagePatience || s.Options.Optional && after > catchUpPatience
}

// catchUp lists the metadata on the server, and waits until the watch has come as
// far, unless an informer's list meets the goal first. It reports whether it gave up,
// and marked the watch as behind. Until then it reports to state the failures that reads should get.
func (w *watch) catchUp(ctx context.Context, g goal, state *cache.Health) (gaveUp bool) {
	s, pauses := w.source, queue.Backoff{Base: 2 * time.Millisecond, Max: time.Second}
	var list *cache.MetadataList
	var listFor int // the informer whose selection list has
	start, logged, failures := time.Now(), false, 0
	select {
	case <-w.health.Attempted():
	case <-ctx.Done():
	}
	for attempt := 1; ctx.Err() == nil && s.notRunning() == nil && w.health.IsSynced() && slices.Contains(s.watches.covering(w.namespace), w); attempt++ {
		started, listed, nextList := w.informers.progress()
		if w.informers.reached(g) {
			return false
		} else if listFor != listed {
			list, listFor = nil, listed
		}
		var err error
		var listFailed bool
		switch cached := *w.informers.cached.Load(); {
		case started > listed || cached != s.Shards.wanted(): // An informer's list is on its way.
			_, err = w.health.Problem()
		case list == nil:
			list, err = w.listMetadata(ctx, cached)
			listFailed = err != nil
		}
		// A list of an earlier selection would drop objects, and make the next list look stale.
		if list != nil && w.informers.whileRunning(listed, func() bool { return w.partition.CatchUp(list) }) {
			return false
		}
		if err == nil && list != nil {
			err = w.whyBehind(time.Since(start))
		}
		switch {
		case err == nil || ctx.Err() != nil:
		case w.givesUp(err, time.Since(start)):
			if w.behind.Swap(&err) == nil {
				s.log.Error(err, "Cannot catch up with this cache after the election; serving the rest")
			}
			s.watches.refile(w)
			return true
		default:
			if s.failsReads(err, time.Since(start)) {
				state.Failed(err)
			}
			if !logged {
				s.log.Error(err, "Cannot catch up with the server after the election; retrying")
				logged = true
			}
		}
		if _, problem := w.health.Problem(); s.Options.Optional && problem != nil && !api.IsServerDown(problem) {
			return false // Reads are refused until its watch works again.
		}
		pause := pauses.Delay(attempt)
		if listFailed {
			failures++
			pause = api.RetryDelay(err, queue.Backoff{Base: 100 * time.Millisecond, Max: 2 * time.Second}.Delay(failures))
		}
		select {
		case <-nextList:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
	return false
}

// whyBehind returns why the watch has not come as far as a list after so long, or nil if that is to be expected.
func (w *watch) whyBehind(after time.Duration) error {
	_, problem := w.health.Problem()
	switch {
	case problem != nil && !api.IsServerDown(problem) && !w.source.Options.Optional:
		return problem
	case after > catchUpPatience:
		return cmp.Or(problem, fmt.Errorf("the watch of %s lags behind the server, and a new leader waits for it", w.source.Resource.Known().Resource))
	}
	return nil
}

// listMetadata also asks for a relist, if the list cannot be compared with the cache, or
// the server's resourceVersion has gone back.
func (w *watch) listMetadata(ctx context.Context, shards selection) (_ *cache.MetadataList, err error) {
	known, list, collection := w.partition.NewestResourceVersion(), &cache.MetadataList{}, w.collection(shards)
	collection.Metadata = true
	restart := func() { *list = cache.MetadataList{} }
	if list.ResourceVersion, err = w.source.Resource.ListPatiently(ctx, collection, restart, list.Add); err != nil {
		return nil, err
	}
	if !list.Comparable() {
		w.informers.relist()
	} else if cache.Older(list.ResourceVersion, known) {
		w.partition.Rewind(list.ResourceVersion)
		w.informers.relist()
	}
	return list, nil
}
