package source

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// mode says how much of each object the Store keeps, and how a read gets the rest.
type mode interface {
	// watchesMetadata reports whether lists and watches may leave the contents out.
	watchesMetadata() bool
	// fromWatch returns the form to store of a listed or watched entry, which no one else has yet.
	fromWatch(e *cache.Entry) *cache.Entry
	// toStore returns the form to store of a full entry, and toRead the form that a read returns.
	toStore(full *cache.Entry) *cache.Entry
	toRead(full *cache.Entry) *cache.Entry
	// fetched is told of each full entry that a request has returned, once its stored form is stored.
	fetched(full *cache.Entry)
	// suffices reports whether load needs no request.
	suffices(stored *cache.Entry) bool
	// load returns what a read returns for a stored entry, or nil if the object has gone.
	load(ctx context.Context, stored *cache.Entry) (*cache.Entry, error)
}

func modeOf(s *Source) mode {
	switch base := (fullMode{s, s.entries}); s.Options.Mode {
	case MetadataOnly:
		return metadataMode{base}
	case OnDemand:
		return onDemandMode{base}
	default: // Uncached differs in having no watch, and so storing nothing.
		return base
	}
}

// fullMode stores all that the Transform leaves, and reads return that.
type fullMode struct {
	source  *Source
	entries *converter
}

func (fullMode) watchesMetadata() bool { return false }

func (m fullMode) fromWatch(e *cache.Entry) *cache.Entry { return m.entries.compact(m.indexed(e)) }

func (m fullMode) indexed(e *cache.Entry) *cache.Entry {
	return m.source.Store.Indexed(m.entries.logged(m.entries.transform(e)))
}

func (m fullMode) toStore(full *cache.Entry) *cache.Entry {
	if full.Unwatched() {
		return m.entries.transformed(full)
	}
	return m.source.Store.Indexed(m.entries.transformed(full))
}

func (m fullMode) toRead(full *cache.Entry) *cache.Entry { return m.toStore(full) }
func (fullMode) fetched(*cache.Entry)                    {}
func (fullMode) suffices(*cache.Entry) bool              { return true }

func (fullMode) load(_ context.Context, stored *cache.Entry) (*cache.Entry, error) {
	return stored, nil
}

// metadataMode stores metadata, and reads return no more.
type metadataMode struct{ fullMode }

func (metadataMode) watchesMetadata() bool { return true }

func (m metadataMode) toStore(full *cache.Entry) *cache.Entry {
	return m.fullMode.toStore(m.entries.metadataOnly(full))
}

func (m metadataMode) toRead(full *cache.Entry) *cache.Entry { return m.toStore(full) }

// onDemandMode stores metadata and index keys. A read fetches the full object, which
// the Store keeps on the side while a pass is subscribed to it.
type onDemandMode struct{ fullMode }

// A Transform or an index function may look at anything, so it needs full objects.
func (m onDemandMode) watchesMetadata() bool {
	return m.source.Options.Transform == nil && !m.source.Store.HasIndexes()
}

func (m onDemandMode) fromWatch(e *cache.Entry) *cache.Entry {
	if e.Partial && e.Err == nil { // Only the metadata came, so the index functions have to wait.
		return m.entries.compact(e)
	}
	return m.entries.compact(m.entries.metadataOnly(m.indexed(e)))
}

func (m onDemandMode) toStore(full *cache.Entry) *cache.Entry {
	return m.entries.metadataOnly(m.fullMode.toStore(full))
}

func (m onDemandMode) toRead(full *cache.Entry) *cache.Entry { return m.entries.transformed(full) }
func (m onDemandMode) fetched(full *cache.Entry) {
	m.source.Store.KeepFullObject(m.entries.logged(full))
}
func (m onDemandMode) suffices(stored *cache.Entry) bool {
	return m.source.Store.FullObject(stored) != nil
}

func (m onDemandMode) load(ctx context.Context, stored *cache.Entry) (_ *cache.Entry, err error) {
	full := m.source.Store.FullObject(stored)
	if full == nil {
		full, err = m.source.Fetch(ctx, stored.Key())
	}
	return m.toRead(full), err
}

// toStore is mode.toStore for an entry that may be nil.
func (s *Source) toStore(full *cache.Entry) *cache.Entry {
	if full == nil {
		return nil
	}
	return s.mode.toStore(full)
}

// Load returns what a read returns for an entry that may be nil or as the Store
// has it. It may fetch, and returns nil if the object has gone meanwhile.
func (s *Source) Load(ctx context.Context, e *cache.Entry) (*cache.Entry, error) {
	if e == nil {
		return nil, nil
	}
	return s.mode.load(ctx, e)
}

// AsRead returns the result of a write with no more in it than reads return.
func (s *Source) AsRead(e *cache.Entry) *cache.Entry {
	if e.Partial || s.Options.Mode == OnDemand {
		return e
	}
	return s.mode.toRead(e)
}
