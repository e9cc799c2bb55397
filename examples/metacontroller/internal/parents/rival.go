package parents

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/finalizer"
)

// ErrShared matches the failure for a parent that a [Rival] serves too.
var ErrShared = errors.New("serves this parent too")

// Rival is another CompositeController that must not serve the same parent. Neither a
// child nor a ControllerRevision says which controller made it, so each would delete the other's.
type Rival struct {
	name, clash string
	scope       scope
}

// RivalOf compares the spec of a CompositeController with that of the one called name.
func RivalOf(ours api.Spec, name string, theirs api.Spec) (r Rival, isRival bool) {
	parents := theirs.Parents[0]
	scope, err := scopeOf(parents)
	if err != nil || !syncs(ours) || !syncs(theirs) || !parents.SameResource(ours.Parents[0].Rule) {
		return Rival{}, false
	}
	for _, child := range ours.Children {
		if slices.ContainsFunc(theirs.Children, func(other api.ChildRule) bool { return other.SameResource(child.Rule) }) {
			return Rival{name, "both declare " + child.Resource, scope}, true
		}
	}
	rolls := func(rule api.ChildRule) bool { return rule.UpdateStrategy.Method.Rolls() }
	return Rival{name, "both have a rolling method", scope}, slices.ContainsFunc(ours.Children, rolls) && slices.ContainsFunc(theirs.Children, rolls)
}

// syncs is false for a controller that keeps no children.
func syncs(spec api.Spec) bool { return spec.Hooks.Sync != nil && spec.Hooks.Sync.Webhook != nil }

// refuseShared fails for a parent that a rival serves or still finalizes. When a
// parent moves from one to the other, the one that it leaves goes first.
func (t *target) refuseShared(parent *unstructured.Unstructured) error {
	for _, r := range t.Rivals {
		if t.scope.matches(parent) && (r.scope.matches(parent) || finalizer.Has(parent, finalizerOf(api.CompositeKind, r.name))) {
			return errors.Permanent(fmt.Errorf("%s %s %w, and %s; merge the two, or divide the parents with labelSelector", api.CompositeKind, r.name, ErrShared, r.clash))
		}
	}
	return nil
}
