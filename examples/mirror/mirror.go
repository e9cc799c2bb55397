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

// maxRefused keeps the status small when thousands of namespaces refuse.
const maxRefused = 20

// Setup adds the Mirror controller to m. It has no finalizer of its own: the
// library withdraws what was applied with Shared when the Mirror goes.
func Setup(m *controller.Manager) error {
	mirrors := controller.Watch[*v1.Mirror](m, v1.AddToScheme)
	// One Mirror's status is no reason to reconcile another.
	specs := mirrors.When(func(before, after *v1.Mirror) bool { return before.Generation != after.Generation })
	_, err := controller.New(m, controller.Config[*v1.Mirror]{
		Name: "mirror",
		For:  mirrors,
		Reconciler: &reconciler{
			configMaps:   controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme),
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
	upstream, err := r.upstream(ctx, source)
	if err != nil {
		return err
	}
	namespaces, err := r.namespaces.List(ctx, controller.Query{Labels: selector})
	if err != nil {
		return err
	}

	var copies []*corev1.ConfigMap
	var cycles []string
	for _, ns := range namespaces {
		target := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: source.Name}, Data: source.Data, BinaryData: source.BinaryData}
		switch {
		case ns.Name == source.Namespace || ns.DeletionTimestamp != nil: // A terminating one takes nothing new.
		case upstream[ns.Name]:
			cycles = append(cycles, ns.Name)
			r.configMaps.Keep(ctx, target) // What it has so far may be all that another Mirror has to copy.
		default:
			copies = append(copies, target)
		}
	}
	// Shared puts our keys beside those that are there, and leaves alone one that
	// someone else holds. The writes run in parallel, and go on past a refusal.
	applied, err := controller.ApplyAll(ctx, controller.Kinds{r.configMaps}, copies, controller.Shared)
	if len(cycles) > 0 {
		err = errors.Join(err, errors.WithReason(errors.Permanent(fmt.Errorf("other Mirrors copy from %s into the source; deselect that namespace", cycles[0])), "Cycle"))
	}

	status := &mirror.Status // It is saved even if the pass fails.
	status.Selected, status.Copied, status.Refused = int32(len(copies)+len(cycles)), 0, cycles[:min(len(cycles), maxRefused)]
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
