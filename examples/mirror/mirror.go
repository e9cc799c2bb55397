// Package mirror is a controller that fans out: for each Mirror it copies the keys of one
// ConfigMap into many namespaces, where they share a ConfigMap with other writers' keys.
package mirror

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	v1 "github.com/evenkeel-dev/evenkeel/examples/mirror/v1"
)

const (
	name = "mirror"
	// maxRefused keeps the status small when thousands of namespaces refuse.
	maxRefused = 20
)

// Setup adds the Mirror controller to m. It has no finalizer of its own: the
// library withdraws what was applied with Shared when the Mirror goes.
func Setup(m *controller.Manager) error {
	// managedFields tell a key from a copy of it, which matters if Mirrors form a cycle.
	configMaps := controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{KeepManagedFields: true})
	mirrors := controller.Watch[*v1.Mirror](m, v1.AddToScheme)
	// One Mirror's status is no reason to reconcile another.
	specs := mirrors.When(func(before, after *v1.Mirror) bool { return before.Generation != after.Generation })
	_, err := controller.New(m, controller.Config[*v1.Mirror]{
		Name: name,
		For:  mirrors,
		Reconciler: &reconciler{
			configMaps:   configMaps,
			namespaces:   controller.Watch[*corev1.Namespace](m, corev1.AddToScheme),
			bySourceName: controller.NewIndex(specs, func(m *v1.Mirror) []string { return []string{m.Spec.Source.Name} }),
		},
		Conditions: func(m *v1.Mirror) *[]metav1.Condition { return &m.Status.Conditions },
	})
	return err
}

type reconciler struct {
	configMaps   *controller.Kind[*corev1.ConfigMap]
	namespaces   *controller.Kind[*corev1.Namespace]
	bySourceName *controller.Index[*v1.Mirror, string]
}

// Reconcile runs again when anything that it read or applied changes: the source,
// the list of namespaces, or a copy. A return before PruneNow removes nothing.
func (r *reconciler) Reconcile(ctx context.Context, mirror *v1.Mirror) error {
	selector, err := metav1.LabelSelectorAsSelector(&mirror.Spec.Namespaces)
	if err != nil {
		return errors.WithReason(errors.Permanent(fmt.Errorf("spec.namespaces: %w", err)), "InvalidSelector")
	}
	from := mirror.Spec.Source
	source, err := r.configMaps.Get(ctx, from.Namespace, from.Name)
	if apierrors.IsNotFound(err) {
		return errors.WithReason(errors.Permanent(fmt.Errorf("ConfigMap %s/%s does not exist", from.Namespace, from.Name)), "SourceMissing")
	} else if err != nil {
		return err
	}
	keys, err := r.keysToCopy(ctx, source)
	if err != nil {
		return err
	}
	namespaces, err := r.namespaces.List(ctx, controller.Query{Labels: selector})
	if err != nil {
		return err
	}

	var copies []*corev1.ConfigMap
	for _, ns := range namespaces {
		if ns.Name != source.Namespace && ns.DeletionTimestamp == nil { // A terminating one takes nothing new.
			copies = append(copies, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: source.Name},
				Data:       keys.Data,
				BinaryData: keys.BinaryData,
			})
		}
	}
	// Shared puts our keys beside those that are there, and Yield leaves alone one
	// that someone else holds. The writes run in parallel, and go on past a refusal.
	applied, err := controller.ApplyAll(ctx, controller.Kinds{r.configMaps}, copies, controller.Shared, controller.Yield)

	status := &mirror.Status // It is saved even if the pass fails.
	status.Selected, status.Copied, status.Refused = int32(len(copies)), 0, nil
	for i, stored := range applied {
		if stored != nil {
			status.Copied++
		} else if len(status.Refused) < maxRefused {
			status.Refused = append(status.Refused, copies[i].Namespace)
		}
	}

	// After an edit of spec.source, the source can be one of our earlier copies.
	r.configMaps.Keep(ctx, source)
	// Prune would wait for a pass with no error, so one refusal would keep our keys in all deselected namespaces.
	return errors.Join(err, r.configMaps.PruneNow(ctx))
}
