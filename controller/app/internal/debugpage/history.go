package debugpage

import (
	"container/list"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller/app/internal/metrics"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// The bounds of what the debug page remembers.
const (
	historyBytes = 16 << 20
	maxPasses    = 8
	maxSteps     = 32
	maxText      = 1024
	// maxUneventful is how many objects are remembered before dull first passes no longer are.
	maxUneventful = 1000
)

// passRecord is a loop.Record without its objects and errors, which could hold
// on to any amount of memory.
type passRecord struct {
	Start        time.Time    `json:"start"`
	Cause        string       `json:"cause"`
	Waited       duration     `json:"waited"`
	Took         duration     `json:"took"`
	Steps        []stepRecord `json:"steps,omitempty"`
	OmittedSteps int          `json:"omittedSteps,omitempty"`
	Result       string       `json:"result"`
	Error        string       `json:"error,omitempty"`
	Timer        string       `json:"timer,omitempty"`
	TimerAfter   duration     `json:"timerAfter,omitempty"`
}

type stepRecord struct {
	Verb  string `json:"verb"`
	Kind  string `json:"kind"`
	Name  string `json:"name,omitempty"`
	Write bool   `json:"write,omitempty"`
	Note  string `json:"note,omitempty"`
}

// duration reads as "1.5s", in JSON too.
type duration time.Duration

func (d duration) String() string {
	unit := time.Microsecond
	for unit < time.Second && time.Duration(d) > 1000*unit {
		unit *= 10
	}
	return time.Duration(d).Round(unit).String()
}

func (d duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

func recordOf(r loop.Record) passRecord {
	p := passRecord{
		Start: r.Start.UTC(), Cause: shorten(r.Cause.String()), Waited: duration(r.Waited), Took: duration(r.Duration),
		Result: metrics.ResultOf(r), Error: textOf(r.Err), Timer: r.Next.Why, TimerAfter: duration(r.Next.After),
	}
	steps := r.Steps
	if len(steps) > maxSteps { // The end has the writes and the failure.
		p.OmittedSteps = len(steps) - maxSteps
		steps = slices.Concat(steps[:maxSteps/2], steps[len(steps)-maxSteps/2:])
	}
	p.Steps = make([]stepRecord, len(steps))
	for i, s := range steps {
		p.Steps[i] = stepRecord{s.Verb, s.Kind, shorten(s.Name), s.Write, shorten(s.Note)}
	}
	return p
}

// shorten copies, so that a short piece of a long text does not keep all of it.
func shorten(text string) string { return strings.Clone(clip.Text(text, maxText)) }

func (p passRecord) troubled() bool {
	return p.Result != metrics.ResultSuccess && p.Result != metrics.ResultSkipped
}

// repeats reports whether both are polls that found the same and wrote nothing.
// Only the last of those is kept, so that they do not push out what led to the wait.
func (p passRecord) repeats(earlier passRecord) bool {
	return p.Cause == loop.Poll && earlier.Cause == loop.Poll && p.Result == earlier.Result && p.Error == earlier.Error &&
		slices.Equal(p.Steps, earlier.Steps) && !slices.ContainsFunc(p.Steps, func(s stepRecord) bool { return s.Write })
}

type trailKey struct {
	controller string
	object     object.Key
}

// trail is the last passes of one controller over one object, newest first.
// Its passes are replaced and never edited, so a copy can be read unlocked.
type trail struct {
	trailKey
	uid    types.UID
	passes []passRecord
}

// size errs on the high side of what the trail takes from the heap.
func (t trail) size() int {
	const perTrail, perPass, perStep = 384, 192, 112
	n := perTrail + len(t.object.Namespace) + len(t.object.Name)
	for _, p := range t.passes {
		n += perPass + len(p.Cause) + len(p.Error)
		for _, s := range p.Steps {
			n += perStep + len(s.Name) + len(s.Note)
		}
	}
	return n
}

// shelf holds trails in the order of their last passes, newest first.
type shelf struct {
	list.List
	size int
}

// history keeps trails within a budget of bytes. Objects in trouble are the
// ones that people ask about, so the others cannot push them out.
type history struct {
	budget int
	// crowded is set while uneventful passes are not worth their memory.
	crowded atomic.Bool

	mu             sync.Mutex
	trails         map[trailKey]*list.Element
	fine, troubled shelf
}

func newHistory(budget int) *history {
	return &history{budget: budget, trails: map[trailKey]*list.Element{}}
}

// uneventful reports whether a pass only found, at the start, that all was well.
func uneventful(r loop.Record) bool {
	return r.Cause.What == loop.Start && r.Err == nil && !slices.ContainsFunc(r.Steps, func(s pass.Step) bool { return s.Write })
}

func (h *history) observe(r loop.Record) {
	// After an election, the object may have a trail that ends in a failure.
	if h.crowded.Load() && uneventful(r) && h.get(trailKey{r.Controller, r.Key}).passes == nil {
		return
	}
	t := trail{trailKey{r.Controller, r.Key}, r.Found.GetUID(), []passRecord{recordOf(r)}}
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.trails[t.trailKey]; e != nil {
		if old := h.remove(e); old.uid == t.uid {
			if t.passes[0].repeats(old.passes[0]) {
				old.passes = old.passes[1:]
			}
			t.passes = slices.Concat(t.passes, old.passes[:min(len(old.passes), maxPasses-1)])
		}
	}
	s := h.shelfOf(t)
	h.trails[t.trailKey] = s.PushFront(t)
	s.size += t.size()
	h.crowded.Store(len(h.trails) >= maxUneventful)
	for h.fine.size+h.troubled.size > h.budget {
		if h.troubled.size > h.budget/4*3 {
			h.remove(h.troubled.Back())
		} else {
			h.remove(h.fine.Back())
		}
	}
}

func (h *history) shelfOf(t trail) *shelf {
	if t.passes[0].troubled() {
		return &h.troubled
	}
	return &h.fine
}

func (h *history) remove(e *list.Element) trail {
	t := e.Value.(trail)
	s := h.shelfOf(t)
	s.Remove(e)
	s.size -= t.size()
	delete(h.trails, t.trailKey)
	return t
}

func (h *history) get(key trailKey) trail {
	h.mu.Lock()
	defer h.mu.Unlock()
	if e := h.trails[key]; e != nil {
		return e.Value.(trail)
	}
	return trail{}
}

// all returns the trails of objects in trouble, and then the others.
func (h *history) all() []trail {
	h.mu.Lock()
	defer h.mu.Unlock()
	trails := make([]trail, 0, len(h.trails))
	for _, s := range []*shelf{&h.troubled, &h.fine} {
		for e := s.Front(); e != nil; e = e.Next() {
			trails = append(trails, e.Value.(trail))
		}
	}
	return trails
}
