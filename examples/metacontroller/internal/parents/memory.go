package parents

import (
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/related"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// memory is what one pass over a parent leaves for the next. Losing it costs only requests.
type memory struct {
	etags   webhook.Cache
	related related.Memory
	// due is when a hook asked to be called again, or zero.
	due time.Time
	// status sums up the last status that was sent, and what the server made of it.
	status [sha256.Size]byte
	events *rate.Limiter
	// Each is set once the Event of that name has been sent.
	finalizing, nothingRolls bool
}

type memories struct{ byUID sync.Map }

func (m *memories) of(uid types.UID) *memory {
	found, _ := m.byUID.LoadOrStore(uid, &memory{})
	return found.(*memory)
}

func (m *memories) drop(uid types.UID) { m.byUID.Delete(uid) }

// resync asks for the earliest pass that is owed. The loop's timer lasts only
// until the next pass, and the protocol's outlives it.
func (m *memory) resync(ctx context.Context, began time.Time, after time.Duration) {
	if !m.due.After(began) {
		m.due = time.Time{}
	}
	if due := time.Now().Add(after); after > 0 && (m.due.IsZero() || due.Before(m.due)) {
		m.due = due
	}
	if !m.due.IsZero() {
		reconcile.Again(ctx, max(time.Until(m.due), time.Millisecond)) // With no delay it would count as spinning.
	}
}

func (m *memory) warn(ctx context.Context, options Options, reason, message string) {
	if m.events == nil {
		m.events = rate.NewLimiter(rate.Limit(options.EventsQPS), options.EventsBurst)
	}
	if m.events.Allow() {
		reconcile.Warning(ctx, reason, "%s", message)
	}
}

// health knows for which parents a hook is failing or a rival is in the way. It shows one
// until that one recovers, so that an outage costs the controller object few writes.
type health struct {
	changed func()

	mu      sync.Mutex
	failing map[types.UID]error
	shown   types.UID
}

// note takes the failure for a parent, or nil.
func (h *health) note(parent *unstructured.Unstructured, err error) {
	h.mu.Lock()
	uid, before := parent.GetUID(), h.shown
	switch {
	case err == nil:
		delete(h.failing, uid)
	case h.failing == nil:
		h.failing = map[types.UID]error{}
		fallthrough
	default:
		h.failing[uid] = fmt.Errorf("for %s %s, %w", parent.GetKind(), klog.KObj(parent), err)
	}
	if h.failing[h.shown] == nil {
		h.shown = ""
		for h.shown = range h.failing {
			break
		}
	}
	changed := h.shown != before
	h.mu.Unlock()
	if changed {
		h.changed()
	}
}

// Failure returns a failure of a hook, or an [ErrShared], that has not been mended, or nil.
func (c *Controller) Failure() error {
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	return c.health.failing[c.health.shown]
}

// Forget drops what is known of the parents. Call it when the passes end with a
// lease, since nothing tells of the parents that go meanwhile.
func (c *Controller) Forget() {
	c.memories.byUID.Clear()
	c.health.mu.Lock()
	defer c.health.mu.Unlock()
	c.health.failing, c.health.shown = nil, ""
}
