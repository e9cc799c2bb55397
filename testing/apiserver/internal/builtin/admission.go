package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// ClaimProtection is the finalizer that keeps a claim while a Pod uses it.
const ClaimProtection = "kubernetes.io/pvc-protection"

// ErrBadName is the failure of a plugin that looks up what cannot be a name, which is an internal error.
var ErrBadName = errors.New("invalid resource name")

// Cluster returns the stored objects of a resource that has no namespaces. They are read-only.
type Cluster func(schema.GroupResource) []runtime.Object

// find returns the newest object of a resource that matches, or nil.
func find[T metav1.Object](c Cluster, group, resource string, matches func(T) bool) (found T) {
	var newest time.Time
	for _, obj := range c(schema.GroupResource{Group: group, Resource: resource}) {
		if o := obj.(T); matches(o) && o.GetCreationTimestamp().After(newest) {
			found, newest = o, o.GetCreationTimestamp().Time
		}
	}
	return found
}

// Admit does the work of the mutating admission plugins that are on by default, except for
// ServiceAccount and LimitRanger. Old is nil on a create. An error other than ErrBadName is the reason for a 403.
func (c Cluster) Admit(obj, old runtime.Object) error {
	switch o := obj.(type) {
	case *corev1.Pod:
		tolerateOutages(&o.Spec)
		if old := as(o, old); old != nil {
			fill(&o.Spec.Priority, old.Spec.Priority)
			fill(&o.Spec.PreemptionPolicy, old.Spec.PreemptionPolicy)
			return nil
		}
		return cmp.Or(c.setPriority(&o.Spec), c.setRuntime(&o.Spec))
	case *corev1.PersistentVolumeClaim:
		if old != nil {
			return nil
		}
		if !slices.Contains(o.Finalizers, ClaimProtection) {
			o.Finalizers = append(o.Finalizers, ClaimProtection)
		}
		if class := find(c, storagev1.GroupName, "storageclasses", func(class *storagev1.StorageClass) bool {
			return class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
		}); class != nil && !metav1.HasAnnotation(o.ObjectMeta, corev1.BetaStorageClassAnnotation) {
			fill(&o.Spec.StorageClassName, new(class.Name))
		}
	case *networkingv1.Ingress:
		if class := find(c, networkingv1.GroupName, "ingressclasses", func(class *networkingv1.IngressClass) bool {
			return class.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true"
		}); class != nil && old == nil && !metav1.HasAnnotation(o.ObjectMeta, ingressClassKey) {
			fill(&o.Spec.IngressClassName, new(class.Name))
		}
	}
	return nil
}

// Approve does the work of the validating plugins, which see only valid objects.
func (c Cluster) Approve(obj, old runtime.Object) error {
	switch o := obj.(type) {
	case *corev1.Pod:
		if class := c.runtimeClass(&o.Spec); old == nil && o.Spec.Overhead != nil && (class == nil || class.Overhead == nil) {
			return errors.New("pod rejected: only a RuntimeClass can give a Pod an overhead")
		}
	case *corev1.PersistentVolumeClaim:
		old := as(o, old)
		if old == nil || o.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
			return nil
		}
		name := cmp.Or(old.Annotations[corev1.BetaStorageClassAnnotation], ptr.Deref(old.Spec.StorageClassName, ""))
		if find(c, storagev1.GroupName, "storageclasses", func(class *storagev1.StorageClass) bool {
			return class.Name == name && isTrue(class.AllowVolumeExpansion)
		}) == nil {
			return errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize")
		}
	}
	return nil
}

func tolerateOutages(s *corev1.PodSpec) {
	for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool {
			return (t.Key == taint || t.Key == "") && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == "")
		}) {
			s.Tolerations = append(s.Tolerations, corev1.Toleration{
				Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
			})
		}
	}
}

// systemPriorities are those of the classes that every cluster has.
var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

func (c Cluster) setPriority(s *corev1.PodSpec) error {
	value, system := systemPriorities[s.PriorityClassName]
	policy := corev1.PreemptLowerPriority
	if class := find(c, schedulingv1.GroupName, "priorityclasses", func(class *schedulingv1.PriorityClass) bool {
		return class.Name == s.PriorityClassName || s.PriorityClassName == "" && class.GlobalDefault
	}); class != nil {
		s.PriorityClassName, value, policy = class.Name, class.Value, ptr.Deref(class.PreemptionPolicy, policy)
	} else if s.PriorityClassName != "" && !system {
		return fmt.Errorf("no PriorityClass with name %s was found", s.PriorityClassName)
	}
	fill(&s.Priority, &value)
	fill(&s.PreemptionPolicy, &policy)
	if *s.Priority != value || *s.PreemptionPolicy != policy {
		return fmt.Errorf("priority and preemptionPolicy come from the PriorityClass, and are %d and %s", value, policy)
	}
	return nil
}

func (c Cluster) runtimeClass(s *corev1.PodSpec) *nodev1.RuntimeClass {
	if s.RuntimeClassName == nil {
		return nil
	}
	return find(c, nodev1.GroupName, "runtimeclasses", func(class *nodev1.RuntimeClass) bool { return class.Name == *s.RuntimeClassName })
}

func (c Cluster) setRuntime(s *corev1.PodSpec) error {
	if s.RuntimeClassName == nil {
		return nil
	}
	if name := *s.RuntimeClassName; name == "" || pathSegment(name) != nil {
		return ErrBadName
	}
	class := c.runtimeClass(s).DeepCopy()
	if class == nil {
		return fmt.Errorf("pod rejected: RuntimeClass %q not found", *s.RuntimeClassName)
	}
	if class.Overhead != nil {
		if len(s.Overhead) > 0 && !same(s.Overhead, class.Overhead.PodFixed) {
			return errors.New("pod rejected: its overhead is not that of its RuntimeClass")
		}
		s.Overhead = class.Overhead.PodFixed
	}
	if class.Scheduling == nil {
		return nil
	}
	if labels.Conflicts(s.NodeSelector, class.Scheduling.NodeSelector) {
		return errors.New("pod rejected: its nodeSelector conflicts with that of its RuntimeClass")
	}
	s.NodeSelector = labels.Merge(s.NodeSelector, class.Scheduling.NodeSelector)
	s.Tolerations = withoutCovered(append(s.Tolerations, class.Scheduling.Tolerations...))
	return nil
}

// withoutCovered drops each toleration that allows nothing more than another does.
func withoutCovered(all []corev1.Toleration) (kept []corev1.Toleration) {
	for i, t := range all {
		covers := func(o corev1.Toleration) bool {
			exists := o.Operator == corev1.TolerationOpExists
			return same(o, t) || (o.Key == t.Key || o.Key == "" && exists) && (o.Effect == t.Effect || o.Effect == "") &&
				ptr.Deref(o.TolerationSeconds, math.MaxInt64) >= ptr.Deref(t.TolerationSeconds, math.MaxInt64) &&
				(exists || t.Operator == corev1.TolerationOpEqual && o.Value == t.Value)
		}
		if !slices.ContainsFunc(kept, covers) && !slices.ContainsFunc(all[i+1:], func(o corev1.Toleration) bool { return !same(o, t) && covers(o) }) {
			kept = append(kept, t)
		}
	}
	return kept
}
