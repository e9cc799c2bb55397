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
//
// replacingPrefix begins the names of the entry and of the finalizers. It is stored in clusters, so it never changes.
const replacingPrefix = "evenkeel.dev/replacing/"

var replacingClaim = regexp.MustCompile(regexp.QuoteMeta(replacingPrefix) + `([^/]*)/([^\\]+)`)

func (o *Owner) replacingManager(of schema.GroupKind) string {
	return clip.Unique(replacingPrefix+of.String()+"/"+o.Pass.FieldManager, pass.MaxFieldManager)
}

func (o *Owner) replacing(owner *cache.Entry, of schema.GroupKind) (children []object.Key) {
	for claim := range owner.Claims() {
		if !strings.HasPrefix(claim.Manager, replacingPrefix) || claim.Manager != o.replacingManager(of) {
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
func (o *Owner) Replacing(ctx context.Context, of schema.GroupKind, sure bool) (_ []object.Key, err error) {
	owner := o.latest()
	if sure {
		owner, err = o.Kind.Source.WithManagers(ctx, owner)
	}
	return o.replacing(owner, of), err
}

// SetReplacing implements [pass.Owner].
func (o *Owner) SetReplacing(ctx context.Context, of schema.GroupKind, child object.Key, recorded bool) error {
	if err := o.asking.Acquire(ctx); err != nil {
		return err
	}
	defer o.asking.Release()
	stored, err := o.Kind.EditManagedFields(ctx, o.Pass.Found.Object, func(current *cache.Entry, entries []metav1.ManagedFieldsEntry) (kind.Metadata, error) {
		children := o.replacing(current, of)
		if slices.Contains(children, child) == recorded {
			return kind.Metadata{}, nil
		}
		if children = slices.DeleteFunc(children, func(other object.Key) bool { return other == child }); recorded {
			children = append(children, child)
		}
		entries = slices.DeleteFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == o.replacingManager(of) })
		if len(children) > 0 {
			entries = append(entries, o.claim(o.replacingManager(of), replacingFields(children)))
		} else if len(entries) == 0 {
			entries = []metav1.ManagedFieldsEntry{{}} // The server takes an empty list for no change.
		}
		return kind.Metadata{ManagedFields: entries}, nil
	})
	if err == nil && slices.Contains(o.replacing(stored, of), child) != recorded {
		return fmt.Errorf("the server ignores changes to the managedFields of %s", o.Kind.Resource.Describe(stored.Key()))
	}
	return err
}

func replacingFields(children []object.Key) []byte {
	claims := map[string]struct{}{}
	for _, child := range children {
		claims[`v:"`+replacingPrefix+child.Namespace+"/"+url.QueryEscape(child.Name)+`"`] = struct{}{}
	}
	finalizers, _ := json.Marshal(claims) // It has only strings.
	return fmt.Appendf(nil, `{"f:metadata":{"f:finalizers":%s}}`, finalizers)
}
