package apply

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// vetReplacement returns what to carry over from live, which may be nil, and the child that
// would take its place. It fails unless the server would accept that, and it would be different.
func (j *job) vetReplacement(ctx context.Context, live *cache.Entry, refusal error) (*carryOver, map[string]any, error) {
	current, old, entries, err := j.fetchWhole(ctx, live)
	if err != nil {
		return nil, nil, err
	}
	carried, err := j.carryOverFrom(ctx, current, old, entries)
	if err != nil {
		return nil, nil, err
	}
	d, obstacles, err := j.successor(ctx, carried, old)
	if err != nil {
		return nil, nil, fmt.Errorf("will not replace %s, since the new one could not be created: %w", j.kind.Resource.Describe(j.key), err)
	}
	fields := d.without(obstacles)
	if j.admissionRestores(ctx, fields, old, j.desired.Differences(j.stored(current)), refusal) {
		return nil, nil, fmt.Errorf("%w; replacing it would not help, since admission gives a new one the values that it has", refusal)
	}
	if address := j.newAddress(old, fields); address != nil {
		return nil, nil, fmt.Errorf("%w; it is not replaced, since no dry run shows whether the address %v is free", refusal, address)
	}
	// If the job has resumed a replacement, the dependents of the one before may still be without an owner.
	if j.resumed || j.Replace == metav1.DeletePropagationOrphan && fieldset.Fields("status", "observedGeneration").In(old) != nil {
		carried.Heir = fieldset.Without(fields, nil)
		if count := fieldset.Fields(carried.Replicas...); count != nil { // It is not to make more of them.
			_ = unstructured.SetNestedField(carried.Heir, count.In(old), carried.Replicas...) // Its parents are objects.
		}
	} else if bare, err := j.merge(ctx, j.desired, fieldset.Stored{}); err == nil && reflect.DeepEqual(fields, bare.Object) {
		carried = nil
	}
	return carried, fields, nil
}

// successor returns the new child, and those of the carried fields with which the server
// refuses it. old is the child that still has the name, or nil.
func (j *job) successor(ctx context.Context, carried *carryOver, old map[string]any) (d *draft, obstacles []fieldset.Path, err error) {
	d = &draft{job: j, stored: j.storedIn(carried)}
	// What merge refuses is a change to a stored object. For a new one, the dry run decides.
	if d.Merged, err = j.merge(ctx, j.desired, d.stored); err != nil && !apierrors.IsInvalid(err) {
		return nil, nil, err
	}
	try := func(fields map[string]any) error {
		if _, err := j.tryCreate(ctx, j.key, fields, old); !apierrors.IsAlreadyExists(err) && (old == nil || !j.quotaIsJustFull(err)) {
			return err
		}
		return nil
	}
	refusal := try(d.Object)
	if !refused(refusal) {
		return d, nil, refusal
	}
	obstacles, found, err := d.obstacles(refusal, try)
	if err == nil && !found {
		err = refusal
	}
	return d, obstacles, err
}

func (d *draft) without(obstacles []fieldset.Path) map[string]any {
	return fieldset.Without(d.Object, obstacles)
}

func (j *job) tryCreate(ctx context.Context, key object.Key, fields, old map[string]any) ([]byte, error) {
	whole := j.whole(fieldset.Without(fields, j.allocatedTo(old, fields)), map[string]any{})
	object.Section(whole, "metadata")["name"] = key.Name
	data, _ := json.Marshal(whole) // It came from JSON.
	return j.kind.Resource.TryCreate(ctx, key, data, j.manager)
}

var fullQuota = regexp.MustCompile(`exceeded quota: .*, used: (.*), limited: (.*)$`)

// quotaIsJustFull reports whether err refuses a new object only because the old one still counts. Quota is the last
// step of admission, so all else has passed. A quota can measure more than their number only of three kinds.
func (j *job) quotaIsJustFull(err error) bool {
	if !apierrors.IsForbidden(err) || slices.Contains([]string{"Pod", "PersistentVolumeClaim", "Service"}, j.kind.Source.GroupKind().String()) {
		return false
	}
	match := fullQuota.FindStringSubmatch(err.Error())
	return match != nil && match[1] == match[2] && !strings.HasSuffix(match[2], "=0")
}

var serviceKind = schema.GroupKind{Kind: "Service"}

// newAddress returns an address that a new Service names and the old one lacks, or nil.
func (j *job) newAddress(old, fields map[string]any) any {
	if j.kind.Source.GroupKind() != serviceKind {
		return nil
	}
	addresses := func(service map[string]any) []any {
		list, _ := fieldset.Fields("spec", "clusterIPs").In(service).([]any)
		return append(slices.Clone(list), fieldset.Fields("spec", "clusterIP").In(service))
	}
	for _, address := range addresses(fields) {
		if address != nil && address != "" && address != "None" && !slices.Contains(addresses(old), address) {
			return address
		}
	}
	return nil
}

// allocatedTo returns the addresses and ports in fields that the old Service gives up only when it goes.
func (j *job) allocatedTo(old, fields map[string]any) (taken []fieldset.Path) {
	if j.kind.Source.GroupKind() != serviceKind {
		return nil
	}
	allocations := func(service map[string]any) []fieldset.Path {
		paths := []fieldset.Path{fieldset.Fields("spec", "clusterIP"), fieldset.Fields("spec", "clusterIPs"), fieldset.Fields("spec", "healthCheckNodePort")}
		ports, _ := fieldset.Fields("spec", "ports").In(service).([]any)
		for i := range ports {
			paths = append(paths, fieldset.Fields("spec", "ports").Item(ports, i).Field("nodePort"))
		}
		return slices.DeleteFunc(paths, func(p fieldset.Path) bool { return p.In(service) == nil || p.In(service) == "None" })
	}
	return slices.DeleteFunc(allocations(fields), func(p fieldset.Path) bool {
		return !slices.ContainsFunc(allocations(old), func(held fieldset.Path) bool { return reflect.DeepEqual(held.In(old), p.In(fields)) })
	})
}

// admissionRestores reports whether a new child would get the old one's values wherever the server
// refuses a change. A webhook that rewrites only what is created would otherwise have the child replaced at every
// start. The dry run takes another name of the same length, since one with the real name returns no object.
func (j *job) admissionRestores(ctx context.Context, fields, old map[string]any, changed []fieldset.Path, refusal error) bool {
	changed = slices.DeleteFunc(changed, func(p fieldset.Path) bool {
		return len(p) == 0 || !slices.ContainsFunc(causesOf(refusal), func(c metav1.StatusCause) bool { return distance(p, c) <= 0 })
	})
	if len(changed) == 0 {
		return false
	}
	scratch := j.key
	if scratch.Name = "q" + j.key.Name[1:]; scratch == j.key {
		scratch.Name = "z" + j.key.Name[1:]
	}
	data, err := j.tryCreate(ctx, scratch, fields, old)
	var admitted, renamed map[string]any // A webhook may derive a value from the name.
	if err != nil || utiljson.Unmarshal(data, &admitted) != nil {
		return false // Some kinds prescribe their names.
	}
	_ = utiljson.Unmarshal(bytes.ReplaceAll(data, []byte(scratch.Name), []byte(j.key.Name)), &renamed) // Otherwise it stays nil.
	return !slices.ContainsFunc(changed, func(p fieldset.Path) bool {
		return !reflect.DeepEqual(p.In(admitted), p.In(old)) && (renamed == nil || !reflect.DeepEqual(p.In(renamed), p.In(old)))
	})
}
