package idle

import (
	"context"
	"sync"
)

// Lock is a mutex that may be held across requests: a waiter gives up when its context ends,
// and testing/synctest counts it as blocked. The zero Lock is ready for use.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Acquire returns the context's error, or else nil, and then Release must follow.
func (l *Lock) Acquire(ctx context.Context) error {
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	select {
	case l.held <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Release lets the next waiter in.
func (l *Lock) Release() { <-l.held }

// Locks has a Lock for each key that is in use. The zero Locks is ready for use.
type Locks[K comparable] struct {
	mu    sync.Mutex
	inUse map[K]*countedLock
}

type countedLock struct {
	Lock
	users int
}

// Acquire is [Lock.Acquire] for one key.
func (ls *Locks[K]) Acquire(ctx context.Context, key K) (release func(), _ error) {
	l := ls.count(key, 1)
	if err := l.Acquire(ctx); err != nil {
		ls.count(key, -1)
		return nil, err
	}
	return func() { l.Release(); ls.count(key, -1) }, nil
}

func (ls *Locks[K]) count(key K, change int) *countedLock {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.inUse == nil {
		ls.inUse = map[K]*countedLock{}
	}
	l := ls.inUse[key]
	if l == nil {
		l = &countedLock{}
		ls.inUse[key] = l
	}
	if l.users += change; l.users == 0 {
		delete(ls.inUse, key)
	}
	return l
}
