package cache

import (
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Addition is a list of a part of a Feed's objects, which spares a list of all
// when its selector widens. The watch goes on from where it was, so it first
// repeats the history that led to this list.
type Addition struct {
	Version string
	Entries []*Entry
	// Asked reports whether an object with the labels of e would be in the list.
	Asked func(e *Entry) bool
	// WasForeign reports whether the Feed left e out before.
	WasForeign func(e *Entry) bool

	listed map[object.Key]bool
}

// Add takes an Addition while no watch runs. It returns the version from which
// the next watch goes on, or "" if that has to begin with a whole list.
func (f *Feed) Add(a *Addition) string {
	s := f.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.closed || f.continuity != following || f.version != a.Version && !Older(f.version, a.Version) || f.version == "" {
		return ""
	}
	a.listed = make(map[object.Key]bool, len(a.Entries))
	for _, e := range a.Entries {
		if !e.Foreign {
			a.listed[e.Key()] = true
			f.landmark.advance(e, false)
			s.listed(e, a.Version)
		}
	}
	s.each(f.namespace, func(e *Entry) {
		if a.Asked(e) && !a.listed[e.Key()] { // It has gone, or has another label by now.
			s.doubts[e.Key()] = &Doubt{since: time.Now()}
		}
	})
	// With nothing to repeat, versions may have no order, and no event would pass the list.
	if a.Entries, f.heard = nil, f.version; f.version != a.Version {
		f.additions = append(f.additions, a)
	}
	return f.version
}

// dropAdditions forgets those that a watch at that version has left behind.
func (f *Feed) dropAdditions(version string) {
	f.additions = slices.DeleteFunc(f.additions, func(a *Addition) bool { return Older(a.Version, version) })
}

// repeated judges an event that may come before an Addition. If that has the
// object, the event is outdated. Otherwise it must not bring one in that is absent
// there. One that is new to the Feed, but was not asked for, may have gone since.
func (f *Feed) repeated(e *Entry) (outdated, absent, unsure bool) {
	f.dropAdditions(e.Version())
	for _, a := range f.additions {
		switch outdated = outdated || a.listed[e.Key()]; {
		case e.Foreign:
		case a.Asked(e):
			absent = absent || a.WasForeign(e) || f.store.get(e.Key()) == nil
		case a.WasForeign(e):
			unsure = true
		}
	}
	return outdated, absent, unsure
}
