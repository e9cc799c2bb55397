package apply

import (
	"slices"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// memory is what the applies to one Source have shown, and its cache cannot.
// Forgetting it costs a request, or leaves in place what looks like another writer's addition.
type memory struct {
	source *source.Source
	fights *fights

	mu       sync.Mutex
	restores int64
	outcomes map[object.Key]map[string]outcome // by field manager
	// managers are those that have applied children.
	managers []string
	// taken has the last version of a child in which all that we had applied was ours, until the next apply.
	taken map[object.Key]*cache.Entry
	// parsed has the fields that managers own, by their text.
	parsed     map[string]*fieldset.Owned
	parsedSize int
}

// outcome says when an apply need not be sent again.
type outcome struct {
	// rewritten sums up a request, and the result that admission made of it.
	rewritten fieldset.Fingerprint
	// checked sums up a request and the resourceVersion that it would not change, for
	// an object whose contents are not cached.
	checked fieldset.Fingerprint
	// converged is for the same objects, and mustSee is set if the next write cannot do without their contents.
	converged converged
	mustSee   bool
	// refused sums up a request that the server refused at refusedAt, whatever was removed.
	refused   fieldset.Fingerprint
	refusedAt time.Time
	// pinned sums up a request, and an object that admission does not let us correct any further.
	pinned fieldset.Fingerprint
	// emptyLists is what [fieldset.Desired.EmptyLists] was for the last apply.
	emptyLists string
}

func (a Applier) memory() *memory {
	return source.Local(a.kind.Source, func() *memory {
		m := &memory{source: a.kind.Source, fights: &fights{all: map[applied]*repairs{}}, outcomes: map[object.Key]map[string]outcome{}, taken: map[object.Key]*cache.Entry{}}
		m.source.Store.Listen(nil, func(c cache.Change) {
			if c.New == nil {
				m.forget(c.Key)
				if !c.DuringWrite {
					m.noteDeletion(c.Old)
				}
			} else if c.Old != nil {
				m.noteChange(c.Old, c.New)
			}
		})
		return m
	})
}

func (m *memory) recall(key object.Key, manager string) outcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := m.source.Epoch().Restores; now != m.restores { // The server may use a resourceVersion again.
		m.restores = now
		clear(m.outcomes)
	}
	return m.outcomes[key][manager]
}

func (m *memory) forget(key object.Key) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.outcomes, key)
	delete(m.taken, key)
}

func (m *memory) noteDeletion(last *cache.Entry) {
	m.mu.Lock()
	managers := m.managers // It is only appended to.
	m.mu.Unlock()
	for _, manager := range managers {
		if last != nil && last.AppliedByAny([]string{manager}) {
			m.fights.deleted(applied{last.Key(), manager})
		}
	}
}

// noteChange keeps what managedFields forget when someone edits the key of a list item: that it was ours.
func (m *memory) noteChange(before, after *cache.Entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, manager := range m.managers {
		was, applied := before.Applied(manager)
		switch now, _ := after.Applied(manager); {
		case !applied || now == was:
		case slices.Equal(othersOf(before, manager), othersOf(after, manager)): // No one has added anything.
			delete(m.taken, before.Key())
		case m.taken[before.Key()] == nil:
			m.taken[before.Key()] = before
		}
	}
}

func othersOf(e *cache.Entry, manager string) []cache.Claim {
	return slices.DeleteFunc(slices.Collect(e.Claims()), func(c cache.Claim) bool { return c.Applied && c.Manager == manager })
}

// earlier returns what noteChange has kept of live, or nil.
func (m *memory) earlier(live *cache.Entry) *cache.Entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	if before := m.taken[live.Key()]; before.Is(live.Object) {
		return before
	}
	return nil
}

// converged notes that a child is as its manager wants it.
func (m *memory) converged(key object.Key, manager string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if delete(m.taken, key); !slices.Contains(m.managers, manager) {
		m.managers = append(m.managers, manager)
	}
}

func (m *memory) remember(key object.Key, manager string, o outcome) {
	const limit = 50_000 // of objects whose deletion no watch would report
	complete := m.source.Complete()
	m.mu.Lock()
	if m.outcomes[key] == nil {
		m.outcomes[key] = map[string]outcome{}
	}
	m.outcomes[key][manager] = o
	for other := range m.outcomes {
		if complete || len(m.outcomes) <= limit {
			break
		}
		delete(m.outcomes, other)
	}
	m.mu.Unlock()
	if complete && m.source.Peek(key) == nil { // Its deletion came first, so no event will follow.
		m.forget(key)
	}
}

// parse is [fieldset.ParseOwned]. The children of one controller mostly own the same fields.
func (m *memory) parse(applied string) *fieldset.Owned {
	const budget = 256 << 10 // of text, which its tree is several times the size of
	m.mu.Lock()
	owned, known := m.parsed[applied]
	m.mu.Unlock()
	if known {
		return owned
	}
	owned = fieldset.ParseOwned(applied)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.parsedSize += len(applied); m.parsed == nil || m.parsedSize > budget {
		m.parsed, m.parsedSize = map[string]*fieldset.Owned{}, len(applied)
	}
	m.parsed[applied] = owned
	return owned
}
