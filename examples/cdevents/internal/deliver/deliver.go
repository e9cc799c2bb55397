// Package deliver empties the outboxes into the sink, each in its order.
//
// It is a controller of its own, so that a sink which hangs cannot keep events
// from being made.
package deliver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/sink"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// turn is how long a pass goes on starting deliveries. With the last one's
// timeout it fits the grace period, so that a stop cuts none short.
const turn = 5 * time.Second

// Config says where events come from, and where they go.
type Config struct {
	Store      record.Store
	Records    *controller.Kind[*corev1.ConfigMap]
	MaxPending int
	Release    event.Release
	Send       sink.Send
	// DropRefusedAfter is how long the sink may go on refusing an event, if it takes others. 0 is for ever.
	DropRefusedAfter time.Duration
}

type deliverer struct {
	Config
	metrics    *metrics
	deliveries deliveries

	mu    sync.Mutex
	heads map[types.UID]*head
}

// head is what is known of an outbox's first event. Losing it costs only repeats.
type head struct {
	id string
	// done keeps an outage of the API server from flooding the sink with one event.
	done    bool
	refusal refusal
	// failure is the last attempt's. notBefore is its Retry-After or a refusal's
	// delay, which the pass for a new event must keep too.
	failure   error
	notBefore time.Time
}

// Setup adds the controller and its metrics to m.
func Setup(m *controller.Manager, config Config) (err error) {
	d := &deliverer{Config: config, heads: map[types.UID]*head{}}
	if d.metrics, err = register(m, config); err != nil {
		return err
	}
	var loop *controller.Controller[*corev1.ConfigMap]
	d.deliveries.wake = func(namespace, name string) { loop.Enqueue(namespace, name) }
	loop, err = controller.New(m, controller.Config[*corev1.ConfigMap]{
		Name:       "delivery",
		For:        d.Records,
		Claims:     d.waiting,
		Reconciler: d,
		OnGone:     func(_ context.Context, cm *corev1.ConfigMap) { d.forget(cm) },
		Backoff:    queue.Backoff{Base: 500 * time.Millisecond, Max: time.Minute},
		Unsharded:  true, // As are the controllers that fill the outboxes.
	})
	return err
}

func (c Config) waiting(cm *corev1.ConfigMap) bool {
	return c.Store.Holds(cm) && record.Pending(cm) > 0
}

func (d *deliverer) Reconcile(ctx context.Context, cm *corev1.ConfigMap) error {
	for start := time.Now(); record.Pending(cm) > 0 && time.Since(start) < turn; {
		e, remove, err := record.At(cm, 0)
		if err != nil {
			return err
		}
		h := d.head(cm, e)
		failure := d.deliver(ctx, cm, e, h)
		if failure != nil {
			failure = fmt.Errorf("cannot deliver %s about %s (%d waiting): %w", e.Type, e.Subject, record.Pending(cm), failure)
		}
		cm, err = d.save(ctx, cm, h, remove)
		if apierrors.IsNotFound(err) {
			return nil
		} else if err := errors.Join(failure, err); err != nil {
			return err
		}
		d.forget(cm)
	}
	return nil // If events are left, the pass's own write brings the next.
}

// save stores what has become of the first event, if that is news. remove removes that event.
func (d *deliverer) save(ctx context.Context, cm *corev1.ConfigMap, h *head, remove func(*corev1.ConfigMap)) (*corev1.ConfigMap, error) {
	stored, err := d.Records.Update(ctx, cm, func(latest *corev1.ConfigMap) error {
		if h.refusal.removeTaken != nil {
			h.refusal.removeTaken(latest)
		}
		if !h.done {
			return record.WriteRefusal(latest, h.refusal.Refusal)
		}
		remove(latest)
		return record.WriteRefusal(latest, record.Refusal{})
	})
	if err == nil {
		h.refusal.removeTaken = nil
	}
	return stored, err
}

// deliver returns nil once e, the first event of cm, may leave its outbox.
func (d *deliverer) deliver(ctx context.Context, cm *corev1.ConfigMap, e event.Event, h *head) error {
	if h.done {
		return nil
	}
	if wait := time.Until(h.notBefore); wait > 0 {
		return errors.RequeueAfter(errors.New(h.failure.Error()), wait) // Without its own, longer wait.
	}
	err := d.send(ctx, e)
	drop, retryIn := false, errors.Classify(err).After
	if errors.Is(err, sink.ErrRefused) && d.DropRefusedAfter > 0 {
		drop, retryIn = d.refused(ctx, cm, h)
	} else {
		h.refusal.interrupt()
	}
	switch log := logFor(ctx, e); {
	case err == nil && h.failure != nil:
		log.Info("Delivered an event after failures")
	case err == nil:
		log.V(1).Info("Delivered an event")
	case drop:
		message, _ := d.Release.Encode(e) // It has been sent.
		d.metrics.count(e.Type, dropped)
		log.Error(err, "Dropped an event that the sink refuses while it takes others", "event", string(message.Body))
	default:
		d.metrics.count(e.Type, failed)
		h.failure, h.notBefore = err, time.Now().Add(retryIn)
		return errors.RequeueAfter(err, retryIn)
	}
	h.done = true
	return nil
}

// send makes one attempt, and counts a success.
func (d *deliverer) send(ctx context.Context, e event.Event) error {
	message, err := d.Release.Encode(e)
	if err != nil {
		return err
	}
	if err := d.Send(ctx, message); err != nil {
		return err
	}
	d.metrics.count(e.Type, delivered)
	d.deliveries.note()
	return nil
}

func logFor(ctx context.Context, e event.Event) logr.Logger {
	return logr.FromContextOrDiscard(ctx).WithValues("type", e.Type, "subject", e.Subject, "id", e.ID)
}

// head returns a value that only this pass uses, since a record has one pass at a time.
func (d *deliverer) head(cm *corev1.ConfigMap, e event.Event) *head {
	d.mu.Lock()
	defer d.mu.Unlock()
	if h := d.heads[cm.UID]; h == nil || h.id != e.ID {
		d.heads[cm.UID] = &head{id: e.ID, refusal: refusal{Refusal: record.ReadRefusal(cm, e.ID)}}
	}
	return d.heads[cm.UID]
}

func (d *deliverer) forget(cm *corev1.ConfigMap) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.heads, cm.UID)
}
