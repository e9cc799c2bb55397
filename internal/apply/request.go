package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// complete checks body, and adds what makes the object a child.
func (a Applier) complete(ctx context.Context, p *pass.Pass, body map[string]any, relation children.Relation) (key object.Key, _ error) {
	resource := a.kind.Resource
	tidyMetadata(body)
	given, err := object.Header(body)
	switch want := resource.GVK; {
	case relation.Unowned && relation.Adopt:
		err = fmt.Errorf("cannot apply a %s as both Unowned and Adopt, or both Shared and Adopt", want.Kind)
	case relation.Shared && !a.kind.Source.Serves(p):
		err = fmt.Errorf("cannot apply a %s as Shared, since its Kind was declared on another Manager; use Unowned, and Withdraw", want.Kind)
	case err != nil:
		err = fmt.Errorf("cannot apply a %s: %w", want.Kind, err)
	case given.Kind != "" && given.Kind != want.Kind || given.APIVersion != "" && given.APIVersion != want.GroupVersion().String():
		err = fmt.Errorf("cannot apply a %s %s through the Kind for %s %s", given.APIVersion, given.Kind, want.GroupVersion(), want.Kind)
	case given.Name == "":
		err = fmt.Errorf("cannot apply a %s with no name; for a generated name, use Create", want.Kind)
	}
	if err != nil {
		return key, errors.Permanent(err)
	}
	key, err = a.kind.Source.ResolveReady(ctx, object.Key{Namespace: cmp.Or(given.Namespace, p.Found.Object.GetNamespace()), Name: given.Name})
	if err == nil && !relation.Unowned {
		if err = a.children.Mark(ctx, p, key, given, relation); err == nil {
			err = replaceMetadata(body, given)
		}
	} else if err == nil && relation.Shared {
		a.markShare(p, key, body)
	}
	if err != nil {
		return key, err
	}
	if err := fieldset.Normalize(body, resource.GVK); err != nil {
		return key, errors.Permanent(fmt.Errorf("cannot apply %s: %w", resource.Describe(key), err))
	}
	return key, nil
}

func replaceMetadata(body map[string]any, from metav1.Object) error {
	marked, err := object.Fields(&metav1.ObjectMeta{Labels: from.GetLabels(), Annotations: from.GetAnnotations(), OwnerReferences: from.GetOwnerReferences()})
	delete(object.Section(body, "metadata"), "ownerReferences")
	maps.Copy(object.Section(body, "metadata"), marked)
	return err
}

// tidyMetadata removes empty lists, which mean nothing there, and the library's labels
// and annotations, which body can only have from another object.
func tidyMetadata(body map[string]any) {
	metadata, _ := body["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(_ string, value any) bool {
		_, blank := value.(typed.Blank)
		return blank || value == nil
	})
	for _, section := range [...]string{"labels", "annotations"} {
		pairs, _ := metadata[section].(map[string]any)
		before := len(pairs)
		if maps.DeleteFunc(pairs, func(key string, value any) bool { return kind.IsMark(key) || value == nil }); before > 0 && len(pairs) == 0 {
			delete(metadata, section)
		}
	}
}

// send applies named to live or, if that is nil, creates the object.
func (j *job) send(ctx context.Context, named map[string]any, live *cache.Entry) (*cache.Entry, error) {
	a, key := j.Applier, j.key
	// No stored object has resourceVersion 1, so with it the apply can only create.
	metadata := map[string]any{"resourceVersion": "1"}
	if live != nil {
		// The resourceVersion proves that it is still ours. The UID keeps a deleted object from coming back.
		metadata["resourceVersion"], metadata["uid"] = live.ResourceVersion(), live.Object.GetUID()
	}
	body, err := fieldset.Encode(j.whole(named, metadata))
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", a.kind.Resource.Describe(key), err)
	}
	result, err := a.kind.SendApply(ctx, key, live, j.manager, body)
	if err != nil && strings.Contains(err.Error(), "duplicate entries for key") { // The server calls it an internal error.
		return nil, errors.Permanent(err)
	}
	if err == nil && result.Unwatched() {
		a.kind.Source.Poll(ctx) // No event would tell of drift.
	}
	return result, err
}

// whole returns named with what identifies the object, and with the given metadata, which it takes over.
func (j *job) whole(named, metadata map[string]any) map[string]any {
	given, _ := named["metadata"].(map[string]any)
	maps.Copy(metadata, given)
	if metadata["name"] = j.key.Name; j.key.Namespace != "" {
		metadata["namespace"] = j.key.Namespace
	}
	whole := map[string]any{}
	maps.Copy(whole, named)
	whole["apiVersion"], whole["kind"] = j.kind.Resource.GVK.ToAPIVersionAndKind()
	whole["metadata"] = metadata
	return whole
}

var errOutdated = errors.New("the object has changed")

// outdated reports whether an apply failed because the object has changed, or has been created again.
func outdated(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return apierrors.IsConflict(err) || errors.Is(err, errOutdated) || ok && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(status.ErrStatus.Details.Causes, func(c metav1.StatusCause) bool { return c.Field == "metadata.uid" })
}
