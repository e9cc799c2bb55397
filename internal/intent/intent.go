// Package intent tells the loop what a reconciler did through package conditions,
// where the resulting values cannot: it set a condition to what it was already, or
// removed one on purpose and not by building its status afresh.
//
// Both go by the address of the bytes of a condition's type. That survives any
// copy of the list, and changes no value that anyone can read or store.
package intent

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tags are the loop's condition types, at addresses that no decoded object has.
var tags = [...]string{strings.Clone("Ready"), strings.Clone("Progressing"), strings.Clone("Degraded")}

// Tag returns a string equal to conditionType, which [Tagged] knows if it is one of the loop's.
func Tag(conditionType string) string {
	if i := slices.Index(tags[:], conditionType); i >= 0 {
		return tags[i]
	}
	return conditionType
}

// Untag returns a string equal to conditionType, which [Tagged] does not know.
func Untag(conditionType string) string { return strings.Clone(conditionType) }

// Tagged reports whether conditionType came from [Tag].
func Tagged(conditionType string) bool {
	i := slices.Index(tags[:], conditionType)
	return i >= 0 && Same(tags[i], conditionType)
}

// Same reports whether one type is a copy of the other, and not merely equal.
func Same(a, b string) bool { return unsafe.StringData(a) == unsafe.StringData(b) }

// watched has the Removals of running passes, by the address of a list and by
// those of its types. Each address is private to one pass.
var watched sync.Map

// Removals is the condition types that were removed from the lists of one object, or copies of them.
type Removals struct {
	addresses []any

	mu    sync.Mutex
	types []string
}

// Watch records the removals from the lists, until Stop.
func Watch(lists ...*[]metav1.Condition) *Removals {
	r := &Removals{}
	for _, list := range lists {
		r.addresses = append(r.addresses, list)
		for i, c := range *list {
			if c.Type != "" {
				(*list)[i].Type = strings.Clone(c.Type)
				r.addresses = append(r.addresses, unsafe.StringData((*list)[i].Type))
			}
		}
	}
	for _, address := range r.addresses {
		watched.Store(address, r)
	}
	return r
}

// Stop ends the watch. r may be nil.
func (r *Removals) Stop() {
	if r != nil {
		for _, address := range r.addresses {
			watched.Delete(address)
		}
	}
}

// Has reports whether a type was removed. r may be nil.
func (r *Removals) Has(conditionType string) bool {
	if r == nil {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.types, conditionType)
}

// Removing notes that a type is about to be removed from list, which may lack it.
func Removing(list *[]metav1.Condition, conditionType string) {
	found, ok := watched.Load(list)
	for i := 0; !ok && i < len(*list); i++ {
		found, ok = watched.Load(unsafe.StringData((*list)[i].Type))
	}
	if ok {
		r := found.(*Removals)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.types = append(r.types, conditionType)
	}
}
