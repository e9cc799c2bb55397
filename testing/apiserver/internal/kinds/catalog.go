package kinds

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Catalog is the set of kinds that one server serves. Its zero value holds the
// built-in ones.
type Catalog struct {
	mu     sync.RWMutex
	custom []*Kind
}

// Find returns the first served kind that matches, or nil.
func (c *Catalog) Find(match func(*Kind) bool) *Kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, list := range [][]*Kind{c.custom, Builtins()} {
		for _, k := range list {
			if !k.Is(Hidden) && match(k) {
				return k
			}
		}
	}
	return nil
}

// ByResource returns the kind at a URL, or nil.
func (c *Catalog) ByResource(r schema.GroupVersionResource) *Kind {
	return c.Find(func(k *Kind) bool { return k.Plural == r.Resource && k.Group == r.Group && k.Version == r.Version })
}

// ByKind returns the kind with a name, or nil.
func (c *Catalog) ByKind(gvk schema.GroupVersionKind) *Kind {
	return c.Find(func(k *Kind) bool { return k.GroupVersionKind == gvk })
}

// All returns the served kinds, built-in ones first.
func (c *Catalog) All() []*Kind {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return slices.DeleteFunc(slices.Concat(Builtins(), c.custom), func(k *Kind) bool { return k.Is(Hidden) })
}

func taken(by *Kind) error {
	return fmt.Errorf("%s is served already, as %s", by.Kind, by.GroupResource())
}

// Add serves a kind that has no CRD.
func (c *Catalog) Add(k *Kind) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range slices.Concat(Builtins(), c.custom) {
		if other.Group == k.Group && (other.Kind == k.Kind || other.Plural == k.Plural) {
			return taken(other)
		}
	}
	c.custom = append(c.custom, k)
	return nil
}

// Replace serves versions, which may be none, in place of all that a resource had.
func (c *Catalog) Replace(resource schema.GroupResource, versions []*Kind) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(c.custom), func(k *Kind) bool { return k.GroupResource() == resource })
	if len(versions) > 0 {
		for _, other := range slices.Concat(Builtins(), others) {
			if other.Group == resource.Group && (other.Kind == versions[0].Kind || other.Plural == resource.Resource) {
				return taken(other)
			}
		}
	}
	c.custom = slices.Concat(others, versions)
	slices.SortStableFunc(c.custom, func(a, b *Kind) int { return strings.Compare(a.Group, b.Group) })
	return nil
}
