package builtin

import (
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Validate checks an object that has its defaults. Old is nil on a create.
func Validate(obj, old runtime.Object) field.ErrorList {
	var p problems
	spec := field.NewPath("spec")
	switch o := obj.(type) {
	case *appsv1.Deployment:
		p.deployment(o, as(o, old))
	case *appsv1.StatefulSet:
		p.statefulSet(o, as(o, old))
	case *appsv1.ReplicaSet:
		p.workload(o.Spec.Replicas, o.Spec.Selector, &o.Spec.Template)
		if old := as(o, old); old != nil {
			p.immutable(spec.Child("selector"), o.Spec.Selector, old.Spec.Selector)
		}
	case *appsv1.DaemonSet:
		p.workload(nil, o.Spec.Selector, &o.Spec.Template)
		if old := as(o, old); old != nil {
			p.immutable(spec.Child("selector"), o.Spec.Selector, old.Spec.Selector)
		}
	case *batchv1.Job:
		p.job(o, as(o, old))
	case *corev1.Pod:
		p.podSpec(&o.Spec, spec)
		if old := as(o, old); old != nil {
			p.podUpdate(&o.Spec, &old.Spec)
		}
	case *corev1.Service:
		p.service(o, as(o, old))
	case *corev1.Secret:
		p.secret(o, as(o, old))
	case *corev1.ConfigMap:
		checkData(&p, o.Data)
		if old := as(o, old); old != nil {
			p.frozen(o.Immutable, old.Immutable, []any{o.Data, o.BinaryData}, []any{old.Data, old.BinaryData})
		}
	case *corev1.PersistentVolumeClaim:
		p.claim(o, as(o, old))
	case *corev1.Event:
		if ns := o.InvolvedObject.Namespace; o.EventTime.IsZero() && ns != o.Namespace && (ns != "" || o.Namespace != metav1.NamespaceDefault) {
			p.add(field.Invalid(field.NewPath("involvedObject", "namespace"), ns, "does not match event.namespace"))
		}
	case *coordinationv1.Lease:
		if d := o.Spec.LeaseDurationSeconds; d != nil && *d <= 0 {
			p.add(field.Invalid(spec.Child("leaseDurationSeconds"), *d, "must be greater than 0"))
		}
		p.notNegative(spec.Child("leaseTransitions"), o.Spec.LeaseTransitions)
	case *rbacv1.RoleBinding:
		if old := as(o, old); old != nil {
			p.immutable(field.NewPath("roleRef"), o.RoleRef, old.RoleRef)
		}
	case *rbacv1.ClusterRoleBinding:
		if old := as(o, old); old != nil {
			p.immutable(field.NewPath("roleRef"), o.RoleRef, old.RoleRef)
		}
	}
	return field.ErrorList(p)
}

// as returns old with the type of its first argument, or nil.
func as[T runtime.Object](_ T, old runtime.Object) T {
	typed, _ := old.(T)
	return typed
}

// ValidateFinalizers refuses a name with no domain, which custom kinds allow.
func ValidateFinalizers(finalizers []string) (errs field.ErrorList) {
	standard := []string{string(corev1.FinalizerKubernetes), metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents}
	for i, name := range finalizers {
		if !strings.Contains(name, "/") && !slices.Contains(standard, name) {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "finalizers").Index(i), name, "name is neither a standard finalizer name nor is it fully qualified"))
		}
	}
	return errs
}

func checkData[V string | []byte](p *problems, data map[string]V) {
	path, size := field.NewPath("data"), 0
	for _, key := range slices.Sorted(maps.Keys(data)) {
		p.invalid(path.Key(key), key, validation.IsConfigMapKey(key))
		size += len(data[key])
	}
	if size > corev1.MaxSecretSize {
		p.add(field.TooLong(path, "", corev1.MaxSecretSize))
	}
}

// frozen enforces the immutable field of a Secret or a ConfigMap.
func (p *problems) frozen(is, was *bool, data, oldData any) {
	const detail = "field is immutable when `immutable` is set"
	if was == nil || !*was {
		return
	}
	if is == nil || !*is {
		p.add(field.Forbidden(field.NewPath("immutable"), detail))
	}
	if !equality.Semantic.DeepEqual(data, oldData) {
		p.add(field.Forbidden(field.NewPath("data"), detail))
	}
}

func (p *problems) secret(s, old *corev1.Secret) {
	checkData(p, s.Data)
	for _, key := range map[corev1.SecretType][]string{
		corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
		corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
		corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
		corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
	}[s.Type] {
		if _, ok := s.Data[key]; !ok {
			p.add(field.Required(field.NewPath("data").Key(key), ""))
		}
	}
	if old != nil {
		p.immutable(field.NewPath("type"), s.Type, old.Type)
		p.frozen(s.Immutable, old.Immutable, s.Data, old.Data)
	}
}

func (p *problems) claim(c, old *corev1.PersistentVolumeClaim) {
	if old == nil {
		return
	}
	rest := c.Spec
	rest.VolumeAttributesClassName = old.Spec.VolumeAttributesClassName
	if old.Status.Phase == corev1.ClaimBound {
		rest.Resources = old.Spec.Resources
	}
	if old.Spec.VolumeName == "" {
		rest.VolumeName = ""
	}
	if old.Spec.StorageClassName == nil {
		rest.StorageClassName = nil
	}
	if !equality.Semantic.DeepEqual(rest, old.Spec) {
		p.add(field.Forbidden(field.NewPath("spec"), "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims"))
	}
}
