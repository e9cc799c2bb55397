package elect

import (
	"fmt"
	"math"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/utils/ptr"
)

// observation is what an elector knows of the Lease. Its times are all from the local
// monotonic clock: those in the Lease are only ever compared for equality.
type observation struct {
	lease   *coordinationv1.Lease // nil if there is none
	since   time.Time             // when the Lease was first seen in this state
	existed bool                  // whether a Lease was ever seen
	highest int32                 // the highest term number seen
	longest time.Duration         // the longest lease duration seen, or our own

	// blockedUntil is the time until which the holder of a Lease that was deleted, or
	// restored from a backup, may still be leading, whatever the current Lease says.
	blockedUntil time.Time
}

// observe records the result of a get or a put.
func (obs *observation) observe(lease *coordinationv1.Lease) {
	now, old := time.Now(), obs.lease
	obs.lease = lease
	if lease == nil {
		if old != nil || obs.since.IsZero() {
			obs.since = now
		}
		return
	}
	obs.longest = max(obs.longest, duration(lease))
	if n := lease.Spec.LeaseTransitions; n != nil {
		obs.highest = max(obs.highest, *n)
	}
	replaced := !Follows(lease, old)
	if replaced && obs.existed {
		obs.blockedUntil = now.Add(obs.longest)
	}
	// An edit of labels or annotations is no sign of life from the holder.
	if replaced || !equality.Semantic.DeepEqual(old.Spec, lease.Spec) {
		obs.since = now
	}
	obs.existed = true
}

// Follows reports whether lease continues the history of old. It does not if
// either is nil, or if the Lease was deleted or etcd was restored in between.
func Follows(lease, old *coordinationv1.Lease) bool {
	if lease == nil || old == nil || lease.UID != old.UID {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(lease.ResourceVersion, old.ResourceVersion)
	return err != nil || order > 0 || order == 0 && equality.Semantic.DeepEqual(lease.Spec, old.Spec)
}

// freeButBlocked reports whether the Lease has no holder while an earlier one may still
// be leading. A new candidate would not know that, and would take it.
func (obs *observation) freeButBlocked() bool {
	return obs.lease != nil && holder(obs.lease) == "" && time.Now().Before(obs.blockedUntil)
}

// wait returns how long a candidate must still wait before it writes the Lease.
func (obs *observation) wait(o Options) time.Duration {
	var until time.Time
	switch h := holder(obs.lease); {
	case obs.lease == nil && obs.existed:
		// The Lease was deleted, and its leader gets one renewal period to recreate it. Then we do, a
		// little ahead of any new candidate, which would not know to wait for the old leader.
		until = obs.since.Add(o.RetryPeriod)
	case obs.lease == nil:
		// A first start looks just like a deletion after which a leader is about to recreate the Lease.
		until = obs.since.Add(o.maxRenewalGap())
	case h == "" || h == o.Identity:
		until = obs.blockedUntil
	case duration(obs.lease) > 0:
		until = obs.since.Add(duration(obs.lease))
	default:
		until = obs.since.Add(o.LeaseDuration)
	}
	if obs.lease != nil && until.Before(obs.blockedUntil) {
		until = obs.blockedUntil
	}
	return max(0, time.Until(until))
}

// nextNumber stops at the maximum of leaseTransitions, since the server would reject a negative value.
func (obs *observation) nextNumber() int32 { return min(obs.highest, math.MaxInt32-1) + 1 }

// claim returns the Lease as last seen, held by o.Identity in the given term.
func (obs *observation) claim(o Options, number int32, began time.Time) *coordinationv1.Lease {
	lease := new(coordinationv1.Lease)
	if obs.lease != nil {
		lease = obs.lease.DeepCopy()
	}
	delete(lease.Annotations, handoverAnnotation)
	spec := &lease.Spec
	renewed := metav1.NewMicroTime(time.Now().Truncate(time.Microsecond))
	if renewed.Equal(spec.RenewTime) {
		// With a coarse wall clock, the others would not see this renewal.
		renewed.Time = renewed.Add(time.Microsecond)
	}
	// Another holder of a shared Lease may count on a longer duration than ours.
	if !o.shared || holder(lease) != o.Identity || duration(lease) < o.LeaseDuration {
		spec.LeaseDurationSeconds = new(int32(o.LeaseDuration / time.Second))
	}
	spec.HolderIdentity = &o.Identity
	spec.LeaseTransitions = &number
	spec.AcquireTime = new(metav1.NewMicroTime(began))
	spec.RenewTime = &renewed
	return lease
}

// released returns the Lease as last seen, with no holder and with the handover note, if any.
func (obs *observation) released(note string) *coordinationv1.Lease {
	lease := obs.lease.DeepCopy()
	if note != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, handoverAnnotation, handoverPrefix(lease)+note)
	}
	lease.Spec.HolderIdentity = new("")
	lease.Spec.LeaseDurationSeconds = new(int32(1))
	lease.Spec.RenewTime = new(metav1.NowMicro())
	return lease
}

// handoverAnnotation holds a term's number and its handover note. It is stored in clusters, so it never
// changes. The number reveals a stale note, left in place by an elector that knows nothing of notes.
const handoverAnnotation = "evenkeel.dev/note"

func handoverPrefix(lease *coordinationv1.Lease) string {
	return fmt.Sprint(ptr.Deref(lease.Spec.LeaseTransitions, 0), ":")
}

// handover returns the note that the last term left in a released Lease.
func (obs *observation) handover() string {
	if obs.lease == nil || holder(obs.lease) != "" {
		return ""
	}
	// An old note may be out of date. A wrong clock only loses the note.
	if released := obs.lease.Spec.RenewTime; released == nil || time.Since(released.Time).Abs() > 2*time.Second {
		return ""
	}
	if note, current := strings.CutPrefix(obs.lease.Annotations[handoverAnnotation], handoverPrefix(obs.lease)); current {
		return note
	}
	return ""
}

func holder(lease *coordinationv1.Lease) string {
	if lease == nil || lease.Spec.HolderIdentity == nil {
		return ""
	}
	return *lease.Spec.HolderIdentity
}

func duration(lease *coordinationv1.Lease) time.Duration {
	if lease.Spec.LeaseDurationSeconds == nil {
		return 0
	}
	return time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
}
