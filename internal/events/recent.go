package events

import (
	"container/list"
	"time"
)

const (
	// remembered is how many sent Events are kept, so that a repeat raises a count and makes no new Event.
	remembered = 4096
	// rememberedFor is longer than the longest default backoff and poll. Without it, the
	// Events of deleted objects would pile up for hours, and look like a leak.
	rememberedFor = 6 * time.Minute
)

// recent holds the Events that were written lately. The zero value is empty.
type recent struct {
	byEvent map[Event]*list.Element
	order   list.List // of sentEvent, the oldest first
}

type sentEvent struct {
	Event
	*series
}

// add requires that e is absent, as it is after take.
func (r *recent) add(e Event, s *series) {
	if r.byEvent == nil {
		r.byEvent = map[Event]*list.Element{}
	}
	r.byEvent[e] = r.order.PushBack(sentEvent{e, s})
	if r.order.Len() > remembered {
		r.remove(r.order.Front())
	}
}

// take removes the series of e and returns it, or nil if there is none.
func (r *recent) take(e Event, now time.Time) *series {
	for oldest := r.order.Front(); oldest != nil; oldest = r.order.Front() {
		if now.Sub(oldest.Value.(sentEvent).written) <= rememberedFor {
			break
		}
		r.remove(oldest)
	}
	if element := r.byEvent[e]; element != nil {
		return r.remove(element)
	}
	return nil
}

func (r *recent) remove(element *list.Element) *series {
	sent := r.order.Remove(element).(sentEvent)
	delete(r.byEvent, sent.Event)
	return sent.series
}
