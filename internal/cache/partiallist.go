package cache

import (
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// PartialList lists only the objects that a Partition gains when its label selector widens, which
// avoids a full relist. The watch then resumes from its old resourceVersion with the wider
// selector, so it first replays events that are older than this list.
type PartialList struct {
	ResourceVersion string
	Entries         []*Entry
	// Selects reports whether the list's selector matches the labels of e.
	Selects func(e *Entry) bool
	// WasOtherShard reports whether e was outside the Partition's shards before the list.
	WasOtherShard func(e *Entry) bool

	listed map[object.Key]bool
}

// AddPartialList stores a PartialList. No watch may be running. It returns the resourceVersion from
// which to resume the watch, or "" if a full relist is needed.
func (p *Partition) AddPartialList(list *PartialList) string {
	s := p.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.closed || p.continuity != continuous || p.resourceVersion != list.ResourceVersion && !Older(p.resourceVersion, list.ResourceVersion) || p.resourceVersion == "" {
		return ""
	}
	list.listed = make(map[object.Key]bool, len(list.Entries))
	for _, e := range list.Entries {
		if !e.OtherShard {
			list.listed[e.Key()] = true
			p.latest.advance(e, false)
			s.applyListed(e, list.ResourceVersion)
		}
	}
	s.each(p.namespace, func(e *Entry) {
		if list.Selects(e) && !list.listed[e.Key()] { // It was deleted or relabelled.
			s.unconfirmed[e.Key()] = &unconfirmedWrite{since: time.Now()}
		}
	})
	// With no events to replay, the list is not kept: if resourceVersions have no order, it
	// would hide all later events.
	if list.Entries, p.watchRV = nil, p.resourceVersion; p.resourceVersion != list.ResourceVersion {
		p.partialLists = append(p.partialLists, list)
	}
	return p.resourceVersion
}

// dropPartialLists forgets the lists that a watch at resourceVersion rv has passed.
func (p *Partition) dropPartialLists(rv string) {
	p.partialLists = slices.DeleteFunc(p.partialLists, func(list *PartialList) bool { return Older(list.ResourceVersion, rv) })
}

// checkReplay compares a watch event with the partial lists that are newer than it.
// outdated means that a list has the object. absent means that a list would have had it
// and did not, so the event must not add it. unsure means that the object is new to the
// Partition and no list selected it, so it may have been deleted since.
func (p *Partition) checkReplay(e *Entry) (outdated, absent, unsure bool) {
	p.dropPartialLists(e.ResourceVersion())
	for _, list := range p.partialLists {
		switch outdated = outdated || list.listed[e.Key()]; {
		case e.OtherShard:
		case list.Selects(e):
			absent = absent || list.WasOtherShard(e) || p.store.get(e.Key()) == nil
		case list.WasOtherShard(e):
			unsure = true
		}
	}
	return outdated, absent, unsure
}
