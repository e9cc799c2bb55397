package apply

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// merge returns the object that the job should leave.
func (j *job) merge(ctx context.Context, desired fieldset.Desired, stored fieldset.Stored) (_ fieldset.Merged, err error) {
	merged := desired.Merge(stored, fieldset.Policy{Child: j.child(), Keeps: func(p fieldset.Path) (keeps bool) {
		if err == nil {
			keeps, err = j.isReplicas(ctx, p, stored.Values)
		}
		return keeps
	}})
	if err != nil {
		return merged, err
	}
	if cause := j.rules().settle(mergeInput{desired.Body, stored, j.child()}, &merged); cause != nil {
		invalid := apierrors.NewInvalid(j.kind.Resource.GVK.GroupKind(), j.key.Name, field.ErrorList{cause})
		return merged, fmt.Errorf("cannot apply %s: %w", j.kind.Resource.Describe(j.key), invalid)
	}
	return merged, nil
}

// reshape writes the whole result of the apply with one patch, so that a workload never has a template
// that is half changed. refusal is the server's answer to the apply itself, if that was tried.
//
// What the patch changes belongs to [pass.ReshapeManager], until the job's next step takes it over.
func (j *job) reshape(ctx context.Context, desired fieldset.Desired, live *cache.Entry, refusal error) (*cache.Entry, error) {
	known := j.memory().recall(j.key, j.manager)
	hopeless := known.refused == desired.At(live.ResourceVersion())
	if refusal != nil && (hopeless || !removalMayHelp(refusal)) {
		return nil, refusal
	}
	t, err := j.draft(ctx, desired, live)
	if err != nil {
		return nil, err
	}
	if refusal == nil {
		now, err := t.write(ctx, nil)
		if refusal = err; !refused(err) || hopeless || !removalMayHelp(err) {
			return now, err
		}
	}
	obstacles, err := t.obstacles(ctx, refusal)
	if err != nil {
		return nil, err
	} else if obstacles == nil {
		known.refused = desired.At(live.ResourceVersion())
		j.memory().remember(j.key, j.manager, known)
		return nil, refusal
	}
	now, err := t.write(ctx, obstacles)
	if err == nil {
		t.logRemoved(ctx, obstacles)
	}
	return now, err
}

// draft is the object that a job is about to store with a patch.
type draft struct {
	*job
	fieldset.Merged
	live   *cache.Entry
	stored fieldset.Stored
}

// draft gets the object, since the cache lacks its managedFields and what the Go type does not know.
func (j *job) draft(ctx context.Context, desired fieldset.Desired, live *cache.Entry) (*draft, error) {
	current, data, err := j.kind.Source.FetchJSON(ctx, j.key)
	if err != nil {
		return nil, err
	} else if current.ResourceVersion() != live.ResourceVersion() {
		return nil, errOutdated
	}
	t := &draft{job: j, live: live, stored: j.stored(current)}
	var whole struct {
		Metadata struct{ ManagedFields []metav1.ManagedFieldsEntry }
	}
	t.stored.Values = nil
	if err := errors.Join(utiljson.Unmarshal(data, &t.stored.Values), json.Unmarshal(data, &whole)); err != nil {
		return nil, fmt.Errorf("decoding %s: %w", j.kind.Resource.Describe(j.key), err)
	}
	entries := whole.Metadata.ManagedFields
	t.stored.Others = append(t.stored.Others, j.uncachedOwners(current, entries)...)
	if t.Merged, err = j.merge(ctx, desired, t.stored); err != nil {
		return nil, err
	} else if t.Repeated != nil {
		return nil, j.repeatedKey(t.Repeated)
	}
	if err := t.dropStaleDefaults(ctx); err != nil {
		return nil, err
	}
	// We give up what we no longer name, also where it stays. The next apply would remove it otherwise.
	ours := takeover{manager: j.manager}.isOurs
	if i := slices.IndexFunc(entries, ours); i >= 0 {
		kept, _ := json.Marshal(t.stored.Mine.Retain(desired.Body)) // It came from JSON.
		entries[i].FieldsV1.SetRawBytes(kept)
	}
	metadata := maps.Clone(object.Section(t.Object, "metadata"))
	metadata["managedFields"], t.Object["metadata"] = entries, metadata
	return t, nil
}

// uncachedOwners returns the managers whose fields the cache lacks, since no one has applied to the object yet.
func (j *job) uncachedOwners(e *cache.Entry, entries []metav1.ManagedFieldsEntry) (owners fieldset.Owners) {
	if len(j.ownership(e).Others) > 0 {
		return nil
	}
	for _, entry := range entries {
		if entry.Subresource != "status" && entry.FieldsV1 != nil && !(takeover{manager: j.manager}).isOurs(entry) {
			if owned := fieldset.ParseOwned(entry.FieldsV1.GetRawString()); owned != nil {
				owners = append(owners, fieldset.Owner{Manager: entry.Manager, Owned: owned})
			}
		}
	}
	return owners
}

func (j *job) repeatedKey(r *fieldset.Repeated) error {
	return errors.Permanent(fmt.Errorf("cannot apply %s: %s: duplicate entries for key %s", j.kind.Resource.Describe(j.key), r.List, r.Key))
}

// dropStaleDefaults removes each of Remains that has nothing but defaults in it. The server
// shows which those are: they come back if a dry run removes them from the stored object.
func (t *draft) dropStaleDefaults(ctx context.Context) error {
	var stale []fieldset.Path
	for _, p := range t.Remains {
		leaves := p.Leaves(t.Object)
		located := make([]fieldset.Path, len(leaves))
		for i, leaf := range leaves {
			located[i] = leaf.Locate(t.stored.Values, t.stored.Mine)
		}
		data, err := t.try(ctx, fieldset.Without(t.stored.Values, located))
		if refused(err) {
			continue
		}
		var result map[string]any
		if err == nil {
			err = utiljson.Unmarshal(data, &result)
		}
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(located, func(leaf fieldset.Path) bool { return !reflect.DeepEqual(leaf.In(result), leaf.In(t.stored.Values)) }) {
			stale = append(stale, p)
		}
	}
	if len(stale) > 0 {
		t.Object = fieldset.Without(t.Object, stale)
		t.Extras = slices.DeleteFunc(t.Extras, func(p fieldset.Path) bool { return p.In(t.Object) == nil })
	}
	return nil
}

// replacement returns a JSON patch that stores fields. The resourceVersion in them is its precondition.
func replacement(fields map[string]any) []byte {
	body, _ := json.Marshal([]map[string]any{{"op": "replace", "path": "", "value": fields}}) // It came from JSON.
	return body
}

func (t *draft) try(ctx context.Context, fields map[string]any) ([]byte, error) {
	data, err := t.kind.Resource.TryPatch(ctx, t.key, replacement(fields), pass.ReshapeManager(t.manager))
	return data, goneIsOutdated(err)
}

func (t *draft) write(ctx context.Context, without []fieldset.Path) (*cache.Entry, error) {
	now, err := t.kind.SendJSONPatch(ctx, t.live, pass.ReshapeManager(t.manager), replacement(fieldset.Without(t.Object, without)))
	t.wrote = t.wrote || err == nil
	return now, goneIsOutdated(err)
}

func goneIsOutdated(err error) error {
	if apierrors.IsNotFound(err) {
		return errOutdated
	}
	return err
}

func (t *draft) logRemoved(ctx context.Context, obstacles []fieldset.Path) {
	for _, p := range obstacles {
		if managers := t.stored.Others.At(p).Managers(); len(managers) > 0 {
			logr.FromContextOrDiscard(ctx).Info("Removed another writer's field from a child, since the server refuses it beside ours",
				"childKind", t.kind.Resource.GVK.Kind, "child", object.Name(t.key), "field", p.String(), "managers", managers)
		}
	}
}
