package builtin

import (
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// selects checks that the selector of the spec at p finds the Pods of its template. It reports whether the selector can be read.
func (p place) selects(selector *metav1.LabelSelector, t *corev1.PodTemplateSpec) bool {
	p.at("selector").selector(selector)
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err == nil {
		p.at("template", "metadata", "labels").invalid(!parsed.Matches(labels.Set(t.Labels)), t.Labels, "`selector` does not match template `labels`")
	}
	return err == nil
}

// keepsRunning checks what the kinds that keep Pods running have in common.
func (p place) keepsRunning(selector *metav1.LabelSelector, s *corev1.PodSpec, minReadySeconds int32) {
	p.at("selector").invalid(selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0, selector, "empty selector is invalid")
	atLeast(p.at("minReadySeconds"), &minReadySeconds, 0)
	oneOf(p.at("template", "spec", "restartPolicy"), s.RestartPolicy, corev1.RestartPolicyAlways)
	p.at("template", "spec", "activeDeadlineSeconds").forbidden(s.ActiveDeadlineSeconds != nil, "these Pods have no deadline")
}

func (p place) replicated(replicas *int32, selector *metav1.LabelSelector, t *corev1.PodTemplateSpec, minReadySeconds int32) {
	atLeast(p.at("replicas"), replicas, 0)
	p.at("selector").missing(selector == nil, "")
	p.keepsRunning(selector, &t.Spec, minReadySeconds)
	if !p.at("selector").invalid(!p.selects(selector, t), selector, "invalid label selector") {
		p.at("template").podTemplate(t)
	}
}

func (p place) replicaSet(set, old *appsv1.ReplicaSet) {
	s := &set.Spec
	p.replicated(s.Replicas, s.Selector, &s.Template, s.MinReadySeconds)
	if old != nil {
		p.at("selector").immutable(s.Selector, old.Spec.Selector)
	}
}

func (p place) deployment(d, old *appsv1.Deployment) {
	s := &d.Spec
	p.replicated(s.Replicas, s.Selector, &s.Template, s.MinReadySeconds)
	atLeast(p.at("revisionHistoryLimit"), s.RevisionHistoryLimit, 0)
	deadline := *s.ProgressDeadlineSeconds
	p.at("progressDeadlineSeconds").invalid(deadline < 0 || deadline <= s.MinReadySeconds, deadline, "must be greater than minReadySeconds")
	switch at, rolling := p.at("strategy", "rollingUpdate"), s.Strategy.RollingUpdate; s.Strategy.Type {
	case appsv1.RollingUpdateDeploymentStrategyType:
		unavailable, surge := at.at("maxUnavailable").share(rolling.MaxUnavailable), at.at("maxSurge").amount(rolling.MaxSurge)
		at.at("maxUnavailable").invalid(unavailable == 0 && surge == 0, rolling.MaxUnavailable, "may not be 0 when `maxSurge` is 0")
	case appsv1.RecreateDeploymentStrategyType:
		at.forbidden(rolling != nil, "may not be specified when strategy `type` is 'Recreate'")
	default:
		oneOf(p.at("strategy"), s.Strategy.Type, "Recreate", "RollingUpdate")
	}
	if old != nil {
		p.at("selector").immutable(s.Selector, old.Spec.Selector)
	}
}

func (p place) daemonSet(set, old *appsv1.DaemonSet) {
	s := &set.Spec
	p.selects(s.Selector, &s.Template)
	p.keepsRunning(s.Selector, &s.Template.Spec, s.MinReadySeconds)
	p.at("template").podTemplate(&s.Template)
	atLeast(p.at("revisionHistoryLimit"), s.RevisionHistoryLimit, 0)
	if oneOf(p.at("updateStrategy"), s.UpdateStrategy.Type, "RollingUpdate", "OnDelete") && s.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType {
		p, rolling := p.at("updateStrategy", "rollingUpdate"), s.UpdateStrategy.RollingUpdate
		unavailable, surge := p.at("maxUnavailable").share(rolling.MaxUnavailable), p.at("maxSurge").share(rolling.MaxSurge)
		p.at("maxSurge").invalid(unavailable != 0 && surge != 0, rolling.MaxSurge, "may not be set when maxUnavailable is non-zero")
		p.at("maxUnavailable").missing(unavailable == 0 && surge == 0, "cannot be 0 when maxSurge is 0")
	}
	if old != nil {
		p.at("selector").immutable(s.Selector, old.Spec.Selector)
	}
}

// ordinalTemplate returns the template as the controller uses it: with a volume for each claim, and its own host names.
func ordinalTemplate(s *appsv1.StatefulSetSpec) *corev1.PodTemplateSpec {
	t, claimed := s.Template, sets.New[string]()
	t.Spec.Hostname, t.Spec.Subdomain, t.Spec.Volumes = "", "", nil
	for _, claim := range s.VolumeClaimTemplates {
		if !claimed.Has(claim.Name) {
			claimed.Insert(claim.Name)
			t.Spec.Volumes = append(t.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{
				PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name},
			}})
		}
	}
	for _, v := range s.Template.Spec.Volumes {
		if !claimed.Has(v.Name) {
			t.Spec.Volumes = append(t.Spec.Volumes, v)
		}
	}
	return &t
}

func (p place) statefulSet(set, old *appsv1.StatefulSet) {
	s := set.Spec
	p.replicated(s.Replicas, s.Selector, ordinalTemplate(&s), s.MinReadySeconds)
	p.at("podManagementPolicy").invalid(s.PodManagementPolicy != appsv1.OrderedReadyPodManagement && s.PodManagementPolicy != appsv1.ParallelPodManagement,
		s.PodManagementPolicy, "must be 'OrderedReady' or 'Parallel'")
	switch at, rolling := p.at("updateStrategy"), s.UpdateStrategy.RollingUpdate; {
	case s.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType:
		at.at("rollingUpdate").invalid(rolling != nil, rolling, "only allowed for updateStrategy 'RollingUpdate'")
	case at.invalid(s.UpdateStrategy.Type != appsv1.RollingUpdateStatefulSetStrategyType, s.UpdateStrategy, "must be 'RollingUpdate' or 'OnDelete'"):
	case rolling != nil:
		atLeast(at.at("rollingUpdate", "partition"), rolling.Partition, 0)
	}
	oneOf(p.at("persistentVolumeClaimRetentionPolicy", "whenDeleted"), s.PersistentVolumeClaimRetentionPolicy.WhenDeleted, "Retain", "Delete")
	oneOf(p.at("persistentVolumeClaimRetentionPolicy", "whenScaled"), s.PersistentVolumeClaimRetentionPolicy.WhenScaled, "Retain", "Delete")
	if s.Ordinals != nil {
		atLeast(p.at("ordinals", "start"), &s.Ordinals.Start, 0)
	}
	if old == nil {
		p.at("serviceName").optional(dnsLabel, s.ServiceName)
		each(p.at("volumeClaimTemplates"), s.VolumeClaimTemplates, func(p place, c *corev1.PersistentVolumeClaim) { p.at("spec").claimSpec(&c.Spec) })
		return
	}
	rest := old.Spec
	rest.Selector, rest.ServiceName, rest.PodManagementPolicy, rest.VolumeClaimTemplates = s.Selector, s.ServiceName, s.PodManagementPolicy, s.VolumeClaimTemplates
	p.forbidden(!same(rest, old.Spec), "updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', "+
		"'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden")
}

// counts are the numbers in a status, by the names of their fields.
type counts map[string]int32

func (p place) notNegative(numbers counts) {
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		atLeast(p.at(name), new(numbers[name]), 0)
	}
}

// replicaCounts checks that the parts of a workload's replicas can be true.
func (p place) replicaCounts(observed int64, replicas int32, parts counts) {
	atLeast(p.at("observedGeneration"), &observed, 0)
	atLeast(p.at("replicas"), &replicas, 0)
	p.notNegative(parts)
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		p.at(name).invalid(parts[name] > replicas, parts[name], "cannot be greater than status.replicas")
	}
	p.at("availableReplicas").invalid(parts["availableReplicas"] > parts["readyReplicas"], parts["availableReplicas"], "cannot be greater than readyReplicas")
}

func (p place) collisions(is, was *int32) {
	atLeast(p.at("collisionCount"), is, 0)
	p.at("collisionCount").invalid(was != nil && (is == nil || *is < *was), ptr.Deref(is, 0), "cannot be decremented")
}

func (p place) deploymentStatus(s, old *appsv1.DeploymentStatus) {
	p.replicaCounts(s.ObservedGeneration, s.Replicas, counts{"updatedReplicas": s.UpdatedReplicas, "readyReplicas": s.ReadyReplicas, "availableReplicas": s.AvailableReplicas})
	atLeast(p.at("unavailableReplicas"), &s.UnavailableReplicas, 0)
	p.collisions(s.CollisionCount, old.CollisionCount)
}

func (p place) replicaSetStatus(s *appsv1.ReplicaSetStatus) {
	p.replicaCounts(s.ObservedGeneration, s.Replicas, counts{"fullyLabeledReplicas": s.FullyLabeledReplicas, "readyReplicas": s.ReadyReplicas, "availableReplicas": s.AvailableReplicas})
}

func (p place) statefulSetStatus(s, old *appsv1.StatefulSetStatus) {
	p.replicaCounts(s.ObservedGeneration, s.Replicas, counts{
		"currentReplicas": s.CurrentReplicas, "updatedReplicas": s.UpdatedReplicas, "readyReplicas": s.ReadyReplicas, "availableReplicas": s.AvailableReplicas,
	})
	p.collisions(s.CollisionCount, old.CollisionCount)
}

func (p place) daemonSetStatus(s, old *appsv1.DaemonSetStatus) {
	atLeast(p.at("observedGeneration"), &s.ObservedGeneration, 0)
	p.notNegative(counts{
		"currentNumberScheduled": s.CurrentNumberScheduled, "numberMisscheduled": s.NumberMisscheduled, "desiredNumberScheduled": s.DesiredNumberScheduled,
		"numberReady": s.NumberReady, "updatedNumberScheduled": s.UpdatedNumberScheduled, "numberAvailable": s.NumberAvailable, "numberUnavailable": s.NumberUnavailable,
	})
	p.collisions(s.CollisionCount, old.CollisionCount)
}

func (p place) controllerRevision(r, old *appsv1.ControllerRevision) {
	// The order of its keys depends on how an object was sent. Data that is no JSON object stays nil.
	content := func(r *appsv1.ControllerRevision) (fields map[string]any) {
		_ = json.Unmarshal(r.Data.Raw, &fields)
		return fields
	}
	atLeast(p.at("revision"), &r.Revision, 0)
	p.at("data").missing(content(r) == nil, "data is mandatory, and must be a JSON object")
	if old != nil {
		p.at("data").immutable(content(r), content(old))
	}
}
