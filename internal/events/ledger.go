package events

import (
	"errors"
	"hash/maphash"
	"math"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/queue"
)

const (
	// maxNew and maxRepeats bound the series that wait for their first write, and for a later one.
	maxNew, maxRepeats = 16384, 4096
	// crowded is the number of waiting first writes from which a topic gets no second message of its own.
	crowded = 1000
	// maxKnown bounds the series that are unsent or remembered by name.
	maxKnown = 32768
	// rememberedFor is longer than the longest default backoff and poll. Without it, the
	// Events of deleted objects would pile up for hours, and look like a leak.
	rememberedFor = 6 * time.Minute
	// repeatInterval is the least time between two writes of one series.
	repeatInterval = 5 * time.Second
	// objectBurst is the size of each of an object's buckets.
	objectBurst = 25

	// combinedPrefix is client-go's, which users know and search for.
	combinedPrefix = "(combined from similar events): "
)

var (
	errBacklog = errors.New("passes make Events faster than they can be sent")
	errReasons = errors.New("the object has Events with too many different reasons; put what varies in the message")
)

// tally is all that has to be remembered of a series for a repeat to raise its count.
type tally struct {
	// suffix ends the Kubernetes Event's name.
	suffix uint64
	// count is the number of occurrences, and sent what the server has of them.
	count, sent    int32
	first, written time.Time
	// mayExist is set while the server may have the Event from a series that was forgotten.
	mayExist bool
}

// series is the occurrences that become one Kubernetes Event: those of equal
// Events or, if it is combined, those of one topic, with the latest message.
type series struct {
	Event
	tally
	key, object id
	last        time.Time

	// These are set once, when it joins a backlog.
	backlog  *backlog
	ticket   ticket
	priority queue.Priority
	wait     time.Duration

	// urgent exempts it from the overall limit.
	urgent bool
	// refusals counts the failed writes that cannot be put down to an outage, since another Event was
	// stored before each. storedBefore is the Recorder's count at the latest.
	refusals, storedBefore int
}

func (s *series) noteFailure(stored int) {
	if stored != s.storedBefore {
		s.refusals, s.storedBefore = s.refusals+1, stored
	}
}

// ledger folds occurrences into series, and decides which of those are written and how soon.
//
// Its memory is bounded at any number of objects. The backlogs and maxKnown bound the series. The other tables
// get an entry only for a series that is admitted, which the overall rate bounds, and their entries expire.
type ledger struct {
	seed     maphash.Seed
	maxKnown int

	unsent           map[id]*series
	firsts, repeats  *backlog
	written          table[tally]
	latestInTopic    table[id]
	reasons          buckets // for the first series of a topic
	messages         buckets // for further series of a topic, until they are combined
	updates          buckets // for later writes of any series
	stamp            int64   // makes names unique when the clock has not moved
	overflowingUntil time.Time
}

func newLedger() *ledger {
	return &ledger{
		seed: maphash.MakeSeed(), maxKnown: maxKnown,
		unsent: map[id]*series{}, firsts: newBacklog(maxNew), repeats: newBacklog(maxRepeats),
		reasons:  buckets{burst: objectBurst, every: 10 * time.Second},
		messages: buckets{burst: objectBurst, every: time.Minute},
		updates:  buckets{burst: objectBurst, every: 30 * time.Second},
	}
}

// record counts an occurrence. It returns the series if that has to be queued, or an error if e is lost.
func (l *ledger) record(e Event, now time.Time) (*series, error) {
	ids := e.ids(l.seed)
	key := ids.exact
	if !l.knows(key, now) && l.combines(ids, now) {
		key, e.Message = ids.topic, clip.Text(combinedPrefix+e.Message, maxMessage)
	}
	if s := l.unsent[key]; s != nil {
		s.count, s.last, s.Message = s.count+1, now, e.Message
		return nil, nil
	}
	s := &series{Event: e, key: key, object: ids.object, last: now}
	if known, ok := l.written.get(key, now); ok {
		s.tally = known.value
		s.count++
		return l.resume(s, now), nil
	}
	return l.begin(s, ids.topic, now)
}

func (l *ledger) knows(key id, now time.Time) bool {
	_, written := l.written.get(key, now)
	return written || l.unsent[key] != nil
}

// combines reports whether a new message goes into the combined series of its topic.
func (l *ledger) combines(ids ids, now time.Time) bool {
	if l.knows(ids.topic, now) {
		return true
	}
	latest, known := l.latestInTopic.get(ids.topic, now)
	if !known || latest.value == ids.exact {
		return false
	} else if l.firsts.size >= crowded {
		return true
	}
	_, allowed := l.messages.reserve(ids.object, now, 0)
	return !allowed
}

func (l *ledger) begin(s *series, topic id, now time.Time) (*series, error) {
	var room bool
	if s.ticket, room = l.firsts.offer(s.Event); !room {
		return nil, errBacklog
	}
	var wait time.Duration
	if _, known := l.latestInTopic.get(topic, now); !known {
		var allowed bool
		if wait, allowed = l.reasons.reserve(s.object, now, rememberedFor); !allowed {
			return nil, errReasons
		}
	}
	l.latestInTopic.put(topic, s.key, now.Add(rememberedFor))
	s.count, s.first = 1, now
	if l.isFull() || now.Before(l.overflowingUntil) {
		// A name that follows from the content needs no memory: a repeat finds the Event on the server.
		s.suffix, s.mayExist = uint64(s.key), true
	} else {
		l.stamp = max(l.stamp+1, now.UnixNano())
		s.suffix = uint64(l.stamp)
	}
	return l.admit(s, l.firsts, queue.Normal, wait), nil
}

// resume returns s, which has been written before, if the backlog has room. If
// not, its count goes out with a later occurrence.
func (l *ledger) resume(s *series, now time.Time) *series {
	var room bool
	if s.ticket, room = l.repeats.offer(s.Event); !room {
		l.remember(s, now)
		return nil
	}
	delete(l.written.entries, s.key)
	wait, _ := l.updates.reserve(s.object, now, math.MaxInt64)
	return l.admit(s, l.repeats, queue.Low, max(wait, s.written.Add(repeatInterval).Sub(now)))
}

func (l *ledger) admit(s *series, b *backlog, priority queue.Priority, wait time.Duration) *series {
	b.add(s.ticket)
	s.backlog, s.priority, s.wait = b, priority, wait
	l.unsent[s.key] = s
	return s
}

// finish ends the attempts to write s. If they left occurrences that came meanwhile, it may return a series for those.
func (l *ledger) finish(s *series, stored bool, now time.Time) *series {
	l.release(s)
	if s.written = now; stored && s.sent < s.count {
		return l.resume(&series{Event: s.Event, tally: s.tally, key: s.key, object: s.object, last: s.last}, now)
	}
	l.remember(s, now)
	return nil
}

func (l *ledger) release(s *series) {
	delete(l.unsent, s.key)
	s.backlog.remove(s.ticket)
}

// remember forgets only a series that can be found again by its content.
func (l *ledger) remember(s *series, now time.Time) {
	delete(l.written.entries, s.key)
	if s.suffix == uint64(s.key) && l.isFull() {
		l.overflowingUntil = now.Add(rememberedFor)
	} else {
		l.written.put(s.key, s.tally, now.Add(rememberedFor))
	}
}

func (l *ledger) isFull() bool { return len(l.unsent)+len(l.written.entries) >= l.maxKnown }
