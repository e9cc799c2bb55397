package cache

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// family is the objects that one owner controls, in no order. Store.mu guards it.
type family struct {
	members []*Entry
	// summary is nil until there are too many members to look through at each change.
	summary *familySummary
}

type familySummary struct {
	positions map[object.Key]int
	versions  map[VersionUse]int
}

// VersionUse is an API version that a child names: in the managedFields entry of Manager or, if
// Reference is set, in its reference to its owner.
type VersionUse struct {
	APIVersion, Manager string
	Applied, Reference  bool
}

// Owned returns the objects that owner controls, sorted by key.
func (s *Store) Owned(owner types.UID, in Interest) []*Entry {
	s.mu.RLock()
	s.topics.subscribe(in, ownerTopic(owner))
	found := slices.Clone(s.byOwner[owner].members)
	s.mu.RUnlock()
	in.Subscriber.CountRead(len(found))
	return Sorted(found)
}

// SubscribeToOwned subscribes like Owned.
func (s *Store) SubscribeToOwned(owner types.UID, in Interest) {
	s.topics.subscribe(in, ownerTopic(owner))
}

// MayOwnUsing reports false if no object that owner controls has a VersionUse that counts. Its
// cost does not grow with their number, and it calls counts with no lock held.
func (s *Store) MayOwnUsing(owner types.UID, counts func(VersionUse) bool) bool {
	s.mu.RLock()
	f := s.byOwner[owner]
	if f.summary == nil {
		s.mu.RUnlock()
		return len(f.members) > 0
	}
	uses := slices.Collect(maps.Keys(f.summary.versions))
	s.mu.RUnlock()
	return slices.ContainsFunc(uses, counts)
}

func (s *Store) putByOwner(old, next *Entry) {
	was, is := ownerOf(old), ownerOf(next)
	if was != "" && was == is {
		s.byOwner[is].replace(old, next)
		return
	}
	if was != "" {
		if s.byOwner[was] = s.byOwner[was].without(old); len(s.byOwner[was].members) == 0 {
			delete(s.byOwner, was)
		}
	}
	if is != "" {
		s.byOwner[is] = s.byOwner[is].with(next)
	}
}

func ownerOf(e *Entry) types.UID {
	if e == nil {
		return ""
	}
	return object.ControllerUID(e.Object)
}

func (f family) position(e *Entry) int {
	if f.summary == nil {
		return slices.Index(f.members, e)
	}
	return f.summary.positions[e.Key()]
}

func (f family) replace(old, next *Entry) {
	if f.members[f.position(old)] = next; f.summary != nil {
		f.summary.countVersions(next, 1)
		f.summary.countVersions(old, -1)
	}
}

func (f family) with(e *Entry) family {
	switch f.members = append(f.members, e); {
	case f.summary != nil:
		f.summary.add(e)
	case len(f.members) > fewObjects:
		f.summary = &familySummary{map[object.Key]int{}, map[VersionUse]int{}}
		for _, member := range f.members {
			f.summary.add(member)
		}
	}
	return f
}

// without moves the last member into the place of e.
func (f family) without(e *Entry) family {
	i, last := f.position(e), len(f.members)-1
	if f.members[i] = f.members[last]; f.summary != nil {
		f.summary.positions[f.members[i].Key()] = i
		delete(f.summary.positions, e.Key())
		f.summary.countVersions(e, -1)
	}
	f.members = slices.Delete(f.members, last, last+1)
	return f
}

func (s *familySummary) add(e *Entry) {
	position := len(s.positions)
	s.positions[e.Key()] = position
	s.countVersions(e, 1)
}

func (s *familySummary) countVersions(e *Entry, by int) {
	count := func(use VersionUse) {
		if s.versions[use] += by; s.versions[use] == 0 {
			delete(s.versions, use)
		}
	}
	owner := ownerOf(e)
	for _, ref := range e.Object.GetOwnerReferences() {
		if ref.UID == owner {
			count(VersionUse{APIVersion: ref.APIVersion, Reference: true})
		}
	}
	for claim := range e.Claims() {
		count(VersionUse{APIVersion: claim.APIVersion, Manager: claim.Manager, Applied: claim.Applied})
	}
}
