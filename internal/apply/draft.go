package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// draft is the object that a job is about to store with a patch.
type draft struct {
	*job
	fieldset.Merged
	live   *cache.Entry
	stored fieldset.Stored
}

// fetchWhole gets the version live, since the cache lacks its managedFields and what the Go type does not know.
func (j *job) fetchWhole(ctx context.Context, live *cache.Entry) (current *cache.Entry, values map[string]any, _ managedFields, _ error) {
	current, data, err := j.kind.Source.FetchJSON(ctx, j.key)
	if err != nil {
		return nil, nil, nil, err
	} else if current.ResourceVersion() != live.ResourceVersion() {
		return nil, nil, nil, errOutdated
	}
	var whole struct {
		Metadata struct{ ManagedFields managedFields }
	}
	if err := errors.Join(utiljson.Unmarshal(data, &values), json.Unmarshal(data, &whole)); err != nil {
		return nil, nil, nil, fmt.Errorf("decoding %s: %w", j.kind.Resource.Describe(j.key), err)
	}
	return current, values, whole.Metadata.ManagedFields, nil
}

func (j *job) draft(ctx context.Context, desired fieldset.Desired, live *cache.Entry) (*draft, error) {
	current, values, entries, err := j.fetchWhole(ctx, live)
	if err != nil {
		return nil, err
	}
	d := &draft{job: j, live: live, stored: j.stored(current)}
	d.stored.Values = values
	if len(entries) == 0 && !j.beganTracking {
		// The server records who writes what only after an apply, so one that names nothing comes first.
		j.beganTracking = true
		_, err := j.send(ctx, map[string]any{}, live)
		return nil, cmp.Or(err, errOutdated)
	}
	d.stored.Others = j.allOthers(current, entries)
	if d.Merged, err = j.merge(ctx, desired, d.stored); err != nil {
		return nil, err
	} else if d.Repeated != nil {
		return nil, j.repeatedKey(d.Repeated)
	}
	if err := d.dropStaleDefaults(ctx); err != nil {
		return nil, err
	}
	ours := takeover{manager: j.manager}.isOurs
	// We give up what we no longer name, or the next apply would remove the defaults that take its place.
	// In another API version, only the server can tell which fields those are.
	if i := slices.IndexFunc(entries, ours); i >= 0 && (d.Release || entries[i].APIVersion == j.apiVersion()) {
		kept, _ := json.Marshal(d.stored.Mine.Retain(fieldset.With(desired.Body, d.Holds))) // It came from JSON.
		entries[i].FieldsV1.SetRawBytes(kept)
	}
	metadata := maps.Clone(object.Section(d.Object, "metadata"))
	metadata["managedFields"], d.Object["metadata"] = entries, metadata
	return d, nil
}

// allOthers also has the managers whose fields the cache lacks. A write to the status can own annotations.
func (j *job) allOthers(e *cache.Entry, entries []metav1.ManagedFieldsEntry) (owners fieldset.Owners) {
	for _, entry := range entries {
		if entry.FieldsV1 == nil || (takeover{manager: j.manager}).isOurs(entry) {
			continue
		}
		if owned := fieldset.ParseOwned(entry.FieldsV1.GetRawString()); owned != nil {
			linked := e.LinkedBy(func(manager string) bool { return manager == entry.Manager })
			owners = append(owners, fieldset.Owner{Manager: entry.Manager, Copied: linked && entry.Operation == metav1.ManagedFieldsOperationUpdate, Owned: owned})
		}
	}
	return owners
}

func (j *job) repeatedKey(r *fieldset.Repeated) error {
	return errors.Permanent(fmt.Errorf("cannot apply %s: %s: duplicate entries for key %s", j.kind.Resource.Describe(j.key), r.List, r.Key))
}

// dropStaleDefaults removes each of Remains that has nothing but defaults in it.
func (d *draft) dropStaleDefaults(ctx context.Context) error {
	leaves := make([][]fieldset.Path, len(d.Remains))
	for i, p := range d.Remains {
		for _, leaf := range p.Leaves(d.Object) {
			leaves[i] = append(leaves[i], leaf.Locate(d.stored.Values, d.stored.Mine))
		}
	}
	isDefault, err := d.areDefaults(ctx, d.stored.Values, leaves)
	if err != nil {
		return err
	}
	var stale []fieldset.Path
	for i, p := range d.Remains {
		if isDefault[i] {
			stale = append(stale, p)
		}
	}
	if len(stale) > 0 {
		d.Object = fieldset.Without(d.Object, stale)
		d.Extras = slices.DeleteFunc(d.Extras, func(p fieldset.Path) bool { return p.In(d.Object) == nil })
	}
	return nil
}

// areDefaults reports for each group whether its values all come back if a dry run removes them from
// the stored object. One dry run serves for all, unless the server refuses it.
func (j *job) areDefaults(ctx context.Context, stored map[string]any, groups [][]fieldset.Path) ([]bool, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	data, err := j.try(ctx, fieldset.Without(stored, slices.Concat(groups...)))
	if half := len(groups) / 2; refused(err) && half > 0 {
		first, err := j.areDefaults(ctx, stored, groups[:half])
		if err != nil {
			return nil, err
		}
		second, err := j.areDefaults(ctx, stored, groups[half:])
		return append(first, second...), err
	} else if refused(err) {
		return []bool{false}, nil
	}
	var result map[string]any
	if err == nil {
		err = utiljson.Unmarshal(data, &result)
	}
	if err != nil {
		return nil, err
	}
	found := make([]bool, len(groups))
	for i, group := range groups {
		found[i] = !slices.ContainsFunc(group, func(p fieldset.Path) bool { return !reflect.DeepEqual(p.In(result), p.In(stored)) })
	}
	return found, nil
}

func (j *job) try(ctx context.Context, fields map[string]any) ([]byte, error) {
	whole, _ := json.Marshal(fields) // It came from JSON.
	data, err := j.kind.Resource.TryReplace(ctx, j.key, whole, pass.ReshapeManager(j.manager))
	return data, j.failure(err)
}

// write stores the draft without the obstacles, and logs what other writers lose.
func (d *draft) write(ctx context.Context, obstacles []fieldset.Path) (*cache.Entry, error) {
	whole, _ := json.Marshal(fieldset.Without(d.Object, obstacles)) // It came from JSON.
	now, err := d.kind.SendReplace(ctx, d.live, pass.ReshapeManager(d.manager), whole)
	if err != nil {
		return nil, d.failure(err)
	}
	if d.wrote = true; !api.IsDryRun(ctx) {
		d.logRemoved(ctx, obstacles, "the server refuses it beside ours")
		d.logRemoved(ctx, d.Edited, "it is an item of ours whose key was edited")
	}
	return now, nil
}

func (j *job) failure(err error) error {
	if apierrors.IsNotFound(err) {
		return errOutdated
	} else if !apierrors.IsInvalid(err) || causesOf(err)[0].Field != "patch" {
		return err
	}
	// The object did not decode. The server quotes all of it before the cause.
	message := causesOf(err)[0].Message
	if value, notQuoted := strconv.QuotedPrefix(strings.TrimPrefix(message, "Invalid value: ")); notQuoted == nil {
		_, message, _ = strings.Cut(message, value+": ")
	}
	return fmt.Errorf("cannot apply %s: %s", j.kind.Resource.Describe(j.key), message)
}

func (d *draft) logRemoved(ctx context.Context, removed []fieldset.Path, why string) {
	for _, p := range removed {
		if managers := d.stored.Others.At(p).Managers(); len(managers) > 0 {
			logr.FromContextOrDiscard(ctx).Info("Removed another writer's field from a child, since "+why,
				"childKind", d.kind.Resource.GVK.Kind, "child", object.Name(d.key), "field", p.String(), "managers", managers)
		}
	}
}
