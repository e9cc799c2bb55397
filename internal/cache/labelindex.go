package cache

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// labelIndex is an inverted index of a Store's objects by namespace and labels. Each object has
// a numbered slot, so that the terms of a query are combined for 64 objects at a time.
//
// It covers every label, since a program may use a different key for each of its objects.
// Store.mu guards it.
type labelIndex struct {
	slots   map[object.Key]int
	entries []*Entry // by slot
	free    []int
	// having has the slots of the objects with each trait.
	having map[trait]bitmap
}

// trait is something that an object has, and that a query can ask for.
type trait struct {
	of         traitKind
	key, value string
}

type traitKind uint8

const (
	// traitNamespace has the namespace as its value. Every object also has it with an empty one.
	traitNamespace traitKind = iota
	traitKey
	traitLabel
)

// traits returns those of which an object needs one to have t's label.
func (t term) traits() []trait {
	if len(t.values) == 0 {
		return []trait{{of: traitKey, key: t.key}}
	}
	traits := make([]trait, len(t.values))
	for i, value := range t.values {
		traits[i] = trait{traitLabel, t.key, value}
	}
	return traits
}

func eachNamespaceTrait(e *Entry, visit func(trait)) {
	visit(trait{of: traitNamespace})
	if namespace := e.Object.GetNamespace(); namespace != "" {
		visit(trait{of: traitNamespace, value: namespace})
	}
}

func eachLabelTrait(e *Entry, visit func(trait)) {
	for key, value := range e.Object.GetLabels() {
		visit(trait{of: traitKey, key: key})
		visit(trait{traitLabel, key, value})
	}
}

func newLabelIndex(size int) *labelIndex {
	return &labelIndex{slots: make(map[object.Key]int, size), entries: make([]*Entry, 0, size), having: map[trait]bitmap{}}
}

// update replaces old with next. Either may be nil.
func (x *labelIndex) update(key object.Key, old, next *Entry) {
	slot := x.slotFor(key)
	add := func(t trait) { x.having[t] = x.having[t].with(slot) }
	remove := func(t trait) {
		if x.having[t] = x.having[t].without(slot); len(x.having[t]) == 0 {
			delete(x.having, t)
		}
	}
	switch x.entries[slot] = next; {
	case old == nil:
		eachNamespaceTrait(next, add)
		eachLabelTrait(next, add)
	case next == nil:
		eachNamespaceTrait(old, remove)
		eachLabelTrait(old, remove)
		delete(x.slots, key)
		x.free = append(x.free, slot)
	case !maps.Equal(old.Object.GetLabels(), next.Object.GetLabels()):
		eachLabelTrait(old, remove)
		eachLabelTrait(next, add)
	}
}

func (x *labelIndex) slotFor(key object.Key) int {
	slot, found := x.slots[key]
	if found {
		return slot
	}
	if last := len(x.free) - 1; last >= 0 {
		slot, x.free = x.free[last], x.free[:last]
	} else {
		slot, x.entries = len(x.entries), append(x.entries, nil)
	}
	x.slots[key] = slot
	return slot
}

// candidates visits the objects in q's namespace that match its labels, and seldom any other.
func (x *labelIndex) candidates(q query, visit func(*Entry)) {
	required := []union{{x.having[trait{of: traitNamespace, value: q.namespace}]}}
	var excluded []union
	for _, t := range q.terms {
		var u union
		for _, each := range t.traits() {
			if b := x.having[each]; b != nil {
				u = append(u, b)
			}
		}
		if t.negated {
			excluded = append(excluded, u)
		} else {
			required = append(required, u)
		}
	}
	slices.SortFunc(required, func(a, b union) int { return cmp.Compare(a.blocks(), b.blocks()) })
	// A term with more values than a block has objects is cheaper to check on the objects.
	wide := func(u union) bool { return len(u) > blockSize }
	rarest, others, excluded := required[0], slices.DeleteFunc(required[1:], wide), slices.DeleteFunc(excluded, wide)
	for _, part := range rarest {
		for _, b := range part {
			for _, u := range others {
				b.bits &= u.bitsAt(b.index)
			}
			for _, u := range excluded {
				b.bits &^= u.bitsAt(b.index)
			}
			for ; b.bits != 0; b.bits &= b.bits - 1 {
				visit(x.entries[b.index*blockSize+bits.TrailingZeros64(b.bits)])
			}
		}
	}
}
