package cache

import (
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// PartialList is a list of a part of a Feed's objects, which spares a list of all
// when its selector widens. The watch goes on from where it was, so it first
// repeats the history that led to this list.
type PartialList struct {
	ResourceVersion string
	Entries         []*Entry
	// Selects reports whether an object with the labels of e would be in the list.
	Selects func(e *Entry) bool
	// WasOtherShard reports whether the Feed left e out before.
	WasOtherShard func(e *Entry) bool

	listed map[object.Key]bool
}

// Add takes an Addition while no watch runs. It returns the version from which
// the next watch goes on, or "" if that has to begin with a whole list.
func (f *Partition) Add(a *PartialList) string {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.closed || f.continuity != following || f.version != a.ResourceVersion && !Older(f.version, a.ResourceVersion) || f.version == "" {
		return ""
	}
	a.listed = make(map[object.Key]bool, len(a.Entries))
	for _, e := range a.Entries {
		if !e.OtherShard {
			a.listed[e.Key()] = true
			f.landmark.advance(e, false)
			s.listed(e, a.ResourceVersion)
		}
	}
	s.each(f.namespace, func(e *Entry) {
		if a.Selects(e) && !a.listed[e.Key()] { // It has gone, or has another label by now.
			s.doubts[e.Key()] = &unconfirmedWrite{since: time.Now()}
		}
	})
	// With nothing to repeat, versions may have no order, and no event would pass the list.
	if a.Entries, f.heard = nil, f.version; f.version != a.ResourceVersion {
		f.additions = append(f.additions, a)
	}
	return f.version
}

// dropAdditions forgets those that a watch at that version has left behind.
func (f *Partition) dropAdditions(version string) {
	f.additions = slices.DeleteFunc(f.additions, func(a *PartialList) bool { return Older(a.ResourceVersion, version) })
}

// repeated judges an event that may come before an Addition. If that has the
// object, the event is outdated. Otherwise it must not bring one in that is absent
// there. One that is new to the Feed, but was not asked for, may have gone since.
func (f *Partition) repeated(e *Entry) (outdated, absent, unsure bool) {
	f.dropAdditions(e.ResourceVersion())
	for _, a := range f.additions {
		switch outdated = outdated || a.listed[e.Key()]; {
		case e.OtherShard:
		case a.Selects(e):
			absent = absent || a.WasOtherShard(e) || f.store.get(e.Key()) == nil
		case a.WasOtherShard(e):
			unsure = true
		}
	}
	return outdated, absent, unsure
}
