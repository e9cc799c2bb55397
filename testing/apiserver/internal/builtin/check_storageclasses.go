package builtin

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (p place) storageClass(c, old *storagev1.StorageClass) {
	p.at("provisioner").required(labelKey, strings.ToLower(c.Provisioner))
	p.at("parameters").classParameters(c.Parameters)
	if *c.ReclaimPolicy != "" {
		oneOf(p.at("reclaimPolicy"), *c.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain)
	}
	oneOf(p.at("volumeBindingMode"), *c.VolumeBindingMode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	p.at("allowedTopologies").topologies(c.AllowedTopologies)
	if old != nil {
		const fixed = "cannot be changed"
		p.at("parameters").forbidden(!maps.Equal(c.Parameters, old.Parameters), fixed)
		p.at("provisioner").forbidden(c.Provisioner != old.Provisioner, fixed)
		p.at("reclaimPolicy").forbidden(*c.ReclaimPolicy != *old.ReclaimPolicy, fixed)
		p.at("volumeBindingMode").immutable(c.VolumeBindingMode, old.VolumeBindingMode)
	}
}

func (p place) classParameters(parameters map[string]string) {
	const mostEntries, mostBytes = 512, 256 << 10
	p.tooLong(len(parameters), mostEntries)
	size := 0
	for key, value := range parameters {
		p.invalid(key == "", key, "a key must not be empty")
		size += len(key) + len(value)
	}
	p.tooLong(size, mostBytes)
}

// topologies takes two terms for the same whatever the order of their keys and values.
func (p place) topologies(terms []corev1.TopologySelectorTerm) {
	type selection = map[string]sets.Set[string]
	var earlier []selection
	each(p, terms, func(p place, term *corev1.TopologySelectorTerm) {
		p = p.at("matchLabelExpressions")
		keys, selected := sets.New[string](), selection{}
		each(p, term.MatchLabelExpressions, func(p place, e *corev1.TopologySelectorLabelRequirement) {
			values := sets.New[string]()
			p.at("values").missing(len(e.Values) == 0, "")
			each(p.at("values"), e.Values, func(p place, value *string) { unique(p, values, *value) })
			p.at("key").is(labelKey, e.Key)
			unique(p.at("key"), keys, e.Key)
			selected[e.Key] = values
		})
		if slices.ContainsFunc(earlier, func(other selection) bool { return same(other, selected) }) {
			p.add(field.Duplicate(p.path, ""))
		}
		earlier = append(earlier, selected)
	})
}
