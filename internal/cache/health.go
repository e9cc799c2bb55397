package cache

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

// Health says whether a cache has synced and its watch is working.
type Health struct {
	// changed is called with each failure, and with nil for the first success and for each recovery.
	changed  func(problem error, first bool)
	synced   chan struct{}
	answered chan struct{}
	answer   func()
	// retry cuts short the pause after a failure.
	retry chan struct{}

	mu      sync.Mutex
	problem error
	since   time.Time
}

// NewHealth returns the Health of a cache that has not started. changed may be nil.
func NewHealth(changed func(problem error, first bool)) *Health {
	if changed == nil {
		changed = func(error, bool) {}
	}
	h := &Health{changed: changed, synced: make(chan struct{}), answered: make(chan struct{}), retry: make(chan struct{}, 1)}
	h.answer = sync.OnceFunc(func() { close(h.answered) })
	return h
}

// RetryNow ends the pause after a failure whose cause is known to be gone.
func (h *Health) RetryNow() { idle.Wake(h.retry) }

// Synced is closed once the cache has been filled and is being watched.
func (h *Health) Synced() <-chan struct{} { return h.synced }

// Attempted is closed at the first success or failure.
func (h *Health) Attempted() <-chan struct{} { return h.answered }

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

// Wait returns nil once the cache can serve reads. It waits for an initial list that is
// in progress, but returns the error of one that has failed.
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

// Stopped fails the reads that still wait for the initial list.
func (h *Health) Stopped(cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.IsSynced() && h.problem == nil {
		h.problem = cause
	}
	h.answer()
}

// Failed records why the cache is not up to date.
func (h *Health) Failed(err error) { h.Set(false, err) }

// Working records that the cache is up to date.
func (h *Health) Working() { h.Set(true, nil) }

// Set combines Working and Failed, for a cache with several watches. synced must be
// true, or problem non-nil, or both.
func (h *Health) Set(synced bool, problem error) {
	h.mu.Lock()
	broken, first := h.problem != nil, synced && !h.IsSynced()
	if h.problem = problem; problem != nil && !broken {
		h.since = time.Now()
	}
	if first {
		close(h.synced)
	}
	h.answer()
	h.mu.Unlock()
	if problem != nil || broken || first {
		h.changed(problem, first && !broken)
	}
}
