package standin

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func terminating(obj metav1.Object) bool { return obj.GetDeletionTimestamp() != nil }

// controllerOf returns obj's controller, and the table of its kind if there is one.
func (s *Set) controllerOf(obj metav1.Object) (owner metav1.Object, t anyTable, found bool) {
	ref := metav1.GetControllerOfNoCopy(obj)
	if ref == nil {
		return nil, nil, false
	}
	if t = s.tableOf(ref.APIVersion, ref.Kind); t != nil {
		owner, found = t.find(obj.GetNamespace(), ref)
	}
	return owner, t, found
}

// isGarbage reports whether a stand-in made obj for an owner that has gone. A real server may run no
// garbage collector, and then an old Pod would keep its name from the next StatefulSet's.
func (s *Set) isGarbage(obj metav1.Object) bool {
	_, t, found := s.controllerOf(obj)
	return t != nil && !found && s.made[obj.GetUID()] != nil && len(obj.GetOwnerReferences()) == 1 && !terminating(obj)
}

// wakeFor wakes the objects whose next step may depend on obj.
func (s *Set) wakeFor(obj metav1.Object) {
	const depth = 2 // From a Pod to its Deployment.
	for i, dependent := 0, obj; i < depth; i++ {
		owner, t, found := s.controllerOf(dependent)
		if !found {
			break
		}
		t.wake(object.KeyOf(owner))
		dependent = owner
	}
	namespace, orphan := obj.GetNamespace(), object.ControllerUID(obj) == ""
	switch obj := obj.(type) {
	case *corev1.Pod:
		s.budgets.wakeIn(namespace)
		for _, claim := range claimsOf(obj) {
			s.claims.wake(object.Key{Namespace: namespace, Name: claim})
		}
		if orphan {
			for _, t := range []anyTable{s.replicaSets, s.statefulSets, s.daemonSets} {
				t.wakeIn(namespace)
			}
		}
	case *corev1.PersistentVolumeClaim:
		s.statefulSets.wakeIn(namespace)
		for _, pod := range s.users(obj) {
			s.pods.wake(object.KeyOf(pod))
		}
	case *appsv1.ReplicaSet:
		if s.budgets.wakeIn(namespace); orphan {
			s.deployments.wakeIn(namespace)
		}
	case *appsv1.Deployment, *appsv1.StatefulSet:
		s.budgets.wakeIn(namespace)
	case *corev1.Node:
		s.daemonSets.wakeAll()
	}
}

// controllerRef returns the owner references of a dependent of owner.
func (t *table[T]) controllerRef(owner T) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, t.gvk)}
}

func withoutOwner(refs []metav1.OwnerReference, owner metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(refs, func(ref metav1.OwnerReference) bool { return ref.UID == owner.GetUID() })
}

// selects returns a test for a label selector, which the server has validated.
func selects[T metav1.Object](selector *metav1.LabelSelector) func(T) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return func(obj T) bool { return err == nil && parsed.Matches(labels.Set(obj.GetLabels())) }
}

// adopt makes owner the controller of the orphans that belong to it, and releases its dependents that no longer do.
func adopt[O, T object.Object](owners *table[O], owner O, dependents *table[T], belongs func(T) bool) error {
	for _, obj := range dependents.controlledBy(owner) {
		if belongs(obj) {
			continue
		}
		if _, err := dependents.update(obj, func(obj T) { obj.SetOwnerReferences(withoutOwner(obj.GetOwnerReferences(), owner)) }); err != nil {
			return err
		}
	}
	for _, obj := range dependents.members(family{namespace: owner.GetNamespace()}) {
		if terminating(obj) || !belongs(obj) {
			continue
		}
		if _, err := dependents.update(obj, func(obj T) {
			obj.SetOwnerReferences(append(withoutOwner(obj.GetOwnerReferences(), owner), owners.controllerRef(owner)...))
		}); err != nil {
			return err
		}
	}
	return nil
}
