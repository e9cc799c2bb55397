// Package intent tells the loop two things that a reconciler did through package conditions and
// that the resulting status does not reveal: it set a condition to the value that it already had,
// or it removed one on purpose and not by building its status from scratch.
//
// Both are tracked by the address of the bytes of a condition's Type string. That address survives
// any copy of the list, and changes no value that anyone can read or store.
package intent

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tags are the condition types that the loop manages, at addresses that no decoded object has.
var tags = [...]string{strings.Clone("Ready"), strings.Clone("Progressing"), strings.Clone("Degraded")}

// Tag returns a string equal to conditionType. If the loop manages that type, [Tagged] is true for it.
func Tag(conditionType string) string {
	if i := slices.Index(tags[:], conditionType); i >= 0 {
		return tags[i]
	}
	return conditionType
}

// Untag returns a string equal to conditionType, for which [Tagged] is false.
func Untag(conditionType string) string { return strings.Clone(conditionType) }

// Tagged reports whether conditionType came from [Tag].
func Tagged(conditionType string) bool {
	i := slices.Index(tags[:], conditionType)
	return i >= 0 && Same(tags[i], conditionType)
}

// Same reports whether a and b share their bytes, and are not merely equal.
func Same(a, b string) bool { return unsafe.StringData(a) == unsafe.StringData(b) }

// watched has the Removals of running passes, keyed by the address of each list of
// conditions and of each Type string in it. Each address is private to one pass.
var watched sync.Map

// Removals records the condition types that were removed from one object's lists, or from copies of them.
type Removals struct {
	addresses []any

	mu    sync.Mutex
	types map[string]bool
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

// Stop ends the recording. r may be nil.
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
	return r.types[conditionType]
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
		if r.types == nil {
			r.types = map[string]bool{}
		}
		r.types[conditionType] = true
	}
}
