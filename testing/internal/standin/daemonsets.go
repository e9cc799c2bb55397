package standin

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// daemonSets plays the DaemonSet controller.
type daemonSets struct {
	set     *Set
	reports reports[appsv1.DaemonSetStatus]
}

func newDaemonSets(s *Set) daemonSets { return daemonSets{s, reports[appsv1.DaemonSetStatus]{}} }

// daemonSync is one sync of one DaemonSet.
type daemonSync struct {
	*Set
	owner *appsv1.DaemonSet
	hash  string
	// wanted names the nodes that should have a Pod.
	wanted    []string
	available func(*corev1.Pod) bool
}

func (c daemonSets) sync(owner *appsv1.DaemonSet) error {
	if c.reports.seeded(owner, owner.Status.ObservedGeneration) || terminating(owner) {
		return nil
	}
	template := &owner.Spec.Template
	s := daemonSync{c.set, owner, templateHash(template), c.set.nodesFor(&template.Spec), availability(c.set.daemonSets, owner, owner.Spec.MinReadySeconds)}
	return thenReport(s.step(), func() error {
		status := s.status()
		return c.reports.send(owner, owner.Status.ObservedGeneration, status, func() error {
			return s.daemonSets.updateStatus(owner, func(owner *appsv1.DaemonSet) { owner.Status = status })
		})
	})
}

func (s daemonSync) updated(pod *corev1.Pod) bool { return revisionOf(pod) == s.hash }

func (s daemonSync) podsByNode() map[string][]*corev1.Pod {
	pods := map[string][]*corev1.Pod{}
	for _, pod := range s.pods.controlledBy(s.owner) {
		pods[pod.Spec.NodeName] = append(pods[pod.Spec.NodeName], pod)
	}
	return pods
}

func (s daemonSync) step() error {
	spec := &s.owner.Spec
	if err := adopt(s.daemonSets, s.owner, s.pods, selects[*corev1.Pod](spec.Selector)); err != nil {
		return err
	}
	h, pods := history[*appsv1.DaemonSet]{s.daemonSets, s.owner, appsv1.DefaultDaemonSetUniqueLabelKey}, s.pods.controlledBy(s.owner)
	if err := h.record(spec.Selector, &spec.Template); err != nil {
		return err
	}
	if err := h.trim(ptr.Deref(spec.RevisionHistoryLimit, 10), func(r *revision) bool {
		hash := strings.TrimPrefix(r.Name, s.owner.Name+"-")
		return hash == s.hash || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return revisionOf(pod) == hash })
	}); err != nil {
		return err
	}
	if err := s.deletePods(filter(pods, func(pod *corev1.Pod) bool { return finished(pod) || !slices.Contains(s.wanted, pod.Spec.NodeName) })...); err != nil {
		return err
	}
	byNode := s.podsByNode()
	for _, name := range s.wanted {
		if len(byNode[name]) == 0 {
			if err := s.createOn(name); err != nil {
				return err
			}
		}
	}
	update := spec.UpdateStrategy.RollingUpdate
	if spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType || update == nil {
		return nil
	}
	if surge := scaled(update.MaxSurge, int32(len(s.wanted)), true); surge > 0 {
		return s.surge(surge)
	}
	return s.replace(max(scaled(update.MaxUnavailable, int32(len(s.wanted)), true), 1))
}

func (s daemonSync) createOn(node string) error {
	pod := newPod(s.daemonSets, s.owner, &s.owner.Spec.Template)
	pod.Labels, pod.Spec.NodeName = with(pod.Labels, appsv1.DefaultDaemonSetUniqueLabelKey, s.hash), node
	return s.createPod(pod)
}

// on returns a node's active Pods of the present template, and of others.
func (s daemonSync) on(pods []*corev1.Pod) (fresh, old []*corev1.Pod) {
	pods = filter(pods, active)
	return filter(pods, s.updated), slices.DeleteFunc(pods, s.updated)
}

// replace deletes old Pods that are unavailable, and available ones while fewer than room nodes lack one.
func (s daemonSync) replace(room int32) error {
	var broken, working []*corev1.Pod
	byNode := s.podsByNode()
	for _, name := range s.wanted {
		fresh, old := s.on(byNode[name])
		if count(old, s.available) > 0 {
			working = append(working, old...)
		} else if broken = append(broken, old...); count(fresh, s.available) == 0 {
			room--
		}
	}
	return s.deletePods(append(broken, working[:min(max(int(room), 0), len(working))]...)...)
}

// surge starts a new Pod beside the old one on up to room nodes, and deletes the old one when it can be spared.
func (s daemonSync) surge(room int32) error {
	var waiting []string
	byNode := s.podsByNode()
	for _, name := range s.wanted {
		var err error
		switch fresh, old := s.on(byNode[name]); {
		case len(old) == 0:
		case count(fresh, s.available) > 0 || count(old, s.available) == 0:
			err = s.deletePods(old...)
		case len(fresh) > 0:
			room--
		default:
			waiting = append(waiting, name)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range waiting[:min(max(int(room), 0), len(waiting))] {
		if err := s.createOn(name); err != nil {
			return err
		}
	}
	return nil
}

// status counts nodes, each by its oldest Pod.
func (s daemonSync) status() appsv1.DaemonSetStatus {
	var pods []*corev1.Pod
	byNode := s.podsByNode()
	for _, name := range s.wanted {
		if onNode := filter(byNode[name], active); len(onNode) > 0 {
			pods = append(pods, onNode[0])
		}
	}
	wanted, available := int32(len(s.wanted)), count(pods, s.available)
	return appsv1.DaemonSetStatus{
		ObservedGeneration: s.owner.Generation, DesiredNumberScheduled: wanted, CurrentNumberScheduled: int32(len(pods)),
		UpdatedNumberScheduled: count(pods, s.updated), NumberReady: count(pods, ready), NumberAvailable: available, NumberUnavailable: wanted - available,
	}
}
