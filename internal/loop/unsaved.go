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

// laterVersions returns the versions of the object that the pass may have refreshed its copy from.
func (t *passRun) laterVersions() []*cache.Entry {
	versions := t.pass.WrittenVersions()
	if now := t.For.Store.Get(t.key, cache.Interest{}); now != t.pass.Object && now.Is(t.pass.Object.Object) {
		versions = append(versions, now)
	}
	return versions
}

// checkUnsaved fails a pass that has changed the metadata of its copy, which is
// never saved. It may have put the only record of an outside resource there.
func (t *passRun) checkUnsaved(ctx context.Context, obj object.Object, result error) error {
	versions := []*cache.Entry{t.pass.Object}
	if t.unsaved(obj, versions) == "" || errors.Classify(result).Skip {
		return result
	}
	versions = append(versions, t.laterVersions()...)
	if t.unsaved(obj, versions) == "" {
		return result
	}
	stored, err := t.For.Fetch(ctx, t.key) // Another client may have saved the change.
	if err != nil || !stored.Is(t.pass.Object.Object) {
		return errors.Join(result, err)
	}
	field := t.unsaved(obj, append(versions, stored))
	if field == "" {
		return result
	}
	return errors.Join(result, errors.WithReason(errors.Permanent(fmt.Errorf(
		"the pass changed %s of its copy, of which only the status is saved; store it with Kind.Update, or change a clone of it", field)), "UnsavedChange"))
}

// unsaved names a part of obj's metadata that none of the versions has, or returns "".
func (t *passRun) unsaved(obj object.Object, versions []*cache.Entry) string {
	for _, part := range [...]struct {
		name string
		of   func(metav1.Object) map[string]string
	}{
		{"metadata.labels", metav1.Object.GetLabels},
		{"metadata.annotations", metav1.Object.GetAnnotations},
		{"metadata.finalizers", t.finalizerSet},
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
func (t *passRun) finalizerSet(obj metav1.Object) map[string]string {
	set := map[string]string{}
	for _, name := range obj.GetFinalizers() {
		if !t.finalizing || !t.heldBy(name) {
			set[name] = ""
		}
	}
	return set
}
