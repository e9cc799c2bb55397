package cache

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
)

// repeatAfter is how often a failure that goes on is logged again.
const repeatAfter = time.Minute

// Health says whether a cache is filled and its watch is working.
type Health struct {
	log       logr.Logger
	recovered func()
	synced    chan struct{}
	answered  chan struct{} // closed at the first success or failure
	answer    func()

	mu       sync.Mutex
	problem  error
	since    time.Time
	loggedAt time.Time
}

// NewHealth returns the Health of a cache that has not started. recovered is
// called whenever its watch works again after a failure.
func NewHealth(log logr.Logger, recovered func()) *Health {
	h := &Health{log: log, recovered: recovered, synced: make(chan struct{}), answered: make(chan struct{})}
	h.answer = sync.OnceFunc(func() { close(h.answered) })
	return h
}

// Synced is closed once the cache has been filled and is being watched.
func (h *Health) Synced() <-chan struct{} { return h.synced }

// IsSynced reports whether Synced is closed.
func (h *Health) IsSynced() bool {
	select {
	case <-h.synced:
		return true
	default:
		return false
	}
}

// Problem returns why the watch is not working and since when, or nil.
func (h *Health) Problem() (since time.Time, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.since, h.problem
}

// Wait returns nil once the cache can answer reads. It waits for a first list
// that is under way, but not for a failure to be mended.
func (h *Health) Wait(ctx context.Context) error {
	if h.IsSynced() {
		return nil
	}
	select {
	case <-h.answered:
	case <-ctx.Done():
		return fmt.Errorf("its first list has not finished: %w", context.Cause(ctx))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.IsSynced() {
		return nil
	}
	return h.problem
}

// Stopped fails the reads that still wait for a first list.
func (h *Health) Stopped(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.IsSynced() && h.problem == nil {
		h.problem = cause
	}
	h.answer()
}

// Failed notes and logs why the cache is not up to date.
func (h *Health) Failed(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.problem == nil {
		h.since = time.Now()
	}
	if h.problem == nil || h.problem.Error() != err.Error() && time.Since(h.loggedAt) >= time.Second || time.Since(h.loggedAt) >= repeatAfter {
		h.log.Error(err, "Cannot keep the cache up to date; retrying")
		h.loggedAt = time.Now()
	}
	h.problem = err
	h.answer()
}

// Working notes that the cache is up to date, and reports whether for the first time.
func (h *Health) Working() (first bool) {
	h.mu.Lock()
	broken := h.problem != nil
	h.problem = nil
	if first = !h.IsSynced(); first {
		close(h.synced)
	}
	h.answer()
	h.mu.Unlock()
	if broken {
		h.log.Info("The cache is being kept up to date again")
		h.recovered()
	}
	return first
}
