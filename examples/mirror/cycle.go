package mirror

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// upstream returns the namespaces from which Mirrors copy keys into source, directly or through
// others. A copy back into one would close a cycle, round which a deleted key would keep coming back.
func (r *reconciler) upstream(ctx context.Context, source *corev1.ConfigMap) (map[string]bool, error) {
	mirrors, err := r.bySourceName.Lookup(ctx, source.Name)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for next := []string{source.Namespace}; len(next) > 0; next = next[1:] {
		ns, err := r.namespaces.Get(ctx, "", next[0])
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for _, other := range mirrors {
			from := other.Spec.Source.Namespace
			selector, err := metav1.LabelSelectorAsSelector(&other.Spec.Namespaces)
			if err == nil && from != source.Namespace && !found[from] && selector.Matches(labels.Set(ns.Labels)) {
				found[from], next = true, append(next, from)
			}
		}
	}
	return found, nil
}
