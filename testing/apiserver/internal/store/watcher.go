package store

// backlogLimit is how far a watcher may fall behind before it is dropped, as
// the real server drops one that does not read.
const backlogLimit = 1 << 16

// Watcher queues the events of one watch. It has no goroutine.
type Watcher struct {
	store *Store
	scope Scope
	after uint64
	ready chan struct{}

	// Guarded by the store's lock.
	queue []Event
	ended bool
}

// Watch starts a watch of the changes after a resourceVersion. Zero means now.
func (s *Store) Watch(scope Scope, after uint64) (*Watcher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if after == 0 {
		after = s.version
	}
	missed, err := s.since(s.bucket(scope.Resource), after)
	if err != nil {
		return nil, err
	}
	w := s.watch(scope, after)
	for _, event := range missed {
		w.push(event)
	}
	return w, nil
}

// ListAndWatch returns the objects in scope, their resourceVersion, and a watch of all that follows.
func (s *Store) ListAndWatch(scope Scope) ([]*Entry, uint64, *Watcher) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return sorted(s.bucket(scope.Resource).current(scope)), s.version, s.watch(scope, s.version)
}

func (s *Store) watch(scope Scope, after uint64) *Watcher {
	w := &Watcher{store: s, scope: scope, after: after, ready: make(chan struct{}, 1)}
	s.bucket(scope.Resource).watchers[w] = struct{}{}
	if s.closed {
		w.end()
	}
	return w
}

func (w *Watcher) push(event Event) {
	switch {
	case event.Version <= w.after || !w.scope.holds(event.Latest()):
	case len(w.queue) == backlogLimit:
		w.end()
	default:
		w.queue = append(w.queue, event)
		w.signal()
	}
}

func (w *Watcher) end() {
	w.ended = true
	delete(w.store.bucket(w.scope.Resource).watchers, w)
	w.signal()
}

func (w *Watcher) signal() {
	select {
	case w.ready <- struct{}{}:
	default:
	}
}

// Ready receives when Take may have events.
func (w *Watcher) Ready() <-chan struct{} { return w.ready }

// Take returns the queued events. While the watch is open, they are all that there are
// up to the returned resourceVersion.
func (w *Watcher) Take() (events []Event, version uint64, open bool) {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	events, w.queue = w.queue, nil
	return events, max(w.store.version, w.after), !w.ended
}

// Stop ends the watch.
func (w *Watcher) Stop() {
	w.store.mu.Lock()
	defer w.store.mu.Unlock()
	w.end()
}
