package builtin

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ValidateMetadata checks the metadata of an object of any kind. Old is nil on a create.
func ValidateMetadata(obj, old metav1.Object, namespaced bool, validName apivalidation.ValidateNameFunc) field.ErrorList {
	path := field.NewPath("metadata")
	errs := apivalidation.ValidateObjectMetaAccessor(obj, namespaced, validName, path)
	if old != nil {
		errs = append(errs, apivalidation.ValidateObjectMetaAccessorUpdate(obj, old, path)...)
	}
	// Later releases of apimachinery name the index of an owner, and tell a missing value from a bad one.
	for _, err := range errs {
		if rest, ok := strings.CutPrefix(err.Field, "metadata.ownerReferences["); ok {
			_, name, _ := strings.Cut(rest, "]")
			err.Field, err.Type = "metadata.ownerReferences"+name, field.ErrorTypeInvalid
		}
	}
	return errs
}

// KeepsAnyName reports whether an update is spared the kind's own rule for names, which only shows in generateName.
func KeepsAnyName(obj runtime.Object) bool {
	switch obj.(type) {
	case *appsv1.Deployment, *appsv1.StatefulSet, *appsv1.DaemonSet, *appsv1.ReplicaSet, *batchv1.CronJob, *corev1.Service,
		*autoscalingv2.HorizontalPodAutoscaler:
		return true
	}
	return false
}

// ValidateFinalizers refuses a name with no domain, which custom kinds and a few built-in ones allow.
func ValidateFinalizers(obj metav1.Object, subresource string) field.ErrorList {
	switch obj.(type) {
	case *policyv1.PodDisruptionBudget, *admissionv1.ValidatingWebhookConfiguration, *admissionv1.MutatingWebhookConfiguration:
		return nil
	case *batchv1.CronJob:
		if subresource == "status" {
			return nil
		}
	}
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	return problems(func(p place) {
		each(p.at("metadata", "finalizers"), obj.GetFinalizers(), func(p place, name *string) {
			p.invalid(!strings.Contains(*name, "/") && !slices.Contains(standard, *name), *name, "name is neither a standard finalizer name nor is it fully qualified")
		})
	})
}
