package kind

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// catchUpPatience is how long reads wait for a lagging watch before they fail.
const catchUpPatience = 10 * time.Second

// CatchUp makes each cache unreadable until it holds all that the server holds
// now, so that a new leader does not act on what its predecessor has changed.
// wait returns when that is done, or ctx has ended.
func (s *Set) CatchUp(ctx context.Context) (wait func()) {
	var running sync.WaitGroup
	for _, k := range s.All() {
		// A first list that is still to come is consistent anyway.
		if !k.Health.IsSynced() || k.Options.Mode == Uncached || k.Options.Informer != nil {
			continue
		}
		fresh := k.newHealth(k.log, func(error) {})
		k.fresh.Store(fresh)
		running.Go(func() {
			for _, f := range k.feedsFor("") {
				k.catchUp(ctx, f, fresh)
			}
			fresh.Working() // Also if the term is over: a standby may read what it has.
		})
	}
	return running.Wait
}

func (k *Kind) catchUp(ctx context.Context, f *feed, fresh *cache.Health) {
	pauses := queue.Backoff{Base: 2 * time.Millisecond, Max: time.Second}
	collection := k.collection(f.namespace)
	collection.Metadata = true
	var census *cache.Census
	start := time.Now()
	for attempt := 1; ctx.Err() == nil && k.state() == nil && f.health.IsSynced() && slices.Contains(k.feedsFor(f.namespace), f); attempt++ {
		var err error
		if census == nil {
			taken := &cache.Census{}
			if taken.Version, err = k.Resource.Each(ctx, collection, taken.Add); err == nil {
				census = taken
			}
		}
		if census != nil && f.cache.CatchUp(census) {
			return
		}
		if err == nil && time.Since(start) > catchUpPatience {
			err = fmt.Errorf("the watch of %s lags behind the server, and a new leader waits for it", k.Resource.Known().Resource)
		}
		if err != nil && ctx.Err() == nil {
			fresh.Failed(err)
		}
		cache.Sleep(ctx, pauses.Delay(attempt))
	}
}

// Fresh returns the state of the latest catch-up, or else of the first list.
func (k *Kind) Fresh() *cache.Health {
	if fresh := k.fresh.Load(); fresh != nil {
		return fresh
	}
	return k.Health
}
