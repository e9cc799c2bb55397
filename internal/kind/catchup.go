package kind

import (
	"context"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
		if !k.Health.IsSynced() {
			continue // Its first list is still to come, and is consistent.
		}
		fresh := cache.NewHealth(k.log, func() {})
		k.fresh.Store(fresh)
		running.Go(func() {
			k.catchUp(ctx, fresh)
			_, problem := fresh.Problem()
			fresh.Working() // Also if the term is over: a standby may read what it has.
			if problem != nil {
				k.Store.WakeAll()
			}
		})
	}
	return running.Wait
}

func (k *Kind) catchUp(ctx context.Context, fresh *cache.Health) {
	pauses := queue.Backoff{Base: 2 * time.Millisecond, Max: time.Second}
	var census *cache.Census
	start := time.Now()
	for attempt := 1; ctx.Err() == nil && k.state() == nil; attempt++ {
		var err error
		if census == nil {
			taken := &cache.Census{}
			taken.Version, err = k.Resource.EachMetadata(ctx, "", metav1.ListOptions{}, func(obj *metav1.PartialObjectMetadata) { taken.Add(obj) })
			if err == nil {
				census = taken
			}
		}
		if census != nil && k.Store.CatchUp(census) {
			return
		}
		if err == nil && time.Since(start) > catchUpPatience {
			err = fmt.Errorf("cannot lead with it: the watch of %s lags behind the server", k.Resource.Known().Resource)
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
