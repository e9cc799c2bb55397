package cache

import (
	"context"
	"errors"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// sharedRead is a read in flight that will confirm a key.
type sharedRead struct {
	done chan struct{}
	// err is set before done is closed.
	err error
}

// Confirm calls read, which must use BeginGet, if key is unconfirmed. If another caller's read
// is under way that began after the key was marked, it waits for that one instead. It returns
// that read's error too if shares accepts it, and otherwise tries for itself.
func (s *Store) Confirm(ctx context.Context, key object.Key, read func() error, shares func(error) bool) error {
	for s.IsUnconfirmed(key) {
		mark, shared, first := s.joinRead(key)
		if mark == nil {
			break
		} else if first {
			return s.leadRead(ctx, mark, shared, read)
		}
		select {
		case <-shared.done:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		if shared.err == nil || !errors.Is(shared.err, errAbandoned) && shares(shared.err) {
			return shared.err
		}
	}
	return nil
}

// errAbandoned stands for the result of a read whose caller's time ran out, or that panicked.
var errAbandoned = errors.New("the read was abandoned")

func (s *Store) joinRead(key object.Key) (mark *unconfirmedWrite, shared *sharedRead, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if mark = s.unconfirmed[key]; mark == nil {
		return nil, nil, false
	}
	if first = mark.read == nil; first {
		mark.read = &sharedRead{done: make(chan struct{}), err: errAbandoned}
	}
	return mark, mark.read, first
}

func (s *Store) leadRead(ctx context.Context, mark *unconfirmedWrite, shared *sharedRead, read func() error) error {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		mark.read = nil
		close(shared.done)
	}()
	err := read()
	if err == nil || ctx.Err() == nil {
		shared.err = err
	}
	return err
}
