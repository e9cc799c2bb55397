package builtin

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// template checks a Pod template, and that selector finds its Pods.
func (p *problems) template(selector *metav1.LabelSelector, t *corev1.PodTemplateSpec) {
	spec := field.NewPath("spec")
	path := spec.Child("template")
	if selector == nil {
		p.add(field.Required(spec.Child("selector"), ""))
	} else if len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		p.add(field.Invalid(spec.Child("selector"), selector, "empty selector is invalid"))
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		p.add(field.Invalid(spec.Child("selector"), selector, "invalid label selector"))
	} else if !parsed.Matches(labels.Set(t.Labels)) {
		p.add(field.Invalid(path.Child("metadata", "labels"), t.Labels, "`selector` does not match template `labels`"))
	}
	p.add(metavalidation.ValidateLabels(t.Labels, path.Child("labels"))...)
	p.add(apivalidation.ValidateAnnotations(t.Annotations, path.Child("annotations"))...)
	p.podSpec(&t.Spec, path.Child("spec"))
}

// workload checks what the kinds that keep Pods running have in common.
func (p *problems) workload(replicas *int32, selector *metav1.LabelSelector, t *corev1.PodTemplateSpec) {
	p.notNegative(field.NewPath("spec", "replicas"), replicas)
	p.template(selector, t)
	oneOf(p, field.NewPath("spec", "template", "spec", "restartPolicy"), t.Spec.RestartPolicy, corev1.RestartPolicyAlways)
}

func (p *problems) deployment(d, old *appsv1.Deployment) {
	s, path := &d.Spec, field.NewPath("spec")
	p.workload(s.Replicas, s.Selector, &s.Template)
	if s.Strategy.Type == appsv1.RecreateDeploymentStrategyType && s.Strategy.RollingUpdate != nil {
		p.add(field.Forbidden(path.Child("strategy", "rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'"))
	}
	if old != nil {
		p.immutable(path.Child("selector"), s.Selector, old.Spec.Selector)
	}
}

func (p *problems) statefulSet(set, old *appsv1.StatefulSet) {
	s := set.Spec
	// A container may mount a claim as if it were a volume.
	template := s.Template
	template.Spec.Volumes = slices.Clone(template.Spec.Volumes)
	for _, claim := range s.VolumeClaimTemplates {
		if !slices.ContainsFunc(template.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }) {
			template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: claim.Name})
		}
	}
	p.workload(s.Replicas, s.Selector, &template)
	if old == nil {
		return
	}
	was := old.Spec
	s.Replicas, s.Ordinals, s.Template, s.UpdateStrategy = was.Replicas, was.Ordinals, was.Template, was.UpdateStrategy
	s.RevisionHistoryLimit, s.MinReadySeconds = was.RevisionHistoryLimit, was.MinReadySeconds
	s.PersistentVolumeClaimRetentionPolicy = was.PersistentVolumeClaimRetentionPolicy
	if !equality.Semantic.DeepEqual(s, was) {
		p.add(field.Forbidden(field.NewPath("spec"), "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', 'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden"))
	}
}

func (p *problems) job(job, old *batchv1.Job) {
	s, path := &job.Spec, field.NewPath("spec")
	p.template(s.Selector, &s.Template)
	p.notNegative(path.Child("parallelism"), s.Parallelism)
	p.notNegative(path.Child("completions"), s.Completions)
	p.notNegative(path.Child("backoffLimit"), s.BackoffLimit)
	if s.Template.Spec.RestartPolicy == corev1.RestartPolicyAlways {
		p.add(field.Required(path.Child("template", "spec", "restartPolicy"), `valid values: "OnFailure", "Never"`))
	}
	if old == nil {
		if !*s.ManualSelector && s.Template.Labels[batchv1.ControllerUidLabel] != string(job.UID) {
			p.add(field.Invalid(path.Child("selector"), s.Selector, "`selector` not auto-generated"))
		}
		return
	}
	template, was := s.Template, &old.Spec
	if *was.Suspend && old.Status.StartTime == nil {
		// Where its Pods will run can change until a Job has started.
		t, w := &template.Spec, &was.Template.Spec
		template.ObjectMeta = was.Template.ObjectMeta
		t.NodeSelector, t.Affinity, t.Tolerations, t.SchedulingGates = w.NodeSelector, w.Affinity, w.Tolerations, w.SchedulingGates
	}
	p.immutable(path.Child("template"), template, was.Template)
	p.immutable(path.Child("selector"), s.Selector, was.Selector)
	p.immutable(path.Child("completionMode"), s.CompletionMode, was.CompletionMode)
	p.immutable(path.Child("podFailurePolicy"), s.PodFailurePolicy, was.PodFailurePolicy)
	p.immutable(path.Child("backoffLimitPerIndex"), s.BackoffLimitPerIndex, was.BackoffLimitPerIndex)
	p.immutable(path.Child("successPolicy"), s.SuccessPolicy, was.SuccessPolicy)
	p.immutable(path.Child("managedBy"), s.ManagedBy, was.ManagedBy)
	if *s.CompletionMode != batchv1.IndexedCompletion || !equality.Semantic.DeepEqual(s.Completions, s.Parallelism) {
		p.immutable(path.Child("completions"), s.Completions, was.Completions)
	}
}

// ValidateStatus checks that a workload's counts of replicas can be true.
func ValidateStatus(obj runtime.Object) field.ErrorList {
	var p problems
	switch o := obj.(type) {
	case *appsv1.Deployment:
		p.counts(o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.ReadyReplicas, o.Status.AvailableReplicas)
	case *appsv1.StatefulSet:
		p.counts(o.Status.Replicas, o.Status.UpdatedReplicas, o.Status.ReadyReplicas, o.Status.AvailableReplicas)
	case *appsv1.ReplicaSet:
		p.counts(o.Status.Replicas, 0, o.Status.ReadyReplicas, o.Status.AvailableReplicas)
	}
	return field.ErrorList(p)
}

func (p *problems) counts(replicas, updated, ready, available int32) {
	path := field.NewPath("status")
	names := []string{"replicas", "updatedReplicas", "readyReplicas", "availableReplicas"}
	for i, count := range []int32{replicas, updated, ready, available} {
		p.notNegative(path.Child(names[i]), &count)
		if count > replicas {
			p.add(field.Invalid(path.Child(names[i]), count, "cannot be greater than status.replicas"))
		}
	}
	if available > ready {
		p.add(field.Invalid(path.Child("availableReplicas"), available, "cannot be greater than readyReplicas"))
	}
}
