package builtin

import (
	"maps"
	"reflect"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// PrepareCreate sets what the server adds to a new object, and nobody owns.
func PrepareCreate(obj runtime.Object) {
	switch o := obj.(type) {
	case *corev1.Namespace:
		o.Status.Phase = corev1.NamespaceActive
		labelNamespace(o)
		if !slices.Contains(o.Spec.Finalizers, corev1.FinalizerKubernetes) {
			o.Spec.Finalizers = append(o.Spec.Finalizers, corev1.FinalizerKubernetes)
		}
	case *corev1.Pod:
		prepareNewPod(o)
	case *corev1.PersistentVolumeClaim:
		o.Status.Phase = corev1.ClaimPending
		mirrorDataSource(&o.Spec, &corev1.PersistentVolumeClaimSpec{})
	case *corev1.Service:
		hideInternalPolicy(&o.Spec)
	case *corev1.ServiceAccount:
		keepSecretNames(o)
	case *appsv1.DaemonSet:
		setTemplateGeneration(o, max(1, templateGeneration(o)))
	case *batchv1.Job:
		if !*o.Spec.ManualSelector {
			generateSelector(o)
		}
	}
}

// PrepareUpdate returns obj with what it keeps of old, for any write but one
// of the status.
func PrepareUpdate(obj, old runtime.Object, subresource string) runtime.Object {
	switch o := obj.(type) {
	case *corev1.Namespace:
		if subresource != "finalize" {
			o.Spec.Finalizers = as(o, old).Spec.Finalizers
		}
	case *corev1.Pod:
		if subresource != "" {
			return throughSubresource(o, as(o, old), subresource)
		}
	case *corev1.PersistentVolumeClaim:
		mirrorDataSource(&o.Spec, &as(o, old).Spec)
	case *corev1.Service:
		clearForType(o, as(o, old))
		hideInternalPolicy(&o.Spec)
	case *corev1.ServiceAccount:
		keepSecretNames(o)
	case *appsv1.DaemonSet:
		old := as(o, old)
		setTemplateGeneration(o, templateGeneration(old)+count(!same(o.Spec.Template, old.Spec.Template)))
	}
	return obj
}

// PrepareStatus reverts what a write of the status cannot change.
func PrepareStatus(obj, old runtime.Object) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		o.Labels = as(o, old).Labels
	case *appsv1.DaemonSet:
		setTemplateGeneration(o, templateGeneration(as(o, old)))
	case *corev1.Pod:
		o.OwnerReferences, o.DeletionTimestamp = as(o, old).OwnerReferences, nil
		preparePodStatus(&o.Status, &as(o, old).Status)
	}
}

// NewGeneration reports a change that counts as one, though the spec means the same.
func NewGeneration(obj, old runtime.Object) bool {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return !maps.Equal(o.Annotations, as(o, old).Annotations)
	// For these, an empty list or map differs from the absent one that is stored.
	case *networkingv1.NetworkPolicy:
		return !reflect.DeepEqual(o.Spec, as(o, old).Spec)
	case *admissionv1.ValidatingWebhookConfiguration:
		return !reflect.DeepEqual(o.Webhooks, as(o, old).Webhooks)
	case *admissionv1.MutatingWebhookConfiguration:
		return !reflect.DeepEqual(o.Webhooks, as(o, old).Webhooks)
	}
	return false
}

// Unreadable returns the error of an object that the real server cannot convert to its internal form.
func Unreadable(obj runtime.Object) (err error) {
	if set, ok := obj.(*appsv1.DaemonSet); ok {
		_, err = strconv.Atoi(set.Annotations[appsv1.DeprecatedTemplateGeneration])
	}
	return err
}

// templateGeneration counts the templates that a DaemonSet has had.
func templateGeneration(set *appsv1.DaemonSet) int {
	n, _ := strconv.Atoi(set.Annotations[appsv1.DeprecatedTemplateGeneration])
	return n
}

func setTemplateGeneration(set *appsv1.DaemonSet, n int) {
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.Itoa(n))
}

// jobLabels are those that tie Pods to a Job with a generated selector.
func jobLabels(job *batchv1.Job) labels.Set {
	return labels.Set{"job-name": job.Name, batchv1.JobNameLabel: job.Name, "controller-uid": string(job.UID), batchv1.ControllerUidLabel: string(job.UID)}
}

func generateSelector(job *batchv1.Job) {
	template := &job.Spec.Template
	for key, value := range jobLabels(job) {
		if !metav1.HasLabel(template.ObjectMeta, key) {
			metav1.SetMetaDataLabel(&template.ObjectMeta, key, value)
		}
	}
	fill(&job.Spec.Selector, &metav1.LabelSelector{})
	if _, ok := job.Spec.Selector.MatchLabels[batchv1.ControllerUidLabel]; !ok {
		metav1.AddLabelToSelector(job.Spec.Selector, batchv1.ControllerUidLabel, string(job.UID))
	}
}

func keepSecretNames(account *corev1.ServiceAccount) {
	for i, ref := range account.Secrets {
		account.Secrets[i] = corev1.ObjectReference{Name: ref.Name}
	}
}

func localSource(ref *corev1.TypedObjectReference) *corev1.TypedLocalObjectReference {
	return &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
}

// mirrorDataSource fills each of dataSource and dataSourceRef from the other. On its own,
// dataSource can name only a claim or a snapshot, and is ignored otherwise.
func mirrorDataSource(s, old *corev1.PersistentVolumeClaimSpec) {
	switch source := s.DataSource; {
	case s.DataSourceRef != nil:
		fill(&s.DataSource, localSource(s.DataSourceRef))
	case source == nil:
	case old.DataSource != nil || slices.Contains([]string{"/PersistentVolumeClaim", "snapshot.storage.k8s.io/VolumeSnapshot"}, ptr.Deref(source.APIGroup, "")+"/"+source.Kind):
		s.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	default:
		s.DataSource = nil
	}
}
