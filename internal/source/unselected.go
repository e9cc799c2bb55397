package source

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// unselected knows which children may be outside the field selector, since no label can keep a child
// within one. A list of metadata finds them. The watch then tells of those that leave, and our own
// requests of those that never enter. Another client can make one unseen, so a survey lasts for one Poll.
type unselected struct {
	source *Source

	// mu guards the surveys. It is taken with the Store's lock held.
	mu      sync.Mutex
	current *survey
}

// survey is what has been learnt since some time.
type survey struct {
	expires time.Time
	epoch   Epoch
	// added is [Source.NamespacesAdded], since a list covers only those that were watched.
	added int64
	// lists is by namespace, where "" stands for the whole scope.
	lists map[string]*sharedList
	// byOwner has a serial number for each key, so that an old "not found" cannot erase a later note.
	byOwner map[types.UID]map[object.Key]int
	serial  int
}

// sharedList lets the passes that need a list at the same time wait for one request.
type sharedList struct {
	lock idle.Lock // guards done, and is held across the request
	done bool
}

// newUnselected returns nil if s has no field selector.
func newUnselected(s *Source) *unselected {
	if s.Options.Fields == nil {
		return nil
	}
	u := &unselected{source: s}
	s.Store.Listen(nil, func(c cache.Change) {
		if c.Old != nil && c.New == nil { // To a watch, leaving the selector looks like a deletion.
			u.note(c.Old.Object)
		}
	})
	return u
}

// note records an object that may be outside the selector. u may be nil.
func (u *unselected) note(obj object.Object) {
	if u == nil {
		return
	}
	owner := object.ControllerUID(obj)
	u.mu.Lock()
	defer u.mu.Unlock()
	if v := u.valid(); v != nil && owner != "" {
		if v.byOwner[owner] == nil {
			v.byOwner[owner] = map[object.Key]int{}
		}
		v.serial++
		v.byOwner[owner][object.KeyOf(obj)] = v.serial
	}
}

// reset ends the survey. u may be nil.
func (u *unselected) reset() {
	if u != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.current = nil
	}
}

// valid returns the survey, or nil if it is out of date. It needs u.mu.
func (u *unselected) valid() *survey {
	if v := u.current; v != nil && (!time.Now().Before(v.expires) || v.epoch != u.source.Epoch() || v.added != u.source.NamespacesAdded()) {
		u.current = nil
	}
	return u.current
}

// cover returns a survey that includes a namespace, or all for "".
func (u *unselected) cover(ctx context.Context, r Reader, namespace string) (*survey, error) {
	s := u.source
	u.mu.Lock()
	if u.valid() == nil {
		u.current = &survey{
			expires: time.Now().Add(s.Options.Poll), epoch: s.Epoch(), added: s.NamespacesAdded(),
			lists: map[string]*sharedList{}, byOwner: map[types.UID]map[object.Key]int{},
		}
	}
	v := u.current
	if v.lists[namespace] == nil {
		v.lists[namespace] = &sharedList{}
	}
	list := v.lists[namespace]
	u.mu.Unlock()

	if err := list.lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer list.lock.Release()
	if list.done {
		return v, nil
	}
	err := r.eachOnServer(ctx, api.Collection{Namespace: namespace, Metadata: true}, func(obj object.Object) {
		if !s.Peek(object.KeyOf(obj)).Is(obj) {
			u.note(obj)
		}
	})
	list.done = err == nil
	return v, err
}

// notesOn returns a copy of what v has on an owner's children, and whether v has missed no note.
func (u *unselected) notesOn(v *survey, owner types.UID) (_ map[object.Key]int, complete bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(v.byOwner[owner]), u.current == v
}

// forget drops the given notes, unless they have been renewed.
func (u *unselected) forget(v *survey, owner types.UID, notes map[object.Key]int) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for key, serial := range notes {
		if v.byOwner[owner][key] == serial {
			delete(v.byOwner[owner], key)
		}
	}
}

// mostGets is the number of an owner's children outside the selector beyond which one list replaces their gets.
const mostGets = 8

// children returns the objects that name owner as their controller, in the cache or outside it.
func (u *unselected) children(ctx context.Context, r Reader, owner types.UID, namespace string, why cache.Mode) ([]*cache.Entry, error) {
	s := u.source
	if err := s.confirm(ctx, s.Store.Unconfirmed(namespace)...); err != nil {
		return nil, err
	}
	v, err := u.cover(ctx, r, namespace)
	if err != nil {
		return nil, err
	}
	// The cache comes first, so that a child that leaves it meanwhile is in the notes.
	cached := s.Store.Owned(owner, r.interest(ctx, why))
	notes, complete := u.notesOn(v, owner)
	for _, e := range cached {
		delete(notes, e.Key())
	}
	maps.DeleteFunc(notes, func(key object.Key, _ int) bool { return namespace != "" && key.Namespace != namespace })

	var found []*cache.Entry
	if complete && len(notes) <= mostGets {
		found, err = u.fetch(ctx, cached, slices.Collect(maps.Keys(notes)), why)
	} else {
		err = r.eachOnServer(ctx, api.Collection{Namespace: namespace, Metadata: why == cache.Pruned}, func(obj object.Object) {
			if object.ControllerUID(obj) == owner {
				found = append(found, s.entries.logged(s.entries.wrap(obj)))
			}
		})
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(e *cache.Entry) bool { return object.ControllerUID(e.Object) != owner })
	for _, e := range found {
		delete(notes, e.Key())
	}
	u.forget(v, owner, notes)
	return cache.Sorted(found), nil
}

// fetch returns the cached entries and the objects at keys, in a form that Loaded keeps.
func (u *unselected) fetch(ctx context.Context, cached []*cache.Entry, keys []object.Key, why cache.Mode) (found []*cache.Entry, _ error) {
	s := u.source
	for _, e := range cached {
		if why == cache.Pruned || s.Options.Mode != OnDemand {
			found = append(found, e)
		} else if full := s.Store.FullObject(e); full != nil {
			found = append(found, s.mode.toRead(full))
		} else { // Loaded would drop it if it has just left the selector.
			keys = append(keys, e.Key())
		}
	}
	for _, key := range keys {
		e, err := s.Fetch(ctx, key)
		switch {
		case err != nil:
			return nil, err
		case e == nil || !s.Options.matchesLabels(e.Object.GetLabels()):
		case e.OutOfScope:
			child := *e
			child.OutOfScope = false
			found = append(found, &child)
		default:
			found = append(found, s.mode.toRead(e))
		}
	}
	return found, nil
}
