package kind

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Shards come and go in bunches, and each change of a share costs a list. One
// that only frees memory can wait longer.
const (
	gainDelay = 30 * time.Millisecond
	lossDelay = time.Second
)

// holdings is the shards that a replica caches. Set.mu guards it.
type holdings struct {
	// held is what the shares are made from, and next what it is about to become.
	held, next shard.Set
	// gaining are the shards of Gain since held was last set.
	gaining shard.Set
	// gained is closed when the caches have caught up with next. It is nil unless that has grown.
	gained chan struct{}
}

// Shard makes s follow a layout. It must be called before the first Declare.
func (s *Set) Shard(layout *shard.Layout) {
	s.Layout, s.resharded, s.mislabelled = layout, make(chan struct{}, 1), queue.New(queue.Options[misfit]{})
}

func (s *Set) heldShards() shard.Set {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.holdings.held
}

// Gain adds a shard. The channel is closed once every cache has all that the
// server has of it now, so that nothing that the last holder wrote is missed.
func (s *Set) Gain(number int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &s.holdings
	if h.next, h.gaining = h.next.With(number, true), h.gaining.With(number, true); h.gained == nil {
		h.gained = make(chan struct{})
	}
	idle.Wake(s.resharded)
	return h.gained
}

// Lose takes a shard away, whose passes have ended.
func (s *Set) Lose(number int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holdings.next = s.holdings.next.With(number, false)
	idle.Wake(s.resharded)
}

// FollowShards carries out Gain and Lose until ctx ends.
func (s *Set) FollowShards(ctx context.Context) {
	for s.awaitBunch(ctx) {
		s.mu.Lock()
		gained, gaining := s.holdings.gained, s.holdings.gaining
		s.holdings = holdings{held: s.holdings.next, next: s.holdings.next}
		s.mu.Unlock()

		var running sync.WaitGroup
		for _, k := range s.All() {
			feeds := slices.DeleteFunc(k.feedsFor(""), func(*feed) bool { return gained == nil || !k.ownsWatch() })
			goals := make([]goal, len(feeds))
			for i, f := range feeds {
				goals[i] = f.owe(gaining)
			}
			k.reshare()
			if gained != nil {
				k.hidden.Store(newHidden())
			}
			for i, f := range feeds {
				running.Go(func() {
					if k.catchUp(ctx, f, goals[i], cache.NewHealth(nil)) {
						k.keepCatchingUp(f)
					}
				})
			}
		}
		if running.Wait(); gained != nil && ctx.Err() == nil {
			close(gained)
		}
	}
}

// awaitBunch returns true when there are changes, and no more have come for a moment.
func (s *Set) awaitBunch(ctx context.Context) bool {
	var due <-chan time.Time
	for {
		select {
		case <-s.resharded:
		case <-due:
			return true
		case <-ctx.Done():
			return false
		}
		s.mu.Lock()
		gaining := s.holdings.gained != nil
		s.mu.Unlock()
		if due = time.After(lossDelay); gaining {
			due = time.After(gainDelay)
		}
	}
}
