package loop

import (
	"sync"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// locks keeps a pass that ignored the end of one term from overlapping with a
// pass of the next.
type locks struct {
	mu sync.Mutex
	// held has, for each key in a pass, the loop that waits for it, or nil.
	held map[object.Key]*Loop
}

// try takes key. If it cannot, l gets a pass over key once that is free.
func (locks *locks) try(key object.Key, l *Loop) bool {
	locks.mu.Lock()
	defer locks.mu.Unlock()
	if _, taken := locks.held[key]; taken {
		locks.held[key] = l
		return false
	}
	if locks.held == nil {
		locks.held = map[object.Key]*Loop{}
	}
	locks.held[key] = nil
	return true
}

func (locks *locks) release(key object.Key) {
	locks.mu.Lock()
	waiting := locks.held[key]
	delete(locks.held, key)
	locks.mu.Unlock()
	if waiting != nil {
		waiting.Enqueue(key)
	}
}
