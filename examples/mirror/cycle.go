package mirror

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// keysToCopy returns source, unless Mirrors copy its keys back into it, as two do that select
// all namespaces. A deleted key would then come back from its own copy. So on a cycle,
// each key is taken from a ConfigMap upstream in which it is no copy.
func (r *reconciler) keysToCopy(ctx context.Context, source *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	mirrors, err := r.bySourceName.Lookup(ctx, source.Name)
	if err != nil || len(mirrors) < 2 {
		return source, err
	}
	originals := &corev1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	upstream, cycle := []*corev1.ConfigMap{source}, false
	for i := 0; i < len(upstream); i++ {
		ns, err := r.namespaces.Get(ctx, "", upstream[i].Namespace)
		if err != nil {
			return nil, err
		}
		feeders := map[string]bool{}
		for _, other := range mirrors {
			selector, err := metav1.LabelSelectorAsSelector(&other.Spec.Namespaces)
			if err != nil || other.Spec.Source.Namespace == ns.Name || !selector.Matches(labels.Set(ns.Labels)) {
				continue
			}
			from, err := r.configMaps.Get(ctx, other.Spec.Source.Namespace, source.Name)
			if apierrors.IsNotFound(err) {
				continue // What came from there stays, and so counts as original.
			} else if err != nil {
				return nil, err
			}
			feeders[stem(name+"/"+other.Name)] = true // Each Mirror is a field manager.
			cycle = cycle || from.Namespace == source.Namespace
			if !slices.ContainsFunc(upstream, func(cm *corev1.ConfigMap) bool { return cm.Namespace == from.Namespace }) {
				upstream = append(upstream, from)
			}
		}
		addOriginals(originals, source, upstream[i], feeders)
	}
	if cycle {
		return originals, nil
	}
	return source, nil
}

// stem leaves out the end of a field manager's name, which is a hash if the name is long.
func stem(manager string) string { return fmt.Sprintf("%.100s", manager) }

// addOriginals adds the keys of cm, except those that feeders alone hold. Where
// originals disagree, the value that source has wins, and otherwise the first.
func addOriginals(originals, source, cm *corev1.ConfigMap, feeders map[string]bool) {
	copied, own := map[string]bool{}, map[string]bool{}
	for _, entry := range cm.ManagedFields {
		holds := own
		if feeders[stem(entry.Manager)] {
			holds = copied
		}
		var fields map[string]map[string]any
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil {
			for _, section := range []string{"f:data", "f:binaryData"} {
				for key := range fields[section] {
					holds[key] = true
				}
			}
		}
	}
	wanted := func(key string, asInSource bool) bool {
		_, text := originals.Data[key]
		_, binary := originals.BinaryData[key]
		return (own["f:"+key] || !copied["f:"+key]) && (asInSource || !text && !binary)
	}
	for key, value := range cm.Data {
		if current, ok := source.Data[key]; wanted(key, ok && current == value) {
			originals.Data[key] = value
			delete(originals.BinaryData, key)
		}
	}
	for key, value := range cm.BinaryData {
		if current, ok := source.BinaryData[key]; wanted(key, ok && slices.Equal(current, value)) {
			originals.BinaryData[key] = value
			delete(originals.Data, key)
		}
	}
}
