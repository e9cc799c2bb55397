// Package builtin holds what is particular to single built-in kinds: the
// defaults, admission, allocation and validation of Kubernetes 1.34. Each
// function leaves the kinds that it does not know alone.
package builtin

import (
	"cmp"
	"maps"
	"math"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// fill sets a field that is zero.
func fill[T comparable](field *T, value T) { *field = cmp.Or(*field, value) }

// Default sets the defaults that come with decoding, and so count as fields
// that the writer of a create or an update has set.
func Default(obj runtime.Object) {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		defaultDeployment(&o.Spec)
	case *appsv1.StatefulSet:
		defaultStatefulSet(&o.Spec)
	case *appsv1.DaemonSet:
		defaultDaemonSet(&o.Spec)
		if !metav1.HasAnnotation(o.ObjectMeta, appsv1.DeprecatedTemplateGeneration) {
			setTemplateGeneration(o, 0)
		}
	case *appsv1.ReplicaSet:
		fill(&o.Spec.Replicas, new(int32(1)))
	case *batchv1.Job:
		defaultJob(o)
	case *batchv1.CronJob:
		fill(&o.Spec.ConcurrencyPolicy, batchv1.AllowConcurrent)
		fill(&o.Spec.Suspend, new(false))
		fill(&o.Spec.SuccessfulJobsHistoryLimit, new(int32(3)))
		fill(&o.Spec.FailedJobsHistoryLimit, new(int32(1)))
		defaultFailurePolicy(o.Spec.JobTemplate.Spec.PodFailurePolicy)
	case *corev1.Pod:
		defaultPod(o)
	case *corev1.ReplicationController:
		defaultReplicationController(o)
	case *corev1.Endpoints: //nolint:staticcheck // deprecated, and still served
		for _, subset := range o.Subsets {
			for i := range subset.Ports {
				fill(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		}
	case *discoveryv1.EndpointSlice:
		for i := range o.Ports {
			fill(&o.Ports[i].Name, new(""))
			fill(&o.Ports[i].Protocol, new(corev1.ProtocolTCP))
		}
	case *corev1.Service:
		defaultService(o)
	case *corev1.Secret:
		defaultSecret(o)
	case *corev1.PersistentVolumeClaim:
		defaultClaim(o)
	case *storagev1.StorageClass:
		fill(&o.ReclaimPolicy, new(corev1.PersistentVolumeReclaimDelete))
		fill(&o.VolumeBindingMode, new(storagev1.VolumeBindingImmediate))
	case *corev1.Namespace:
		fill(&o.Status.Phase, corev1.NamespaceActive)
		labelNamespace(o)
	case *rbacv1.RoleBinding:
		defaultBinding(&o.RoleRef, o.Subjects)
	case *rbacv1.ClusterRoleBinding:
		defaultBinding(&o.RoleRef, o.Subjects)
	case *autoscalingv1.HorizontalPodAutoscaler:
		fill(&o.Spec.MinReplicas, new(int32(1)))
	case *autoscalingv2.HorizontalPodAutoscaler:
		defaultAutoscaler(&o.Spec)
	case *networkingv1.NetworkPolicy:
		defaultNetworkPolicy(&o.Spec)
	case *admissionv1.ValidatingWebhookConfiguration:
		for i := range o.Webhooks {
			defaultValidatingWebhook(&o.Webhooks[i])
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for i := range o.Webhooks {
			defaultMutatingWebhook(&o.Webhooks[i])
		}
	}
	if s := podSpecOf(obj); s != nil {
		defaultPodSpec(s)
	}
}

func defaultDeployment(s *appsv1.DeploymentSpec) {
	fill(&s.Replicas, new(int32(1)))
	fill(&s.RevisionHistoryLimit, new(int32(10)))
	fill(&s.ProgressDeadlineSeconds, new(int32(600)))
	fill(&s.Strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if s.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		fill(&s.Strategy.RollingUpdate, &appsv1.RollingUpdateDeployment{})
		fill(&s.Strategy.RollingUpdate.MaxUnavailable, new(intstr.FromString("25%")))
		fill(&s.Strategy.RollingUpdate.MaxSurge, new(intstr.FromString("25%")))
	}
}

func defaultStatefulSet(s *appsv1.StatefulSetSpec) {
	fill(&s.Replicas, new(int32(1)))
	fill(&s.RevisionHistoryLimit, new(int32(10)))
	fill(&s.PodManagementPolicy, appsv1.OrderedReadyPodManagement)
	strategy := &s.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		fill(&strategy.RollingUpdate, &appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		fill(&strategy.RollingUpdate.Partition, new(int32(0)))
	}
	fill(&s.PersistentVolumeClaimRetentionPolicy, &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	fill(&s.PersistentVolumeClaimRetentionPolicy.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	fill(&s.PersistentVolumeClaimRetentionPolicy.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	for i := range s.VolumeClaimTemplates {
		claim := &s.VolumeClaimTemplates[i]
		claim.APIVersion, claim.Kind = "v1", "PersistentVolumeClaim"
		defaultClaim(claim)
	}
}

func defaultDaemonSet(s *appsv1.DaemonSetSpec) {
	fill(&s.RevisionHistoryLimit, new(int32(10)))
	fill(&s.UpdateStrategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if s.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		fill(&s.UpdateStrategy.RollingUpdate, &appsv1.RollingUpdateDaemonSet{})
		fill(&s.UpdateStrategy.RollingUpdate.MaxUnavailable, new(intstr.FromInt32(1)))
	}
	if rolling := s.UpdateStrategy.RollingUpdate; rolling != nil {
		fill(&rolling.MaxUnavailable, new(intstr.FromInt32(0)))
		fill(&rolling.MaxSurge, new(intstr.FromInt32(0)))
	}
}

func defaultReplicationController(rc *corev1.ReplicationController) {
	fill(&rc.Spec.Replicas, new(int32(1)))
	template := rc.Spec.Template
	if template == nil {
		return
	}
	if len(rc.Spec.Selector) == 0 {
		rc.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(rc.Labels) == 0 {
		rc.Labels = maps.Clone(template.Labels)
	}
}

func defaultJob(job *batchv1.Job) {
	s := &job.Spec
	if s.Parallelism == nil {
		s.Parallelism = new(int32(1))
		fill(&s.Completions, new(int32(1)))
	}
	if s.BackoffLimitPerIndex != nil {
		fill(&s.BackoffLimit, new(int32(math.MaxInt32)))
	}
	fill(&s.BackoffLimit, new(int32(6)))
	fill(&s.CompletionMode, new(batchv1.NonIndexedCompletion))
	fill(&s.Suspend, new(false))
	fill(&s.ManualSelector, new(false))
	if s.PodFailurePolicy != nil {
		fill(&s.PodReplacementPolicy, new(batchv1.Failed))
	}
	fill(&s.PodReplacementPolicy, new(batchv1.TerminatingOrFailed))
	defaultFailurePolicy(s.PodFailurePolicy)
	if len(job.Labels) == 0 {
		// One map, so that the labels which a create adds to the template show in both.
		job.Labels = s.Template.Labels
	}
}

func defaultFailurePolicy(policy *batchv1.PodFailurePolicy) {
	if policy == nil {
		return
	}
	for _, rule := range policy.Rules {
		for i := range rule.OnPodConditions {
			fill(&rule.OnPodConditions[i].Status, corev1.ConditionTrue)
		}
	}
}

func defaultSecret(s *corev1.Secret) {
	fill(&s.Type, corev1.SecretTypeOpaque)
	if s.Data == nil && len(s.StringData) > 0 {
		s.Data = map[string][]byte{}
	}
	for key, value := range s.StringData {
		s.Data[key] = []byte(value)
	}
	s.StringData = nil
}

func defaultClaim(c *corev1.PersistentVolumeClaim) {
	defaultClaimSpec(&c.Spec)
	fill(&c.Status.Phase, corev1.ClaimPending)
	roundUp(c.Status.Capacity, c.Status.AllocatedResources)
}

func defaultClaimSpec(s *corev1.PersistentVolumeClaimSpec) {
	fill(&s.VolumeMode, new(corev1.PersistentVolumeFilesystem))
	roundUp(s.Resources.Limits, s.Resources.Requests)
}

func defaultBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	fill(&role.APIGroup, rbacv1.GroupName)
	for i := range subjects {
		if subjects[i].Kind != rbacv1.ServiceAccountKind {
			fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func labelNamespace(ns *corev1.Namespace) {
	if ns.Name != "" {
		labels := map[string]string{}
		maps.Copy(labels, ns.Labels)
		labels[corev1.LabelMetadataName] = ns.Name
		ns.Labels = labels
	}
}

func defaultAutoscaler(s *autoscalingv2.HorizontalPodAutoscalerSpec) {
	fill(&s.MinReplicas, new(int32(1)))
	if len(s.Metrics) == 0 {
		s.Metrics = []autoscalingv2.MetricSpec{cpuMetric(80)}
	}
	if s.Behavior == nil {
		return
	}
	rules := func(r **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
		fill(r, &autoscalingv2.HPAScalingRules{})
		fill(&(*r).SelectPolicy, new(autoscalingv2.MaxChangePolicySelect))
		if (*r).Policies == nil {
			(*r).Policies = policies
		}
	}
	all := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	rules(&s.Behavior.ScaleDown, all)
	rules(&s.Behavior.ScaleUp, autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}, all)
	fill(&s.Behavior.ScaleUp.StabilizationWindowSeconds, new(int32(0)))
}

func defaultNetworkPolicy(s *networkingv1.NetworkPolicySpec) {
	if len(s.PolicyTypes) == 0 {
		s.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(s.Egress) > 0 {
			s.PolicyTypes = append(s.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
	ports := func(list []networkingv1.NetworkPolicyPort) {
		for i := range list {
			fill(&list[i].Protocol, new(corev1.ProtocolTCP))
		}
	}
	for _, rule := range s.Ingress {
		ports(rule.Ports)
	}
	for _, rule := range s.Egress {
		ports(rule.Ports)
	}
}

func defaultValidatingWebhook(w *admissionv1.ValidatingWebhook) {
	fill(&w.FailurePolicy, new(admissionv1.Fail))
	fill(&w.MatchPolicy, new(admissionv1.Equivalent))
	fill(&w.NamespaceSelector, &metav1.LabelSelector{})
	fill(&w.ObjectSelector, &metav1.LabelSelector{})
	fill(&w.TimeoutSeconds, new(int32(10)))
	defaultWebhookTargets(w.ClientConfig.Service, w.Rules)
}

func defaultMutatingWebhook(w *admissionv1.MutatingWebhook) {
	fill(&w.FailurePolicy, new(admissionv1.Fail))
	fill(&w.MatchPolicy, new(admissionv1.Equivalent))
	fill(&w.NamespaceSelector, &metav1.LabelSelector{})
	fill(&w.ObjectSelector, &metav1.LabelSelector{})
	fill(&w.TimeoutSeconds, new(int32(10)))
	fill(&w.ReinvocationPolicy, new(admissionv1.NeverReinvocationPolicy))
	defaultWebhookTargets(w.ClientConfig.Service, w.Rules)
}

func defaultWebhookTargets(service *admissionv1.ServiceReference, rules []admissionv1.RuleWithOperations) {
	if service != nil {
		fill(&service.Port, new(int32(443)))
	}
	for i := range rules {
		fill(&rules[i].Scope, new(admissionv1.AllScopes))
	}
}
