package node

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// stopwatch times how long facts about an object have held, on this process's
// clock. The times in the objects come from other machines, and a kubelet whose
// clock is an hour slow must not look dead. A restart sets every time to zero,
// which can only put an eviction off.
type stopwatch struct {
	mu    sync.Mutex
	since map[types.UID]map[string]time.Time
}

// observe returns how long each fact has held, and forgets the object's other facts.
func (s *stopwatch) observe(object types.UID, facts ...string) map[string]time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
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
func (s *stopwatch) held(object types.UID, fact string) time.Duration {
	return s.observe(object, fact)[fact]
}

func (s *stopwatch) forget(object types.UID) { s.observe(object) }
