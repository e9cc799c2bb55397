package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// notCounted labels a Node whose state says nothing about its zone.
const notCounted = "node.kubernetes.io/exclude-disruption"

// Limits says how fast the Nodes of one zone may begin to lose their Pods.
type Limits struct {
	// Delay is how long a Node must have been down.
	Delay time.Duration
	// Rate is in Nodes per second.
	Rate float64
	// With UnhealthyShare of a zone's Nodes down, the network is a likelier cause
	// than the Nodes. Evictions then stop, or in a zone of more than LargeZone
	// Nodes go on at UnhealthyRate.
	UnhealthyShare float64
	LargeZone      int
	UnhealthyRate  float64
}

// Zones returns the Setup of the controller "node/zones". It gives Nodes that
// are down a NoExecute taint, within limits, and takes it back when they recover.
func Zones(limits Limits) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		nodes := controller.Watch[*corev1.Node](m, corev1.AddToScheme).When(func(before, after *corev1.Node) bool {
			return stateChanged(before, after) || !maps.Equal(before.Labels, after.Labels)
		})
		// The decision is about all Nodes at once, so the controller is for none.
		_, err := controller.New(m, controller.Config[*metav1.PartialObjectMetadata]{
			Name: "node/zones", For: controller.Singleton(m), Backoff: promptly(),
			Reconciler: &zones{Limits: limits, nodes: nodes, termOf: m.Term},
		})
		return err
	}
}

// zones needs no lock, since a Singleton has one pass at a time.
type zones struct {
	Limits
	nodes     *controller.Kind[*corev1.Node]
	termOf    func(context.Context) (*leader.Term, bool)
	term      *leader.Term
	waiting   map[types.UID]time.Time // since when each Node has been due for a taint
	lastTaint map[zoneName]time.Time
}

func (r *zones) Reconcile(ctx context.Context, _ *metav1.PartialObjectMetadata) error {
	nodes, err := r.nodes.List(ctx, controller.Query{})
	if err != nil {
		return err
	}
	if term, _ := r.termOf(ctx); term != r.term { // A Node may have been up between the two.
		r.term, r.waiting = term, nil
	}
	// With no Node up at all, it is most likely this process that is cut off.
	blackout := count(nodes).allDown()
	if blackout {
		logr.FromContextOrDiscard(ctx).Info("No Node is up, so evictions are called off")
	}

	var errs []error
	byZone, waiting := map[zoneName][]*corev1.Node{}, map[types.UID]time.Time{}
	for _, node := range nodes {
		byZone[zoneOf(node)] = append(byZone[zoneOf(node)], node)
		if slices.ContainsFunc(node.Spec.Taints, isEvictionTaint) {
			errs = append(errs, r.setTaint(ctx, node, !blackout))
		} else if isDown(node) && !blackout {
			waiting[node.UID] = cmp.Or(r.waiting[node.UID], time.Now())
		}
	}
	r.waiting = waiting

	lastTaint := map[zoneName]time.Time{}
	for name, nodes := range byZone {
		lastTaint[name], err = r.taintNext(ctx, nodes, r.lastTaint[name])
		errs = append(errs, err)
	}
	r.lastTaint = lastTaint
	return errors.Join(errs...)
}

// taintNext taints the Node of a zone that has waited longest, if the limits
// allow it, and returns when the zone last got a taint.
func (r *zones) taintNext(ctx context.Context, zone []*corev1.Node, last time.Time) (time.Time, error) {
	var next *corev1.Node
	for _, node := range zone {
		if since, ok := r.waiting[node.UID]; ok && (next == nil || since.Before(r.waiting[next.UID])) {
			next = node
		}
		// The taints tell of an earlier leader's pace, so a restart allows no burst.
		for _, t := range node.Spec.Taints {
			if isEvictionTaint(t) && t.TimeAdded != nil && t.TimeAdded.After(last) && !t.TimeAdded.After(time.Now()) {
				last = t.TimeAdded.Time
			}
		}
	}
	if next == nil {
		return last, nil
	}
	state := count(zone)
	log := logr.FromContextOrDiscard(ctx).WithValues("zone", zoneOf(next).zone, "up", state.up, "down", state.down)
	rate := r.rate(state)
	if rate == 0 {
		log.Info("Holding back evictions")
		return last, nil // A Node that changes will start the next pass.
	}
	interval := seconds(1 / rate)
	if wait := max(r.Delay-time.Since(r.waiting[next.UID]), interval-time.Since(last)); wait > 0 {
		reconcile.Again(ctx, wait)
		return last, nil
	}
	// This changes what the pass has read, so another follows, for the next Node.
	if err := r.setTaint(ctx, next, true); err != nil {
		r.waiting[next.UID] = time.Now().Add(-r.Delay) // Still due, but behind the others.
		return last, err
	}
	log.Info("Began to evict", "node", next.Name)
	return time.Now(), nil
}

// rate returns how many Nodes a second may be tainted in a zone.
func (l Limits) rate(c census) float64 {
	switch size := c.up + c.down; {
	case c.allDown(): // The zone is lost, and the others can take its Pods.
		return l.Rate
	case c.down < 3 || float64(c.down)/float64(size) < l.UnhealthyShare:
		return l.Rate
	case size > l.LargeZone:
		return l.UnhealthyRate
	}
	return 0
}

// setTaint leaves a Node with the one eviction taint that fits its newest state, or none.
func (r *zones) setTaint(ctx context.Context, node *corev1.Node, evict bool) error {
	_, err := r.nodes.Update(ctx, node, func(node *corev1.Node) error {
		taint := corev1.Taint{Key: downKey(node), Effect: corev1.TaintEffectNoExecute, TimeAdded: new(metav1.Now())}
		at := len(node.Spec.Taints)
		if i := slices.IndexFunc(node.Spec.Taints, isEvictionTaint); i >= 0 {
			at, taint.TimeAdded = i, node.Spec.Taints[i].TimeAdded // From not ready to unreachable is one outage.
		}
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isEvictionTaint)
		if evict && isDown(node) {
			node.Spec.Taints = slices.Insert(node.Spec.Taints, at, taint)
		}
		return nil
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

type zoneName struct{ region, zone string }

func zoneOf(node *corev1.Node) zoneName {
	return zoneName{
		region: cmp.Or(node.Labels[corev1.LabelFailureDomainBetaRegion], node.Labels[corev1.LabelTopologyRegion]),
		zone:   cmp.Or(node.Labels[corev1.LabelFailureDomainBetaZone], node.Labels[corev1.LabelTopologyZone]),
	}
}

type census struct{ up, down int }

func count(nodes []*corev1.Node) (c census) {
	for _, node := range nodes {
		switch _, skip := node.Labels[notCounted]; {
		case skip:
		case readiness(node) == corev1.ConditionTrue:
			c.up++
		default:
			c.down++
		}
	}
	return c
}

func (c census) allDown() bool { return c.up == 0 && c.down > 0 }

// seconds converts without overflow, which would turn "in a thousand years" into "now".
func seconds(n float64) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	return time.Duration(min(max(n, 0), century.Seconds()) * float64(time.Second))
}
