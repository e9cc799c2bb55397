package standin

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	historyAnnotation  = revisionAnnotation + "-history"
)

// deployments plays the Deployment controller.
type deployments struct {
	set     *Set
	reports reports[deploymentReport]
	// sizes has the replicas for which each Deployment's ReplicaSets were last scaled.
	sizes map[types.UID]int32
}

func newDeployments(s *Set) deployments {
	return deployments{s, reports[deploymentReport]{}, map[types.UID]int32{}}
}

// rollout is one sync of one Deployment.
type rollout struct {
	*Set
	owner     *appsv1.Deployment
	replicas  int32
	hash      string
	available func(*corev1.Pod) bool
}

func (c deployments) sync(d *appsv1.Deployment) error {
	if c.reports.seeded(d, d.Status.ObservedGeneration) || terminating(d) {
		return nil
	}
	r := rollout{c.set, d, *d.Spec.Replicas, templateHash(&d.Spec.Template), availability(c.set.deployments, d, d.Spec.MinReadySeconds)}
	err := adopt(r.deployments, d, r.replicaSets, selects[*appsv1.ReplicaSet](d.Spec.Selector))
	if was, known := c.sizes[d.UID]; err == nil && known && was != r.replicas {
		err = r.rescale(was)
	}
	if err == nil {
		c.sizes[d.UID] = r.replicas
		err = r.step()
	}
	return thenReport(err, func() error {
		last, reported := c.reports[d.UID]
		if !reported && err == nil && r.aboutToStart() {
			return nil // An empty status says as much as one with no ready Pod, and costs no write.
		}
		report := r.report(last)
		return c.reports.send(d, d.Status.ObservedGeneration, report, func() error { return r.deployments.updateStatus(d, report.store) })
	})
}

func revisionNumber(rs *appsv1.ReplicaSet) int {
	n, _ := strconv.Atoi(rs.Annotations[revisionAnnotation]) // One with none is the oldest.
	return n
}

// freshName names the ReplicaSet of the present template. The Deployment's name is cut to leave room for the hash.
func (r rollout) freshName() string {
	name, suffix := r.owner.Name, "-"+r.hash
	return strings.TrimSuffix(name[:min(len(name), validation.DNS1123SubdomainMaxLength-len(suffix))], ".") + suffix
}

// sets returns the ReplicaSet of the present template, which may be nil, and the others from the oldest on.
func (r rollout) sets() (fresh *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) {
	for _, rs := range r.replicaSets.controlledBy(r.owner) {
		if fresh == nil && rs.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == r.hash {
			fresh = rs
		} else {
			old = append(old, rs)
		}
	}
	slices.SortStableFunc(old, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(revisionNumber(a), revisionNumber(b)) })
	return fresh, old
}

func sizeOf(sets ...*appsv1.ReplicaSet) (sum int32) {
	for _, rs := range sets {
		if rs != nil {
			sum += *rs.Spec.Replicas
		}
	}
	return sum
}

// podsOf returns the active Pods of sets, among which may be nil.
func (r rollout) podsOf(sets ...*appsv1.ReplicaSet) (pods []*corev1.Pod) {
	for _, rs := range sets {
		if rs != nil {
			pods = append(pods, r.activePods(rs)...)
		}
	}
	return pods
}

// aboutToStart reports whether the Deployment's Pods will be made and started with no wait.
func (r rollout) aboutToStart() bool {
	fresh, _ := r.sets()
	if fresh == nil || r.Delay > 0 || !r.Plays(Pods) {
		return false
	}
	return fresh.Status.ObservedGeneration == 0 && !terminating(fresh) && r.made[fresh.UID] != nil
}

func (r rollout) recreates() bool {
	return r.owner.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType
}

// limits returns maxSurge and maxUnavailable for a number of replicas.
func (r rollout) limits(replicas int32) (surge, unavailable int32) {
	update := r.owner.Spec.Strategy.RollingUpdate
	if r.recreates() || update == nil || replicas == 0 {
		return 0, 0
	}
	surge, unavailable = scaled(update.MaxSurge, replicas, true), scaled(update.MaxUnavailable, replicas, false)
	if surge == 0 && unavailable == 0 {
		return 0, 1
	}
	return surge, min(unavailable, replicas)
}

func (r rollout) scale(rs *appsv1.ReplicaSet, size int32) error {
	if size == sizeOf(rs) {
		return nil
	}
	_, err := r.replicaSets.update(rs, func(rs *appsv1.ReplicaSet) { rs.Spec.Replicas = &size })
	return err
}

// rescale follows a change of spec.replicas. In the middle of a rollout, each ReplicaSet keeps its share.
func (r rollout) rescale(was int32) error {
	fresh, all := r.sets()
	if fresh != nil {
		all = append(all, fresh)
	}
	used := filter(all, func(rs *appsv1.ReplicaSet) bool { return sizeOf(rs) > 0 })
	switch {
	case len(used) == 1:
		return r.scale(used[0], r.replicas)
	case len(used) == 0 && len(all) > 0 && r.owner.Spec.Paused:
		return r.scale(all[len(all)-1], r.replicas)
	case len(used) == 0 || r.recreates():
		return nil
	}
	surge, _ := r.limits(r.replicas)
	oldSurge, _ := r.limits(was)
	slices.SortStableFunc(used, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(sizeOf(a), sizeOf(b)) })
	left, factor := r.replicas+surge, float64(r.replicas+surge)/float64(max(was+oldSurge, 1))
	for i, rs := range used {
		size := min(int32(math.Round(float64(sizeOf(rs))*factor)), left)
		if i == len(used)-1 { // The largest gets what rounding has left.
			size = left
		}
		if err := r.scale(rs, size); err != nil {
			return err
		}
		left -= size
	}
	return nil
}

// step moves Pods from the old ReplicaSets to the new one, as far as the strategy allows now.
func (r rollout) step() error {
	if r.owner.Spec.Paused {
		return nil
	}
	fresh, old := r.sets()
	surge, _ := r.limits(r.replicas)
	size := min(max(r.replicas+surge-sizeOf(old...), sizeOf(fresh)), r.replicas)
	if r.recreates() {
		if gone, err := r.drain(old); !gone {
			return err
		}
	}
	if changed, err := r.ensureFresh(fresh, old, size); changed || err != nil {
		return err
	}
	if sizeOf(old...) > 0 {
		return r.shrink(fresh, old)
	}
	if len(r.podsOf(old...)) == 0 {
		for _, rs := range old[:max(len(old)-int(ptr.Deref(r.owner.Spec.RevisionHistoryLimit, 10)), 0)] {
			if err := r.replicaSets.delete(rs); err != nil {
				return err
			}
		}
	}
	return nil
}

// drain scales sets to zero, and reports whether their Pods have stopped.
func (r rollout) drain(sets []*appsv1.ReplicaSet) (gone bool, err error) {
	gone = sizeOf(sets...) == 0
	for _, rs := range sets {
		if err := r.scale(rs, 0); err != nil {
			return false, err
		}
		pods := r.pods.controlledBy(rs)
		gone = gone && int(count(pods, finished)) == len(pods)
	}
	return gone, nil
}

// ensureFresh gives the present template a ReplicaSet of the given size, with the highest revision.
func (r rollout) ensureFresh(fresh *appsv1.ReplicaSet, old []*appsv1.ReplicaSet, size int32) (changed bool, err error) {
	d, number := r.owner, 1
	if len(old) > 0 {
		number = revisionNumber(old[len(old)-1]) + 1
	}
	if fresh == nil {
		const label = appsv1.DefaultDeploymentUniqueLabelKey
		template, selector := d.Spec.Template, *d.Spec.Selector
		template.Labels, selector.MatchLabels = with(template.Labels, label, r.hash), with(selector.MatchLabels, label, r.hash)
		_, err := r.replicaSets.create(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: d.Namespace, Name: r.freshName(), OwnerReferences: r.deployments.controllerRef(d),
				Labels: template.Labels, Annotations: map[string]string{revisionAnnotation: strconv.Itoa(number)},
			},
			Spec: appsv1.ReplicaSetSpec{Replicas: &size, MinReadySeconds: d.Spec.MinReadySeconds, Selector: &selector, Template: template},
		})
		return true, err
	}
	rolledBack := revisionNumber(fresh) < number
	if !rolledBack && sizeOf(fresh) == size && fresh.Spec.MinReadySeconds == d.Spec.MinReadySeconds {
		return false, nil
	}
	_, err = r.replicaSets.update(fresh, func(rs *appsv1.ReplicaSet) {
		rs.Spec.Replicas, rs.Spec.MinReadySeconds = &size, d.Spec.MinReadySeconds
		if rolledBack {
			rs.Annotations = with(rs.Annotations, historyAnnotation, strings.Trim(rs.Annotations[historyAnnotation]+","+rs.Annotations[revisionAnnotation], ","))
			rs.Annotations[revisionAnnotation] = strconv.Itoa(number)
		}
	})
	return true, err
}

// shrink takes unavailable Pods from the old ReplicaSets, and then the available ones that maxUnavailable can spare.
func (r rollout) shrink(fresh *appsv1.ReplicaSet, old []*appsv1.ReplicaSet) error {
	availableIn := func(rs *appsv1.ReplicaSet) int32 { return min(count(r.podsOf(rs), r.available), sizeOf(rs)) }
	_, unavailable := r.limits(r.replicas)
	spare := availableIn(fresh) - (r.replicas - unavailable)
	room := spare + sizeOf(old...)
	if room <= 0 {
		return nil
	}
	for _, rs := range old {
		spare += availableIn(rs)
	}
	for _, rs := range old {
		broken := min(sizeOf(rs)-availableIn(rs), room)
		working := min(sizeOf(rs)-broken, max(spare, 0))
		room, spare = room-broken, spare-working
		if err := r.scale(rs, sizeOf(rs)-broken-working); err != nil {
			return err
		}
	}
	return nil
}
