package deliver

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/sink"
)

const (
	// lastTries and lastTryDelay give an event time to reach a sound replica of a sink that is being mended.
	lastTries    = 15
	lastTryDelay = 3 * time.Second
	// searchDelay paces the search through one outbox.
	searchDelay = time.Second
	// recent is for how long a delivery shows that the sink works now.
	recent = 5 * time.Second
)

// refusal is the case against an outbox's first event.
//
// A status code cannot tell a bad event from a bad sink: a proxy can answer 400 to
// everything. So an event that has been refused for DropRefusedAfter is dropped only if
// the sink then takes another, and still refuses this one lastTries times.
type refusal struct {
	record.Refusal
	// triesLeft is 0 until the sink has taken that other event.
	triesLeft int
	// offered is how many later events the running search has had refused.
	offered int
	// searched is when the last search ended.
	searched time.Time
	// removeTaken removes the later event that the sink took. It is nil once that is stored.
	removeTaken func(*corev1.ConfigMap)
}

// interrupt discards what is known only of the last moments, after a failure that is no refusal.
func (r *refusal) interrupt() { r.triesLeft, r.offered = 0, 0 }

// refused takes note that the sink has refused h's event again. It returns whether to
// drop it, or else when to retry, with 0 for the usual backoff.
func (d *deliverer) refused(ctx context.Context, cm *corev1.ConfigMap, h *head) (drop bool, retryIn time.Duration) {
	r := &h.refusal
	if r.Since.IsZero() {
		r.Refusal = record.Refusal{ID: h.id, Since: time.Now().UTC()}
	}
	if last := d.deliveries.latest(); r.OthersSince.IsZero() && last.After(r.Since) {
		r.OthersSince = last.UTC()
	}
	overdue := func(since time.Time) bool { return !since.IsZero() && time.Since(since) >= d.DropRefusedAfter }
	switch {
	case r.triesLeft > 0:
		r.triesLeft--
		return r.triesLeft == 0, lastTryDelay
	case !overdue(r.Since):
		return false, 0
	// Other services' events count only if they span the period too. When a sink is mended
	// after a long outage, the first one through would otherwise condemn all that still wait.
	case overdue(r.OthersSince) && d.deliveries.recentOrAwait(cm):
		r.triesLeft = lastTries
		return false, lastTryDelay
	case record.Pending(cm) > r.offered+1 && r.removeTaken == nil && (r.searched.IsZero() || overdue(r.searched)):
		return false, d.search(ctx, cm, r)
	}
	return false, 0
}

// search offers the sink the next of the events behind the refused one, since no other
// service may have any. It goes in order, so an event overtakes only those that were just refused.
func (d *deliverer) search(ctx context.Context, cm *corev1.ConfigMap, r *refusal) (retryIn time.Duration) {
	r.offered++
	e, remove, err := record.At(cm, r.offered)
	if err == nil {
		if err = d.send(ctx, e); err != nil {
			d.metrics.count(e.Type, failed)
		}
	}
	if errors.Is(err, sink.ErrRefused) && record.Pending(cm) > r.offered+1 {
		return searchDelay
	}
	r.offered, r.searched = 0, time.Now()
	if err != nil {
		return errors.Classify(err).After
	}
	logFor(ctx, e).Info("Delivered an event ahead of one that the sink refuses")
	r.triesLeft, r.removeTaken = lastTries, remove
	return lastTryDelay
}

// deliveries knows when the sink last took an event of any service.
type deliveries struct {
	// wake asks for a pass over a record. It is called with no lock held.
	wake func(namespace, name string)

	mu       sync.Mutex
	last     time.Time
	awaiting map[types.NamespacedName]bool
}

// note is called for each delivery.
func (d *deliveries) note() {
	d.mu.Lock()
	awaiting := d.awaiting
	d.last, d.awaiting = time.Now(), nil
	d.mu.Unlock()
	for key := range awaiting {
		d.wake(key.Namespace, key.Name)
	}
}

func (d *deliveries) latest() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.last
}

// recentOrAwait reports whether the sink has just taken an event. If not, cm gets a pass when it next does.
func (d *deliveries) recentOrAwait(cm *corev1.ConfigMap) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.last) < recent {
		return true
	}
	if d.awaiting == nil {
		d.awaiting = map[types.NamespacedName]bool{}
	}
	d.awaiting[types.NamespacedName{Namespace: cm.Namespace, Name: cm.Name}] = true
	return false
}
