package standin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// statefulSets plays the StatefulSet controller.
type statefulSets struct {
	set     *Set
	reports reports[appsv1.StatefulSetStatus]
}

func newStatefulSets(s *Set) statefulSets {
	return statefulSets{s, reports[appsv1.StatefulSetStatus]{}}
}

// statefulSync is one sync of one StatefulSet.
type statefulSync struct {
	*Set
	owner   *appsv1.StatefulSet
	history history[*appsv1.StatefulSet]
	// current and update are the names of revisions.
	current, update string
	// The wanted ordinals run from first to just before end.
	first, end int
	available  func(*corev1.Pod) bool
}

func (c statefulSets) sync(owner *appsv1.StatefulSet) error {
	if c.reports.seeded(owner, owner.Status.ObservedGeneration) || terminating(owner) {
		return nil
	}
	s := statefulSync{
		Set: c.set, owner: owner,
		history:   history[*appsv1.StatefulSet]{c.set.statefulSets, owner, "controller.kubernetes.io/hash"},
		current:   c.reports[owner.UID].CurrentRevision,
		update:    owner.Name + "-" + templateHash(&owner.Spec.Template),
		available: availability(c.set.statefulSets, owner, owner.Spec.MinReadySeconds),
	}
	if _, ok := s.revisions.get(owner.Namespace, s.current); !ok {
		s.current = s.update
	}
	if owner.Spec.Ordinals != nil {
		s.first = int(owner.Spec.Ordinals.Start)
	}
	s.end = s.first + int(*owner.Spec.Replicas)
	return thenReport(s.step(), func() error {
		status := s.status()
		return c.reports.send(owner, owner.Status.ObservedGeneration, status, func() error {
			return s.statefulSets.updateStatus(owner, func(owner *appsv1.StatefulSet) { owner.Status = status })
		})
	})
}

// ordinal is negative for a Pod whose name is not one of this StatefulSet's.
func (s statefulSync) ordinal(pod *corev1.Pod) int {
	suffix, ok := strings.CutPrefix(pod.Name, s.owner.Name+"-")
	if n, err := strconv.Atoi(suffix); ok && err == nil {
		return n
	}
	return -1
}

func (s statefulSync) wanted(ordinal int) bool { return s.first <= ordinal && ordinal < s.end }
func (s statefulSync) ordered() bool {
	return s.owner.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (s statefulSync) rolling() bool {
	return s.owner.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
}

// healthy takes nil for a missing Pod.
func (s statefulSync) healthy(pod *corev1.Pod) bool {
	return pod != nil && !terminating(pod) && s.available(pod)
}

// waitFor notes that a Pod that is not healthy holds up the rollout. It takes nil for one that was just made.
func (s statefulSync) waitFor(pod *corev1.Pod) {
	switch {
	case pod == nil:
	case terminating(pod):
		s.statefulSets.waitFor(s.owner, "Pod "+pod.Name+", which is terminating")
	case !ready(pod):
		s.statefulSets.waitFor(s.owner, "Pod "+pod.Name+", which is not ready")
	case !s.available(pod):
		s.statefulSets.waitFor(s.owner, "Pod "+pod.Name+", which has not been ready for minReadySeconds")
	}
}

// step makes missing Pods, then removes extra ones, and then replaces outdated ones.
func (s statefulSync) step() error {
	selected := selects[*corev1.Pod](s.owner.Spec.Selector)
	if err := adopt(s.statefulSets, s.owner, s.pods, func(pod *corev1.Pod) bool { return selected(pod) && s.ordinal(pod) >= 0 }); err != nil {
		return err
	}
	if err := s.history.record(s.owner.Spec.Selector, &s.owner.Spec.Template); err != nil {
		return err
	}
	pods, inUse := map[int]*corev1.Pod{}, map[string]bool{s.current: true, s.update: true}
	for _, pod := range s.pods.controlledBy(s.owner) {
		pods[s.ordinal(pod)], inUse[revisionOf(pod)] = pod, true
		if err := s.keepClaims(pod); err != nil {
			return err
		}
	}
	if err := s.history.trim(ptr.Deref(s.owner.Spec.RevisionHistoryLimit, 10), func(r *revision) bool { return inUse[r.Name] }); err != nil {
		return err
	}
	for _, stage := range []func(map[int]*corev1.Pod) (bool, error){s.scaleUp, s.scaleDown} {
		if done, err := stage(pods); err != nil || !done && s.ordered() {
			return err
		}
	}
	if !s.rolling() {
		return nil
	}
	return s.roll(pods)
}

func (s statefulSync) scaleUp(pods map[int]*corev1.Pod) (done bool, err error) {
	for ordinal := s.first; ordinal < s.end; ordinal++ {
		pod := pods[ordinal]
		switch {
		case pod == nil:
			err = s.createReplica(ordinal)
		case finished(pod):
			err = s.deletePods(pod)
		}
		if err != nil {
			return false, err
		}
		if s.ordered() && !s.healthy(pod) {
			s.waitFor(pod)
			return false, nil
		}
	}
	return true, nil
}

// scaleDown goes from the highest ordinal. In order, it takes an unhealthy Pod only if that is the lowest such.
func (s statefulSync) scaleDown(pods map[int]*corev1.Pod) (done bool, err error) {
	var extra []*corev1.Pod
	for _, ordinal := range slices.Backward(slices.Sorted(maps.Keys(pods))) {
		if !s.wanted(ordinal) {
			extra = append(extra, pods[ordinal])
		}
	}
	switch {
	case len(extra) == 0:
		return true, nil
	case !s.ordered():
		return false, s.deletePods(extra...)
	case s.healthy(extra[0]) || int(count(extra[1:], s.healthy)) == len(extra)-1:
		return false, s.deletePods(extra[0])
	}
	s.waitFor(extra[0])
	return false, nil
}

// partition returns the lowest ordinal that gets the update revision.
func (s statefulSync) partition() int {
	if update := s.owner.Spec.UpdateStrategy.RollingUpdate; update != nil {
		return s.first + int(ptr.Deref(update.Partition, 0))
	}
	return s.first
}

// roll deletes outdated Pods from the highest ordinal down, and waits for their successors.
func (s statefulSync) roll(pods map[int]*corev1.Pod) error {
	room := int32(1)
	if update := s.owner.Spec.UpdateStrategy.RollingUpdate; update != nil {
		room = max(scaled(update.MaxUnavailable, *s.owner.Spec.Replicas, false), 1)
	}
	for ordinal := s.end - 1; ordinal >= s.partition() && room > 0; ordinal-- {
		pod := pods[ordinal]
		outdated := pod != nil && active(pod) && revisionOf(pod) != s.update
		if outdated {
			if err := s.deletePods(pod); err != nil {
				return err
			}
		}
		if outdated || !s.healthy(pod) {
			s.waitFor(pod)
			room--
		}
	}
	return nil
}

func (s statefulSync) createReplica(ordinal int) (err error) {
	name, template := s.update, &s.owner.Spec.Template
	if ordinal < s.partition() {
		name = s.current
		if template, err = s.history.template(name); err != nil {
			return err
		}
	}
	pod := newPod(s.statefulSets, s.owner, template)
	pod.Name = pod.GenerateName + strconv.Itoa(ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, s.owner.Spec.ServiceName
	pod.Labels = with(pod.Labels, appsv1.ControllerRevisionHashLabelKey, name)
	pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, strconv.Itoa(ordinal)
	var volumes []corev1.Volume
	for _, t := range s.owner.Spec.VolumeClaimTemplates {
		c, err := s.ensureClaim(&t, pod)
		if err != nil {
			return err
		}
		if terminating(c) {
			return fmt.Errorf("%w: claim %s is being deleted", errRefused, c.Name)
		}
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == t.Name })
		volumes = append(volumes, corev1.Volume{Name: t.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: c.Name}}})
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
	if err := s.keepClaims(pod); err != nil { // For those that an earlier StatefulSet left.
		return err
	}
	return s.createPod(pod)
}

// ensureClaim leaves an existing claim as it is, whatever the template says.
func (s statefulSync) ensureClaim(template *claim, pod *corev1.Pod) (*claim, error) {
	name := template.Name + "-" + pod.Name
	if c, ok := s.claims.get(pod.Namespace, name); ok {
		return c, nil
	}
	labels := map[string]string{}
	maps.Copy(labels, template.Labels)
	maps.Copy(labels, s.owner.Spec.Selector.MatchLabels)
	return s.claims.create(&claim{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: name, Labels: labels, Annotations: template.Annotations,
			Finalizers: template.Finalizers, OwnerReferences: s.claimOwners(template.OwnerReferences, pod),
		},
		Spec: template.Spec,
	})
}

// claimOwners returns refs with the owner that the retention policy asks for, unless another controls the claim.
func (s statefulSync) claimOwners(refs []metav1.OwnerReference, pod *corev1.Pod) []metav1.OwnerReference {
	others := withoutOwner(withoutOwner(slices.Clone(refs), pod), s.owner)
	policy := ptr.Deref(s.owner.Spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	switch {
	case slices.ContainsFunc(others, func(ref metav1.OwnerReference) bool { return ptr.Deref(ref.Controller, false) }):
		return refs
	case policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType && !s.wanted(s.ordinal(pod)):
		return append(others, s.pods.controllerRef(pod)...)
	case policy.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType:
		return append(others, s.statefulSets.controllerRef(s.owner)...)
	}
	return others
}

// keepClaims brings the owners of a Pod's claims up to date.
func (s statefulSync) keepClaims(pod *corev1.Pod) error {
	for _, t := range s.owner.Spec.VolumeClaimTemplates {
		c, ok := s.claims.get(pod.Namespace, t.Name+"-"+pod.Name)
		if !ok || terminating(c) {
			continue
		}
		if refs := s.claimOwners(c.OwnerReferences, pod); !equality.Semantic.DeepEqual(refs, c.OwnerReferences) {
			if _, err := s.claims.update(c, func(c *claim) { c.OwnerReferences = refs }); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s statefulSync) status() appsv1.StatefulSetStatus {
	pods := s.pods.controlledBy(s.owner)
	at := func(name string) int32 {
		return count(pods, func(pod *corev1.Pod) bool { return !terminating(pod) && revisionOf(pod) == name })
	}
	status := appsv1.StatefulSetStatus{
		ObservedGeneration: s.owner.Generation, CollisionCount: cmp.Or(s.owner.Status.CollisionCount, new(int32(0))),
		Replicas: int32(len(pods)), ReadyReplicas: count(pods, ready), AvailableReplicas: count(pods, s.available),
		CurrentRevision: s.current, CurrentReplicas: at(s.current), UpdateRevision: s.update, UpdatedReplicas: at(s.update),
	}
	// With OnDelete, currentRevision stays behind for ever, as it does in a cluster.
	if n := *s.owner.Spec.Replicas; s.rolling() && status.Replicas == n && status.ReadyReplicas == n && status.UpdatedReplicas == n {
		status.CurrentRevision, status.CurrentReplicas = s.update, n
	}
	return status
}
