package store

import (
	"fmt"
	"maps"
	"slices"
	"sort"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Scope is what a list or a watch covers. An empty Namespace or Name means all.
type Scope Key

func (s Scope) holds(e *Entry) bool {
	return (s.Namespace == "" || s.Namespace == e.Object.GetNamespace()) && (s.Name == "" || s.Name == e.Object.GetName())
}

// List returns the objects in scope, in order, as they were at a resourceVersion. Zero
// means now. It also returns that resourceVersion.
func (s *Store) List(scope Scope, version uint64) ([]*Entry, uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.bucket(scope.Resource)
	if version == 0 {
		return sorted(b.current(scope)), s.version, nil
	}
	later, err := s.since(b, version)
	if err != nil {
		return nil, 0, err
	}
	changed := map[Key]bool{}
	var entries []*Entry
	for _, event := range later {
		if key := event.Latest().Key(); !changed[key] {
			changed[key] = true
			if event.Before != nil && scope.holds(event.Before) {
				entries = append(entries, event.Before)
			}
		}
	}
	for _, e := range b.current(scope) {
		if !changed[e.Key()] {
			entries = append(entries, e)
		}
	}
	return sorted(entries), version, nil
}

func (b *bucket) current(scope Scope) (entries []*Entry) {
	for namespace, objects := range b.objects {
		switch {
		case scope.Namespace != "" && scope.Namespace != namespace:
		case scope.Name == "":
			entries = slices.AppendSeq(entries, maps.Values(objects))
		case objects[scope.Name] != nil:
			entries = append(entries, objects[scope.Name])
		}
	}
	return entries
}

func (s *Store) since(b *bucket, version uint64) ([]Event, error) {
	if oldest := max(s.compacted, b.trimmed); version < oldest {
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, oldest))
	}
	return b.history[sort.Search(len(b.history), func(i int) bool { return b.history[i].Version > version }):], nil
}

// Compact forgets all history. It uses up a resourceVersion, so that every earlier one has expired.
func (s *Store) Compact() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	s.compacted = s.version
	for _, b := range s.resources {
		b.history = nil
	}
}

// EndWatches ends the watches of the resources that match, after the events
// that they have been sent.
func (s *Store) EndWatches(match func(schema.GroupResource) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for resource, b := range s.resources {
		if match(resource) {
			for w := range b.watchers {
				w.end()
			}
		}
	}
}

// Close ends all watches, now and in future.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.EndWatches(func(schema.GroupResource) bool { return true })
}
