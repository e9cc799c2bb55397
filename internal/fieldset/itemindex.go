package fieldset

import (
	"reflect"
	"sync"
)

// itemIndex finds the owned items of a list in constant time. It is safe for concurrent use.
//
// An item may omit a key field that has a default, such as a port's protocol. A lenient
// search takes such a field to match any value, and a strict one only an empty value.
type itemIndex struct {
	items []*ownedItem
	// keys are the sorted names of the fields that identify items. A set has none.
	keys []string
	// byIdentity has the items by the hash of all their keys or, in a set, of themselves.
	byIdentity buckets
	// bySomeKeys has buckets for each keySet that a lenient search has needed.
	bySomeKeys sync.Map
}

type buckets map[uint64][]*ownedItem

// keySet has a bit for each of the first 64 keys.
type keySet uint64

func newItemIndex(items []*ownedItem, keys []string) *itemIndex {
	x := &itemIndex{items: items, keys: keys}
	x.byIdentity = x.group(x.hashIdentity)
	return x
}

func (x *itemIndex) group(hash func(identity any) uint64) buckets {
	grouped := make(buckets, len(x.items))
	for _, item := range x.items {
		h := hash(item.identity)
		grouped[h] = append(grouped[h], item)
	}
	return grouped
}

// hashIdentity takes an empty key for an absent one, since a Go type hides it.
func (x *itemIndex) hashIdentity(item any) (hash uint64) {
	if len(x.keys) == 0 {
		return hashOf(item)
	}
	for i, name := range x.keys {
		if key := unwrap(asMap(item)[name]); !IsEmpty(key) {
			hash += mix(uint64(i), hashOf(key))
		}
	}
	return hash
}

func (x *itemIndex) hashKeys(item any, omitted keySet) (hash uint64) {
	for i, name := range x.keys[:min(len(x.keys), 64)] {
		if omitted&(1<<i) == 0 {
			hash = mix(hash, hashOf(asMap(item)[name]))
		}
	}
	return hash
}

// candidates returns, in their order, all the items that value matches, and hardly any others.
func (x *itemIndex) candidates(value any, lenient bool) []*ownedItem {
	var omitted keySet
	complete := true
	for i := 0; lenient && i < len(x.keys); i++ {
		if _, present := asMap(value)[x.keys[i]]; !present {
			omitted, complete = omitted|1<<i, false
		}
	}
	if complete {
		return x.byIdentity[x.hashIdentity(value)]
	}
	grouped, known := x.bySomeKeys.Load(omitted)
	if !known {
		grouped = x.group(func(identity any) uint64 { return x.hashKeys(identity, omitted) })
		x.bySomeKeys.Store(omitted, grouped)
	}
	return grouped.(buckets)[x.hashKeys(value, omitted)]
}

// find returns the first item that value matches, or nil. x may be nil.
func (x *itemIndex) find(value any, lenient bool) *ownedItem {
	if x == nil {
		return nil
	}
	for _, candidate := range x.candidates(value, lenient) {
		if x.matches(candidate, value, lenient) {
			return candidate
		}
	}
	return nil
}

// assign returns a different item for each of list, or nil. Those with complete keys are matched first. x may be nil.
func (x *itemIndex) assign(list []any) []*ownedItem {
	items := make([]*ownedItem, len(list))
	if x == nil {
		return items
	}
	taken := make([]bool, len(x.items))
	// used is how many items at the start of a bucket are taken, so that equal values do not each pass over them.
	used := map[**ownedItem]int{}
	for _, lenient := range [...]bool{false, true} {
		for i, value := range list {
			if items[i] != nil {
				continue
			}
			bucket := x.candidates(value, lenient)
			if len(bucket) > 1 {
				start := &bucket[0]
				for bucket = bucket[used[start]:]; len(bucket) > 0 && taken[bucket[0].position]; bucket = bucket[1:] {
					used[start]++
				}
			}
			for _, candidate := range bucket {
				if !taken[candidate.position] && x.matches(candidate, value, lenient) {
					items[i], taken[candidate.position] = candidate, true
					break
				}
			}
		}
	}
	return items
}

func (x *itemIndex) matches(candidate *ownedItem, value any, lenient bool) bool {
	if len(x.keys) == 0 {
		return reflect.DeepEqual(candidate.identity, value)
	}
	for _, name := range x.keys {
		want := asMap(candidate.identity)[name]
		if got, present := asMap(value)[name]; present && !reflect.DeepEqual(unwrap(got), want) || !present && !lenient && !IsEmpty(want) {
			return false
		}
	}
	return true
}
