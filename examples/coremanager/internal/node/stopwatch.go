package node

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/leader"
)

// stopwatch times how long facts about an object have held, on this process's
// clock. The times in the objects come from other machines, and a kubelet whose
// clock is an hour slow must not look dead. A restart or a new term as leader
// sets every time to zero, which can only put an eviction off.
type stopwatch struct {
	termOf func(context.Context) (*leader.Term, bool)

	mu    sync.Mutex
	term  *leader.Term
	since map[types.UID]map[string]time.Time
}

// observe returns how long each fact has held, and forgets the object's other facts.
func (s *stopwatch) observe(ctx context.Context, object types.UID, facts ...string) map[string]time.Duration {
	term, _ := s.termOf(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	// No pass looked between two terms, and what cost the Lease may have silenced the kubelets too.
	if term != s.term {
		s.term, s.since = term, nil
	}
	known := s.since[object]
	delete(s.since, object)
	if len(facts) == 0 {
		return nil
	}
	now, since, held := time.Now(), map[string]time.Time{}, map[string]time.Duration{}
	for _, fact := range facts {
		start, ok := known[fact]
		if !ok {
			start = now
		}
		since[fact], held[fact] = start, now.Sub(start)
	}
	if s.since == nil {
		s.since = map[types.UID]map[string]time.Time{}
	}
	s.since[object] = since
	return held
}

// held is observe for one fact.
func (s *stopwatch) held(ctx context.Context, object types.UID, fact string) time.Duration {
	return s.observe(ctx, object, fact)[fact]
}

func (s *stopwatch) forget(object types.UID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, object)
}
