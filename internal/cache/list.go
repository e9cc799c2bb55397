package cache

import "k8s.io/apimachinery/pkg/labels"

// fewObjects is how many objects are quicker to look through than to index.
const fewObjects = 16

// List returns the objects that match selector, which may be nil, in one
// namespace or, if that is empty, in all. They are sorted by key.
func (s *Store) List(namespace string, selector labels.Selector, in Interest) []*Entry {
	q := newQuery(namespace, selector)
	var found []*Entry
	collect := func(e *Entry) {
		if q.matchesLabels(e) {
			found = append(found, e)
		}
	}
	indexed := len(q.terms) > 0 && s.indexLabelsFor(namespace)
	s.mu.RLock()
	if s.topics.subscribeToList(in, q); indexed {
		s.byLabel.candidates(q, collect)
	} else {
		s.each(namespace, collect)
	}
	s.mu.RUnlock()
	in.Subscriber.CountRead(len(found))
	return Sorted(found)
}

// indexLabelsFor reports whether a list by label in a namespace should use the label index, and
// builds that if need be. A program with no such list never pays for it.
func (s *Store) indexLabelsFor(namespace string) bool {
	s.mu.RLock()
	built, size := s.byLabel != nil, s.size
	if namespace != "" {
		size = len(s.view[namespace])
	}
	s.mu.RUnlock()
	if built || size <= fewObjects {
		return built
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byLabel == nil {
		s.byLabel = newLabelIndex(s.size)
		s.each("", func(e *Entry) { s.byLabel.update(e.Key(), nil, e) })
	}
	return true
}

// SubscribeToList subscribes like List, for a reader that asks the server next.
func (s *Store) SubscribeToList(namespace string, selector labels.Selector, in Interest) {
	s.topics.subscribeToList(in, newQuery(namespace, selector))
}
