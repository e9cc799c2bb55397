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
	return manager == p.FieldManager || manager == updateManager(p) || slices.Contains(p.Inherit, manager)
}

// maxStem leaves room in a field manager's name for all three conditions.
const maxStem = maxFieldManager - len(cache.ConditionsInfix+"Ready,Progressing,Degraded")

type conditionsKey struct{}

// NamingConditions returns a context whose writes name the given condition types in their field manager.
func NamingConditions(ctx context.Context, types []string) context.Context {
	if len(types) == 0 {
		return ctx
	}
	return context.WithValue(ctx, conditionsKey{}, strings.Join(types, ","))
}

// writingManager is the field manager of a pass's write with ctx, other than an apply.
func writingManager(ctx context.Context, p *pass.Pass) string {
	if types, ok := ctx.Value(conditionsKey{}).(string); ok {
		name := shorten(p.FieldManager, maxStem) + cache.ConditionsInfix + types
		if len(name) > maxFieldManager {
			name = name[:strings.LastIndex(name[:maxFieldManager+1], ",")]
		}
		return name
	}
	return updateManager(p)
}
