package apply

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

type namespace struct{ filledLists }

// prepare adds the finalizer that the server does.
func (namespace) prepare(d *fieldset.Desired) {
	filledLists{"finalizers"}.prepare(d)
	if spec := section(d.Body, "spec"); spec != nil {
		if finalizers, named := spec["finalizers"].([]any); named && !slices.Contains(finalizers, "kubernetes") {
			spec["finalizers"] = append(finalizers, "kubernetes")
		}
	}
}

func (namespace) settle(in mergeInput, _ *fieldset.Merged) *field.Error {
	return ignoredInUpdates(in, "spec", "finalizers")
}

type signingRequest struct{}

func (signingRequest) prepare(d *fieldset.Desired) { d.Untracked = "spec" }
func (signingRequest) contradictable() bool        { return true }

func (signingRequest) settle(in mergeInput, _ *fieldset.Merged) *field.Error {
	for _, name := range slices.Sorted(maps.Keys(section(in.Body, "spec"))) {
		if err := ignoredInUpdates(in, "spec", name); err != nil {
			return err
		}
	}
	return nil
}

// ignoredInUpdates returns an error for a change that the server would accept, and not store.
func ignoredInUpdates(in mergeInput, parent, name string) *field.Error {
	if p := fieldset.Fields(parent, name); p.In(in.Body) != nil && !fieldset.Contains(p.In(in.stored.Values), p.In(in.Body)) {
		return field.Forbidden(field.NewPath(parent, name), "field is immutable")
	}
	return nil
}

type limitRange struct{ filledLists }

// prepare adds the defaults that the server would derive inside the atomic list of limits.
func (limitRange) prepare(d *fieldset.Desired) {
	limits, _ := section(d.Body, "spec")["limits"].([]any)
	for _, item := range limits {
		limit, _ := item.(map[string]any)
		if limit["type"] != "Container" {
			continue
		}
		for _, pair := range [...][2]string{{"max", "default"}, {"default", "defaultRequest"}, {"min", "defaultRequest"}} {
			for resource, amount := range section(limit, pair[0]) {
				if to := object.Section(limit, pair[1]); to[resource] == nil {
					to[resource] = amount
				}
			}
		}
	}
}

type clusterRole struct{ filledLists }

// prepare leaves the rules of an aggregated role to the controller that fills them.
func (clusterRole) prepare(d *fieldset.Desired) {
	if body := d.Body; body["aggregationRule"] != nil && fieldset.IsEmpty(body["rules"]) {
		delete(body, "rules")
	}
}
