package mirror

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// keysToCopy returns source, unless Mirrors copy its keys back into it, as two do that select
// all namespaces. A deleted key would then come back from its own copy. So on a cycle,
// each key is taken from the nearest ConfigMap in which it is no copy.
func (r *reconciler) keysToCopy(ctx context.Context, source *corev1.ConfigMap) (*corev1.ConfigMap, error) {
	upstream, cycle, err := r.upstream(ctx, source)
	if err != nil || !cycle {
		return source, err
	}
	keys := &corev1.ConfigMap{Data: map[string]string{}, BinaryData: map[string][]byte{}}
	for _, namespace := range slices.Backward(upstream) {
		cm, err := r.configMaps.Get(ctx, namespace, source.Name)
		if apierrors.IsNotFound(err) {
			return source, nil // The keys that came from there must stay.
		} else if err != nil {
			return nil, err
		}
		copied := heldByMirrorsAlone(cm)
		for key, value := range cm.Data {
			if !copied["f:"+key] {
				keys.Data[key] = value
				delete(keys.BinaryData, key)
			}
		}
		for key, value := range cm.BinaryData {
			if !copied["f:"+key] {
				keys.BinaryData[key] = value
				delete(keys.Data, key)
			}
		}
	}
	return keys, nil
}

// upstream returns the namespaces from which Mirrors lead to source, nearest first, starting with its own.
func (r *reconciler) upstream(ctx context.Context, source *corev1.ConfigMap) (found []string, cycle bool, err error) {
	mirrors, err := r.bySourceName.Lookup(ctx, source.Name)
	if err != nil {
		return nil, false, err
	}
	found = []string{source.Namespace}
	for i := 0; i < len(found); i++ {
		ns, err := r.namespaces.Get(ctx, "", found[i])
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, false, err
		}
		for _, other := range mirrors {
			from := other.Spec.Source.Namespace
			selector, err := metav1.LabelSelectorAsSelector(&other.Spec.Namespaces)
			if err == nil && from != ns.Name && selector.Matches(labels.Set(ns.Labels)) {
				cycle = cycle || from == source.Namespace
				if !slices.Contains(found, from) {
					found = append(found, from)
				}
			}
		}
	}
	return found, cycle, nil
}

// heldByMirrorsAlone returns the keys that are only copies, as managedFields spell them.
// Each Mirror is a field manager, whose name begins with the controller's.
func heldByMirrorsAlone(cm *corev1.ConfigMap) map[string]bool {
	alone := map[string]bool{}
	for _, entry := range cm.ManagedFields {
		var held map[string]map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &held) != nil {
			continue
		}
		for _, field := range []string{"f:data", "f:binaryData"} {
			for key := range held[field] {
				soFar, seen := alone[key]
				alone[key] = (soFar || !seen) && strings.HasPrefix(entry.Manager, name+"/")
			}
		}
	}
	return alone
}
