package finalizer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Finalizer is a named cleanup step for objects of type T.
type Finalizer[T metav1.Object] struct {
	// Name is stored in metadata.finalizers, such as "example.com/cleanup".
	Name string
	// Cleanup undoes what was made outside the cluster for an object. While it
	// returns an error, errors.Waiting included, the object stays.
	Cleanup func(ctx context.Context, obj T) error
	// Retired are finalizer names that an earlier controller used. They count as Name, and are replaced by it.
	// With no Name and no Cleanup, they are just removed. A controller also takes over a finalizer that it kept
	// for its children under an earlier name, so those children are still deleted with their owner.
	Retired []string
}

// New returns a Finalizer with the given name and cleanup function.
func New[T metav1.Object](name string, cleanup func(ctx context.Context, obj T) error) *Finalizer[T] {
	return &Finalizer[T]{Name: name, Cleanup: cleanup}
}

// Validate returns an error if the API server would refuse one of f's names, or
// if f has no cleanup function.
func (f *Finalizer[T]) Validate() error {
	for _, name := range f.Retired {
		if err := validateName(name); err != nil {
			return fmt.Errorf("retired %w", err)
		}
	}
	if f.Name == "" && f.Cleanup == nil && len(f.Retired) > 0 {
		return nil
	}
	if slices.Contains(f.Retired, f.Name) {
		return fmt.Errorf("finalizer %q is among its own retired names", f.Name)
	}
	if err := validateName(f.Name); err != nil {
		return err
	}
	if f.Cleanup == nil {
		return fmt.Errorf("finalizer %q has no cleanup function", f.Name)
	}
	return nil
}

func validateName(name string) error {
	if problems := validation.IsQualifiedName(name); len(problems) > 0 {
		return fmt.Errorf("finalizer name %q is not valid: %s", name, strings.Join(problems, "; "))
	}
	if name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents {
		return fmt.Errorf("finalizer name %q belongs to the garbage collector: use one like example.com/cleanup", name)
	}
	return nil
}

// Step is what an object needs next.
type Step int

// The steps of the life cycle, in order.
const (
	// StepAdd: store the finalizer, then reconcile.
	StepAdd Step = iota + 1
	// StepReconcile: the object is alive and protected.
	StepReconcile
	// StepCleanup: run cleanup, and remove the finalizer if it succeeds.
	StepCleanup
	// StepDone: the object is being deleted, and waits only for others.
	StepDone
)

// Next returns the step that obj needs.
func (f *Finalizer[T]) Next(obj T) Step {
	deleting, held := obj.GetDeletionTimestamp() != nil, Has(obj, f.Name)
	retired := slices.ContainsFunc(f.Retired, func(name string) bool { return Has(obj, name) })
	switch {
	case !deleting && (retired || !held && f.Name != ""):
		return StepAdd
	case !deleting:
		return StepReconcile
	case held || retired:
		return StepCleanup
	default:
		return StepDone
	}
}

// After returns the finalizers that obj should have once step is done. It does
// not modify obj.
func (f *Finalizer[T]) After(step Step, obj T) []string {
	names := slices.DeleteFunc(slices.Clone(obj.GetFinalizers()), func(name string) bool {
		return slices.Contains(f.Retired, name) || step == StepCleanup && name == f.Name
	})
	if step == StepAdd && f.Name != "" && !Has(obj, f.Name) {
		names = append(names, f.Name)
	}
	return names
}
