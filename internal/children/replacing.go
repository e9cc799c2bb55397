package children

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/clip"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// While a child is being replaced, a record holds what the new one must keep. So that no apply has to ask
// the server for such a record, the owner lists those children. Like the witness of orphaning, it does so in a
// managedFields entry that claims finalizers which never exist: that starts no rollout, and is not copied to children.
// Meanwhile it has a finalizer, under which the loop ends those replacements.
//
// replacingPrefix begins the names of the entry and of the finalizers. It is stored in clusters, so it never changes.
const replacingPrefix = "evenkeel.dev/replacing/"

var replacingClaim = regexp.MustCompile(regexp.QuoteMeta(replacingPrefix) + `([^/]*)/([^\\]+)`)

// replacingManagers returns the name of the entry, and then those that it had under earlier field managers.
func (o *Owner) replacingManagers(of schema.GroupResource) []string {
	names := append([]string{o.Pass.FieldManager}, o.Pass.Inherit...)
	for i, name := range names {
		names[i] = clip.Unique(replacingPrefix+of.String()+"/"+name, pass.MaxFieldManager)
	}
	return names
}

func (o *Owner) replacing(owner *cache.Entry, of schema.GroupResource) (children []object.Key) {
	for claim := range owner.Claims() {
		if !strings.HasPrefix(claim.Manager, replacingPrefix) || !slices.Contains(o.replacingManagers(of), claim.Manager) {
			continue
		}
		for _, match := range replacingClaim.FindAllStringSubmatch(claim.Fields, -1) {
			name, _ := url.QueryUnescape(match[2]) // SetReplacing has escaped it.
			children = append(children, object.Key{Namespace: match[1], Name: name})
		}
	}
	return children
}

// Replacing implements [pass.Owner].
func (o *Owner) Replacing(ctx context.Context, of schema.GroupResource, sure bool) (_ []object.Key, err error) {
	owner := o.latest()
	if sure {
		owner, err = o.Kind.Source.WithManagers(ctx, owner)
	}
	return o.replacing(owner, of), err
}

// SetReplacing implements [pass.Owner].
func (o *Owner) SetReplacing(ctx context.Context, of schema.GroupResource, child object.Key, recorded bool) error {
	if err := o.asking.Acquire(ctx); err != nil {
		return err
	}
	defer o.asking.Release()
	stored, err := o.Kind.EditManagedFields(ctx, o.Pass.Found.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (kind.Metadata, error) {
		children := o.replacing(current, of)
		if slices.Contains(children, child) == recorded {
			return kind.Metadata{}, nil
		} else if recorded && current.Terminating() && !o.Pass.Found.Terminating() {
			return kind.Metadata{}, o.Gone()
		}
		if children = slices.DeleteFunc(children, func(other object.Key) bool { return other == child }); recorded {
			children = append(children, child)
		}
		return o.listReplacing(current, entries, of, children), nil
	})
	if err == nil && slices.Contains(o.replacing(stored, of), child) != recorded {
		return fmt.Errorf("the server ignores changes to the managedFields of %s", o.Kind.Resource.Describe(stored.Key()))
	}
	return err
}

// listReplacing returns the change after which the owner lists just these children.
func (o *Owner) listReplacing(owner *cache.Entry, entries []metav1.ManagedFieldsEntry, of schema.GroupResource, children []object.Key) (change kind.Metadata) {
	managers, name := o.replacingManagers(of), of.String()+Replacements.suffix(o.Pass.Controller)
	entries = slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return slices.Contains(managers, e.Manager) })
	if len(children) > 0 {
		entries = append(entries, o.claim(managers[0], replacingFields(children)))
	}
	if !owner.Terminating() { // Else it can get no finalizer, and the loop removes those that it has.
		change.Finalizers = slices.DeleteFunc(append([]string{}, owner.Object.GetFinalizers()...), func(held string) bool { return o.Finalizers.Own(held) == name })
		if len(children) > 0 {
			change.Finalizers, entries = append(change.Finalizers, name), o.withWitness(entries)
		}
	}
	if change.ManagedFields = entries; len(entries) == 0 {
		change.ManagedFields = []metav1.ManagedFieldsEntry{{}} // The server takes an empty list for no change.
	}
	return change
}

func replacingFields(children []object.Key) []byte {
	claims := map[string]struct{}{}
	for _, child := range children {
		claims[`v:"`+replacingPrefix+child.Namespace+"/"+url.QueryEscape(child.Name)+`"`] = struct{}{}
	}
	finalizers, _ := json.Marshal(claims) // It has only strings.
	return fmt.Appendf(nil, `{"f:metadata":{"f:finalizers":%s}}`, finalizers)
}
