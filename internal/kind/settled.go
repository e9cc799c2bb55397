package kind

import (
	"context"
	"sync"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// memory is what applies have shown that the cache alone cannot.
type memory struct {
	mu sync.Mutex
	of map[object.Key]map[string]verdict // by field manager

	parsed     map[string]*fieldset.Owned
	parsedSize int
}

type verdict struct {
	// rewritten sums up a request and a result that admission made different.
	rewritten fieldset.Fingerprint
	// checked sums up a request and the version that needed none, for an object
	// whose contents are not cached.
	checked fieldset.Fingerprint
}

func (m *memory) recall(key object.Key, manager string) verdict {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.of[key][manager]
}

func (m *memory) forget(c cache.Change) {
	if c.New == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.of, c.Key)
	}
}

func (k *Kind) remember(key object.Key, manager string, v verdict) {
	m := &k.memory
	m.mu.Lock()
	if m.of[key] == nil {
		m.of[key] = map[string]verdict{}
	}
	m.of[key][manager] = v
	unwatched := k.Options.Mode == Uncached || k.Options.Selective() || k.Split()
	if unwatched {
		m.bound()
	}
	m.mu.Unlock()
	// No event will tell of its deletion if that came first.
	if !unwatched && k.Store.Get(key, cache.Interest{}) == nil {
		m.forget(cache.Change{Key: key})
	}
}

// bound limits what is kept of objects whose deletion no watch would tell.
// Forgetting one costs a request.
func (m *memory) bound() {
	const limit = 50_000
	for key := range m.of {
		if len(m.of) <= limit {
			return
		}
		delete(m.of, key)
	}
}

// settled reports whether applying desired to live would change nothing. For a
// reduced entry it may fetch, and returns what it found then, which may be nil.
func (k *Kind) settled(ctx context.Context, manager string, desired fieldset.Desired, live *cache.Entry) (bool, *cache.Entry, error) {
	known := k.memory.recall(live.Key(), manager)
	if live.Partial && live.Err == nil {
		if known.checked == desired.At(live.ResourceVersion()) {
			return true, live, nil
		}
		whole, err := k.Fetch(ctx, live.Key())
		if err != nil || whole == nil || whole.ResourceVersion() != live.ResourceVersion() {
			return false, whole, err
		}
		live = whole
	}
	owned, fields, ok := k.inspect(manager, live)
	ok = ok && (desired.Satisfied(owned, fields) || known.rewritten != fieldset.Fingerprint{} && known.rewritten == desired.Fingerprint(owned, fields))
	if ok && k.Options.reduces() {
		known.checked = desired.At(live.ResourceVersion())
		k.remember(live.Key(), manager, known)
	}
	return ok, live, nil
}

// rememberResult notes a result that is not what was asked for, so that
// admission costs one request and not one per pass.
func (k *Kind) rememberResult(manager string, desired fieldset.Desired, result *cache.Entry) {
	var v verdict
	if owned, fields, ok := k.inspect(manager, result); ok && !desired.Satisfied(owned, fields) {
		v.rewritten = desired.Fingerprint(owned, fields)
	}
	if k.Options.reduces() {
		v.checked = desired.At(result.ResourceVersion())
	}
	if v != (verdict{}) {
		k.remember(result.Key(), manager, v)
	}
}

func (k *Kind) inspect(manager string, e *cache.Entry) (owned *fieldset.Owned, fields map[string]any, ok bool) {
	if applied, found := e.Applied(manager); found {
		owned = k.memory.parse(applied).WithOwner(cache.OwnerMark, string(object.ControllerUID(e.Object)))
	}
	fields, err := owned.NamedOf(e.Object)
	if e.OwnerShard != "" && fields != nil {
		object.Section(object.Section(fields, "metadata"), "labels")[k.set.Layout.OwnerLabel] = e.OwnerShard
	}
	return owned, fields, err == nil && e.Err == nil
}

// parse is fieldset.ParseOwned. The children of one controller mostly own the same paths.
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
