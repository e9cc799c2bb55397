package pass

import (
	"context"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
)

// The names of field managers are stored in clusters, so these never change.
const (
	// MaxFieldManager is the API server's limit on a name.
	MaxFieldManager = 128
	// UpdateSuffix sets a controller's other writes apart from those that it inherits under its own name.
	UpdateSuffix = "-update"
	// AndMore ends a name that has no room for all of its conditions.
	AndMore = "*"

	outsidePass = "evenkeel"
	// maxStem leaves room in a name for the loop's three conditions.
	maxStem = MaxFieldManager - len(cache.ConditionsInfix+"Ready,Progressing,Degraded,"+AndMore)
)

// InheritedManager names the fields of a child that an earlier manager created, once a
// pass of the given manager has shown that the child is to stay.
func InheritedManager(manager string) string {
	return clip.Unique(manager+"-inherited", MaxFieldManager)
}

// ReshapeManager names the fields that an apply by the given manager had to write with
// a patch, until its next request takes them over.
func ReshapeManager(manager string) string {
	return clip.Unique(manager+"-reshape", MaxFieldManager)
}

// IsOurs reports whether a field manager is p's controller, or one that it inherits from.
func (p *Pass) IsOurs(manager string) bool {
	is := func(name string) bool {
		return manager == name || manager == InheritedManager(name) || manager == ReshapeManager(name) || manager == clip.Unique(name+UpdateSuffix, MaxFieldManager)
	}
	if stem, _, found := strings.Cut(manager, cache.ConditionsInfix); found {
		is = func(name string) bool { return clip.Unique(name, maxStem) == stem }
	}
	return is(p.FieldManager) || slices.ContainsFunc(p.Inherit, is)
}

type conditionsKey struct{}

// NamingConditions returns a context whose writes put what names returns, if
// anything, in the name of their field manager.
func NamingConditions(ctx context.Context, names func() []string) context.Context {
	return context.WithValue(ctx, conditionsKey{}, names)
}

// UpdateManager returns the field manager for a write with ctx, other than an apply. It
// is never one that the pass inherits from, or Apply and Prune would undo the write.
func UpdateManager(ctx context.Context) string {
	p := From(ctx)
	names, _ := ctx.Value(conditionsKey{}).(func() []string)
	switch {
	case p == nil:
		return outsidePass
	case names != nil && len(names()) > 0:
		name := clip.Unique(p.FieldManager, maxStem) + cache.ConditionsInfix + strings.Join(names(), ",")
		if len(name) > MaxFieldManager {
			name = name[:strings.LastIndex(name[:MaxFieldManager], ",")+1] + AndMore
		}
		return name
	case slices.Contains(p.Inherit, p.FieldManager):
		return clip.Unique(p.FieldManager+UpdateSuffix, MaxFieldManager)
	}
	return p.FieldManager
}
