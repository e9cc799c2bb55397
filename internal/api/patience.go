package api

import (
	"context"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/internal/idle"
)

const (
	// responseTimeout applies to discovery and a watch's headers. They are cheap for the server,
	// but Priority and Fairness can queue any request for 15 s before it serves it.
	responseTimeout = 20 * time.Second
	// slowResponse is short so that a server that never responds is reported within seconds.
	slowResponse = 8 * time.Second
)

func noAnswer(within time.Duration) error {
	return &url.Error{Err: fmt.Errorf("no answer in %v", within)}
}

// logIfSlow logs a request that is still waiting after slowResponse. Call answered when it has ended.
func (r *Resource) logIfSlow(verb, target string) (answered func() bool) {
	return time.AfterFunc(slowResponse, func() {
		r.client.slowLog.Do(func() {
			r.client.log.Info("The API server is slow to answer; still waiting", "cause", r.explain(verb, target, noAnswer(slowResponse)).Error())
		})
	}).Stop
}

// Jittered lengthens a server's Retry-After by up to a tenth, so that the requests that it
// has refused together do not return together.
func Jittered(retryAfter time.Duration) time.Duration { return wait.Jitter(retryAfter, 0.1) }

// RetryDelay returns the longer of backoff and the Retry-After of err, which may be nil.
func RetryDelay(err error, backoff time.Duration) time.Duration {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return max(backoff, Jittered(time.Duration(seconds)*time.Second))
}

// awaitRetry waits after a number of failures in a row of a request that this package
// repeats itself. It reports false if no retry should follow.
func awaitRetry(ctx context.Context, failures int, err error) bool {
	const maxRetries, first, longest = 10, 100 * time.Millisecond, 2 * time.Second
	if failures > maxRetries {
		return false
	}
	idle.Sleep(ctx, RetryDelay(err, Jittered(min(first<<(failures-1), longest))))
	return ctx.Err() == nil
}
