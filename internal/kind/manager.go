package kind

import (
	"context"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

const (
	maxFieldManager = 128
	updateSuffix    = "-update"
)

// updateManager is the field manager of a pass's writes other than applies. It
// is never one that the pass inherits from, or Apply and Prune would undo them.
func updateManager(p *pass.Pass) string {
	if slices.Contains(p.Inherit, p.FieldManager) {
		return shorten(p.FieldManager+updateSuffix, maxFieldManager)
	}
	return p.FieldManager
}

// WritesFor reports whether a field manager is p's controller, or one that it succeeds.
func WritesFor(p *pass.Pass, manager string) bool {
	if stem, _, found := strings.Cut(manager, cache.ConditionsInfix); found {
		isStem := func(name string) bool { return shorten(name, maxStem) == stem }
		return isStem(p.FieldManager) || slices.ContainsFunc(p.Inherit, isStem)
	}
	is := func(name string) bool {
		return manager == name || manager == shorten(name+updateSuffix, maxFieldManager)
	}
	return manager == p.FieldManager || is(p.FieldManager) || slices.ContainsFunc(p.Inherit, is)
}

// maxStem leaves room in a field manager's name for all three conditions.
const maxStem = maxFieldManager - len(cache.ConditionsInfix+"Ready,Progressing,Degraded,"+AndMore)

// AndMore ends the name of a field manager that has no room for all of its conditions.
const AndMore = "*"

type conditionsKey struct{}

// NamingConditions returns a context whose writes put what names returns, if anything, in their field manager.
func NamingConditions(ctx context.Context, names func() []string) context.Context {
	return context.WithValue(ctx, conditionsKey{}, names)
}

// writingManager is the field manager of a pass's write with ctx, other than an apply.
func writingManager(ctx context.Context, p *pass.Pass) string {
	names, _ := ctx.Value(conditionsKey{}).(func() []string)
	if names == nil || len(names()) == 0 {
		return updateManager(p)
	}
	name := shorten(p.FieldManager, maxStem) + cache.ConditionsInfix + strings.Join(names(), ",")
	if len(name) > maxFieldManager {
		name = name[:strings.LastIndex(name[:maxFieldManager], ",")+1] + AndMore
	}
	return name
}
