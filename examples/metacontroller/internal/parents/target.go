package parents

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/finalizer"
)

// writeTime is what a pass has for its requests, beyond its hooks' timeouts.
const writeTime = 2 * time.Minute

// target is one kind of parent of a controller.
type target struct {
	*Controller
	kind         resource.Kind
	scope        scope
	ignoreStatus bool
}

// config says the protocol's life cycle in the library's terms.
func (t *target) config(name string) controller.Config[*unstructured.Unstructured] {
	config := controller.Config[*unstructured.Unstructured]{
		Name: name, For: t.kind.Kind, Reconciler: t, FieldManager: t.options.FieldManager,
		Claims: t.claims, ReconcileDeleting: true,
		OnGone:  func(_ context.Context, last *unstructured.Unstructured) { t.forget(last) },
		Timeout: writeTime, Resync: t.options.Resync,
		Unsharded: true, // The leader, which writes the controller's status, must know how all its hooks fare.
	}
	if t.ignoreStatus {
		config.For = t.kind.When(func(before, after *unstructured.Unstructured) bool {
			return before.GetGeneration() != after.GetGeneration() ||
				!maps.Equal(before.GetLabels(), after.GetLabels()) || !maps.Equal(before.GetAnnotations(), after.GetAnnotations())
		})
	}
	if seconds := t.Spec.ResyncPeriodSeconds; seconds != nil {
		if period := time.Duration(max(*seconds, 1)) * time.Second; config.Resync == 0 || period < config.Resync {
			config.Resync = period
		}
	}
	for _, hook := range []*protocol.Hook{t.Sync, t.Finalize, t.Customize} {
		if hook != nil {
			config.Timeout += 2 * hook.Timeout // The tutorial's form can take a second call.
		}
	}
	if t.Finalize != nil {
		config.Finalizer = finalizer.New(t.finalizerName(), t.cleanup)
	} else if len(validation.IsQualifiedName(t.finalizerName())) == 0 {
		config.Finalizer = &finalizer.Finalizer[*unstructured.Unstructured]{Retired: []string{t.finalizerName()}}
	}
	config.CleanupUnclaimed = config.Finalizer != nil
	return config
}

func (t *target) claims(parent *unstructured.Unstructured) bool {
	claimed := t.scope.matches(parent)
	if !claimed && (t.Finalize == nil || !finalizer.Has(parent, t.finalizerName())) {
		t.forget(parent) // It gets no further pass, and no OnGone.
	}
	return claimed
}

func (t *target) forget(parent *unstructured.Unstructured) {
	t.memories.drop(parent.GetUID())
	t.health.note(parent, nil)
}
