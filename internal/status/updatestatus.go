package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/intent"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// statusBase returns the object that the pass's status is compared with.
func (u *Update) statusBase() *cache.Entry {
	if base := u.base.Load(); base != nil {
		return base
	}
	return u.pass.Found
}

// StatusSaved makes a change that the reconciler has just saved in its copy and
// in the base too. Otherwise setting a field back would look like no change.
func (u *Update) StatusSaved(target object.Object, from, to map[string]any) error {
	if target != u.copy {
		return nil
	}
	base := &cache.Entry{Object: u.statusBase().Copy()}
	if err := replay(base.Object, from, to); err != nil {
		return err
	}
	u.base.Store(base)
	if u.reporter.Conditions == nil {
		return replay(target, from, to)
	}
	set := slices.DeleteFunc(slices.Clone(*u.reporter.Conditions(target)), func(c metav1.Condition) bool { return !intent.Tagged(c.Type) })
	err := replay(target, from, to)
	list := *u.reporter.Conditions(target)
	for i, c := range list {
		if tagged, wasSet := conditions.Get(set, c.Type); wasSet {
			list[i].Type = tagged.Type
		}
	}
	return err
}

func replay(obj object.Object, from, to map[string]any) error {
	fields, err := kind.StatusFields(obj)
	if err != nil {
		return err
	}
	return object.SetStatus(obj, patch.Rebase(from, to, fields)["status"])
}
