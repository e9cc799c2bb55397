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

// Retries is the backoff between attempts to list or watch a resource.
type Retries struct{ outages, rejections int }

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
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err): // Routine: a relist follows.
		r.rejections++
		idle.Sleep(ctx, rejectionBackoff().Delay(r.rejections))
		return
	case api.IsServerDown(err):
		r.outages, r.rejections = r.outages+1, 0
		delay = outageBackoff().Delay(r.outages)
	default:
		r.outages, r.rejections = 0, r.rejections+1
		delay = rejectionBackoff().Delay(r.rejections)
	}
	health.Failed(err)
	idle.Await(ctx, api.RetryDelay(err, delay), health.retry)
}

// An outage is retried often, so that work resumes soon after it. A rejection, such as a missing
// permission, takes a person to fix, and each retry may cost the server a full list.
func outageBackoff() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 2 * time.Second}
}

func rejectionBackoff() queue.Backoff {
	return queue.Backoff{Base: 100 * time.Millisecond, Max: 15 * time.Second}
}
