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

// view is what an elector knows of the Lease. Its times are all from the local
// monotonic clock: those in the Lease are only ever compared for equality.
type view struct {
	lease   *coordinationv1.Lease // nil if there is none
	since   time.Time             // when that was first seen
	existed bool                  // whether a Lease was ever seen
	highest int32                 // of the term numbers seen
	longest time.Duration         // of the lease durations seen, and our own

	// embargo is the time until which the holder of a Lease that was deleted, or
	// restored from a backup, may still be leading, whatever the present one says.
	embargo time.Time
}

// see takes in the server's answer to a get or a put.
func (v *view) see(lease *coordinationv1.Lease) {
	now, old := time.Now(), v.lease
	v.lease = lease
	if lease == nil {
		if old != nil || v.since.IsZero() {
			v.since = now
		}
		return
	}
	v.longest = max(v.longest, duration(lease))
	if n := lease.Spec.LeaseTransitions; n != nil {
		v.highest = max(v.highest, *n)
	}
	replaced := !Follows(lease, old)
	if replaced && v.existed {
		v.embargo = now.Add(v.longest)
	}
	// An edit of labels or annotations is no sign of life from the holder.
	if replaced || !equality.Semantic.DeepEqual(old.Spec, lease.Spec) {
		v.since = now
	}
	v.existed = true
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

// unguarded reports whether a newcomer, who knows of no embargo, would take the
// Lease while an earlier holder may still be leading.
func (v *view) unguarded() bool {
	return v.lease != nil && holder(v.lease) == "" && time.Now().Before(v.embargo)
}

// wait returns how long a candidate must still leave the Lease alone.
func (v *view) wait(o Options) time.Duration {
	var until time.Time
	switch h := holder(v.lease); {
	case v.lease == nil && v.existed:
		// Its leader has one renewal in which to put it back. Then we do, a little
		// ahead of any newcomer, who would not know to keep the embargo.
		until = v.since.Add(o.RetryPeriod)
	case v.lease == nil:
		// A first start looks just like a deletion that a leader is about to mend.
		until = v.since.Add(o.overdue())
	case h == "" || h == o.Identity:
		until = v.embargo
	case duration(v.lease) > 0:
		until = v.since.Add(duration(v.lease))
	default:
		until = v.since.Add(o.LeaseDuration)
	}
	if v.lease != nil && until.Before(v.embargo) {
		until = v.embargo
	}
	return max(0, time.Until(until))
}

// nextNumber stops at the top of the field's range, which the server would
// refuse to see wrapped.
func (v *view) nextNumber() int32 { return min(v.highest, math.MaxInt32-1) + 1 }

// claim returns the Lease as last seen, held by o.Identity in the given term.
func (v *view) claim(o Options, number int32, began time.Time) *coordinationv1.Lease {
	lease := new(coordinationv1.Lease)
	if v.lease != nil {
		lease = v.lease.DeepCopy()
	}
	delete(lease.Annotations, noteAnnotation)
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

// vacated returns the Lease as last seen, with no holder.
func (v *view) vacated(note string) *coordinationv1.Lease {
	lease := v.lease.DeepCopy()
	if note != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, noteAnnotation, notePrefix(lease)+note)
	}
	lease.Spec.HolderIdentity = new("")
	lease.Spec.LeaseDurationSeconds = new(int32(1))
	lease.Spec.RenewTime = new(metav1.NowMicro())
	return lease
}

// noteAnnotation holds a term's number and its note. It is stored in clusters, so
// it never changes. The number shows if an elector that knows no notes came between.
const noteAnnotation = "evenkeel.dev/note"

func notePrefix(lease *coordinationv1.Lease) string {
	return fmt.Sprint(ptr.Deref(lease.Spec.LeaseTransitions, 0), ":")
}

// note returns what the last term left in a released Lease.
func (v *view) note() string {
	if v.lease == nil || holder(v.lease) != "" {
		return ""
	}
	// An old note says nothing of the present. A wrong clock only costs the note.
	if released := v.lease.Spec.RenewTime; released == nil || time.Since(released.Time).Abs() > 2*time.Second {
		return ""
	}
	if note, current := strings.CutPrefix(v.lease.Annotations[noteAnnotation], notePrefix(v.lease)); current {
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
