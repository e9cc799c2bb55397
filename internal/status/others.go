package status

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// statusOwners is who owned the fields of one version of an object.
type statusOwners struct {
	resourceVersion string
	ours, theirs    *fieldpath.Set
}

func (u *Update) isOtherManager(manager string) bool { return !u.pass.IsOurs(manager) }

// statusIsShared reports whether another field manager may have a part of the status.
func (u *Update) statusIsShared() bool {
	return u.pass.Found.StatusWrittenBy(u.isOtherManager) || len(u.memory.writers.theirs) > 0
}

// statusOwners asks the server once for each version.
func (u *Update) statusOwners() (*statusOwners, error) {
	found := u.pass.Found
	if known := u.memory.statusOwners; known != nil && known.resourceVersion == found.ResourceVersion() {
		return known, nil
	}
	ctx, cancel := u.host.LoopContext()
	defer cancel()
	entries, err := u.kind.ManagedFields(ctx, found)
	ours, oursErr := fieldset.Of(entries, func(e metav1.ManagedFieldsEntry) bool { return !u.isOtherManager(e.Manager) })
	theirs, theirsErr := fieldset.Of(entries, func(e metav1.ManagedFieldsEntry) bool { return u.isOtherManager(e.Manager) })
	if err := cmp.Or(err, oursErr, theirsErr); err != nil {
		return nil, fmt.Errorf("finding out who wrote the status: %w", err)
	}
	u.memory.statusOwners = &statusOwners{found.ResourceVersion(), ours, theirs}
	return u.memory.statusOwners, nil
}

// keepOthers returns ours, with what the pass left out of base and another manager
// alone owns. A reconciler that builds its status afresh knows nothing of that.
func (u *Update) keepOthers(base, ours map[string]any, obj object.Object) (map[string]any, error) {
	if !u.statusIsShared() {
		return ours, nil
	}
	blank, err := kind.StatusFields(object.BlankStatus(obj))
	if err != nil {
		return nil, err
	}
	k := keeper{Update: u}
	kept := k.keep(nil, base, ours, blank).(map[string]any)
	if k.keptField && !u.reporter.keptOthers.Swap(true) {
		u.host.Log().Info("Keeping a status field that the pass left empty, since another field manager wrote it; if that is an earlier controller, name it in InheritFields")
	}
	return kept, k.err
}

// keeper walks two versions of a status. It asks who owns a value only where one is dropped.
type keeper struct {
	*Update
	keptField bool
	err       error
}

// claim is what one side owns at a path.
type claim struct {
	itself bool
	below  *fieldpath.Set
}

func (c claim) exists() bool { return c.itself || c.below != nil }

func claimAt(set *fieldpath.Set, path fieldpath.Path) claim {
	c := claim{below: set}
	for _, element := range path {
		if c.below == nil {
			return claim{}
		}
		below, _ := c.below.Children.Get(element)
		c = claim{c.below.Members.Has(element), below}
	}
	return c
}

func (k *keeper) claims(path fieldpath.Path) (ours, theirs claim) {
	var owners *statusOwners
	if k.err == nil {
		owners, k.err = k.statusOwners()
	}
	if k.err != nil {
		return claim{}, claim{}
	}
	return claimAt(owners.ours, path), claimAt(owners.theirs, path)
}

// keep returns the value to save at path, or nil. blank is what the zero Go value has there.
func (k *keeper) keep(path fieldpath.Path, base, ours, blank any) any {
	if base == nil || reflect.DeepEqual(base, ours) {
		return ours
	}
	list, isList := base.([]any)
	if isList && *path[len(path)-1].FieldName == "conditions" {
		return k.keepConditions(path, list, ours)
	}
	if len(path) > 1 && (ours == nil || reflect.DeepEqual(ours, blank)) {
		mine, theirs := k.claims(path)
		switch {
		case !theirs.exists():
			return ours
		case !mine.exists() && (theirs.below == nil || isList):
			k.keptField = true
			return base
		case isList:
			isTheirs := theirsAlone(mine, theirs)
			return orNone(slices.DeleteFunc(slices.Clone(list), func(item any) bool { return !isTheirs(item) }), ours)
		}
	}
	was, wasMap := base.(map[string]any)
	is, isMap := ours.(map[string]any)
	if !wasMap || !isMap && ours != nil {
		return ours
	}
	blanks, _ := blank.(map[string]any)
	result := map[string]any{}
	maps.Copy(result, is)
	for name, member := range was {
		if kept := k.keep(append(slices.Clip(path), fieldpath.FieldNameElement(name)), member, is[name], blanks[name]); kept != nil {
			result[name] = kept
		}
	}
	return orNone(result, ours)
}

func orNone[C []any | map[string]any](kept C, none any) any {
	if len(kept) == 0 {
		return none
	}
	return kept
}

// theirsAlone returns a test for the items of a keyed list or a set.
func theirsAlone(ours, theirs claim) func(item any) bool {
	if theirs.below == nil {
		return func(any) bool { return false }
	}
	var key value.FieldList // All keys of a list have the same fields.
	theirs.below.Children.Iterate(func(sample fieldpath.PathElement) {
		if key == nil && sample.Key != nil {
			key = slices.Clone(*sample.Key)
		}
	})
	return func(item any) bool {
		element := fieldpath.ValueElement(value.NewValueInterface(item))
		if fields, ok := item.(map[string]any); ok && key != nil {
			for i := range key {
				key[i].Value = value.NewValueInterface(fields[key[i].Name])
			}
			element = fieldpath.PathElement{Key: &key}
		}
		path := fieldpath.Path{element}
		return claimAt(theirs.below, path).exists() && !claimAt(ours.below, path).exists()
	}
}

// keepConditions puts other managers' conditions back in their places.
func (k *keeper) keepConditions(path fieldpath.Path, base []any, ours any) any {
	given, _ := ours.([]any)
	var isTheirs func(item any) bool
	return orNone(putBack(base, given, func(item any) bool {
		if k.removals.Has(typeOf(item)) {
			return false
		} else if isTheirs == nil { // Not sooner, since it can cost a request.
			isTheirs = k.theirConditions(path)
		}
		return isTheirs(item)
	}), ours)
}

// theirConditions returns a test for the conditions at path that only other managers wrote.
func (k *keeper) theirConditions(path fieldpath.Path) func(item any) bool {
	if _, atomic := k.pass.Found.ConditionsOwner(); atomic && len(path) <= 2 {
		theirs := sets.New(k.memory.writers.theirs...)
		return func(item any) bool { return theirs.Has(typeOf(item)) && !k.reporter.ownTypes.has(typeOf(item)) }
	}
	mine, theirs := k.claims(path)
	if theirs.itself && theirs.below == nil && !mine.exists() {
		return func(any) bool { return true }
	}
	return theirsAlone(mine, theirs)
}

// putBack returns given, with each condition of base that it lacks and that keeps accepts, as near as can be to its old index.
func putBack(base, given []any, keeps func(item any) bool) []any {
	present := make(map[string]bool, len(given))
	for _, item := range given {
		present[typeOf(item)] = true
	}
	result := make([]any, 0, len(given))
	for i, item := range base {
		if !present[typeOf(item)] && keeps(item) {
			ahead := min(i-len(result), len(given))
			result, given = append(append(result, given[:ahead]...), item), given[ahead:]
		}
	}
	return append(result, given...)
}
