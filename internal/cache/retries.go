package cache

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Retries spaces the attempts to reach a resource.
type Retries struct{ outages, refusals int }

// Wait reports err to health, and waits until the next attempt is due.
func (r *Retries) Wait(ctx context.Context, health *Health, err error) {
	if ctx.Err() != nil {
		return
	}
	if cause, ok := errors.AsType[*api.Error](err); ok {
		err = cause // Without the reflector's prefix.
	}
	var delay time.Duration
	switch {
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err): // Routine: the list comes next.
		r.refusals++
		idle.Sleep(ctx, refused().Delay(r.refusals))
		return
	case api.IsServerDown(err):
		r.outages, r.refusals = r.outages+1, 0
		delay = unavailable().Delay(r.outages)
	default:
		r.outages, r.refusals = 0, r.refusals+1
		delay = refused().Delay(r.refusals)
	}
	health.Failed(err)
	if seconds, ok := apierrors.SuggestsClientDelay(err); ok {
		delay = max(delay, time.Duration(seconds)*time.Second)
	}
	idle.Sleep(ctx, delay)
}

// An outage is polled often, so that work resumes soon after it. A refusal
// waits for a person, and each retry may cost the server a whole list.
func unavailable() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 2 * time.Second}
}

func refused() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 15 * time.Second}
}
