package loop

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// checkUnsaved fails a pass that has changed the metadata of its copy, which is
// never saved. It may have put the only record of an outside resource there.
func (r *passRun) checkUnsaved(ctx context.Context, obj object.Object, result error) error {
	versions := []*cache.Entry{r.pass.Found}
	if v := errors.Classify(result); r.unsaved(obj, versions) == "" || v.Skip && !v.Paused {
		return result
	}
	versions = append(versions, r.loop.For.LaterVersions(r.pass)...)
	if r.unsaved(obj, versions) == "" {
		return result
	}
	stored, err := r.loop.For.Source.Fetch(ctx, r.key) // Another client may have saved the change.
	if err != nil || !stored.Is(r.pass.Found.Object) {
		return errors.Join(result, err)
	}
	field := r.unsaved(obj, append(versions, stored))
	if field == "" {
		return result
	}
	return errors.Join(result, errors.WithReason(errors.Permanent(fmt.Errorf(
		"the pass changed %s of its copy, of which only the status is saved; store it with Kind.Update, or change a clone of it", field)), "UnsavedChange"))
}

// unsaved names a part of obj's metadata that none of the versions has, or returns "".
func (r *passRun) unsaved(obj object.Object, versions []*cache.Entry) string {
	for _, part := range [...]struct {
		name string
		of   func(metav1.Object) map[string]string
	}{
		{"metadata.labels", metav1.Object.GetLabels},
		{"metadata.annotations", metav1.Object.GetAnnotations},
		{"metadata.finalizers", r.finalizerSet},
	} {
		left, found := part.of(obj), part.of(versions[0].Object)
		if maps.Equal(left, found) {
			continue
		}
		for _, key := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(left)), maps.Keys(found)))) {
			value, present := left[key]
			if !slices.ContainsFunc(versions, func(e *cache.Entry) bool {
				stored, exists := part.of(e.Object)[key]
				return stored == value && exists == present
			}) {
				return fmt.Sprintf("%s[%q]", part.name, key)
			}
		}
	}
	return ""
}

// finalizerSet leaves out, in a cleanup, those that the loop is about to remove anyway.
func (r *passRun) finalizerSet(obj metav1.Object) map[string]string {
	set := map[string]string{}
	for _, name := range obj.GetFinalizers() {
		if !r.pass.Finalizing || !r.owner.Finalizers.Removes(name) {
			set[name] = ""
		}
	}
	return set
}
