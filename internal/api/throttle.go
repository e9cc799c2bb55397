package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// throttle slows a Client's requests while the API server struggles. A backoff cannot do that,
// since it is for one object, and each change of the object ends it.
type throttle struct {
	// server paces all requests while the server sheds load.
	server *pacer
	// Failed reads pace all requests for their resource, and failed writes only its writes:
	// a server whose etcd is full still serves reads.
	reads, writes failingResources
	log           logr.Logger
	logged        rate.Sometimes
}

// serverRelief settles the pace where about one request in six is refused. The gaps
// from maxGap to none then add up to two seconds.
const serverRelief = 0.875

func newThrottle(log logr.Logger) *throttle {
	return &throttle{
		server: newPacer(serverRelief, maxGap), log: log, logged: rate.Sometimes{Interval: time.Minute},
		reads:  failingResources{longestGap: maxGap},
		writes: failingResources{longestGap: 2 * maxGap}, // A read follows each, to learn its outcome.
	}
}

// isLease reports whether a path is about Leases, which must never wait. The server gives
// leader election a priority of its own, so their answers also say nothing about the rest.
func isLease(path string) bool { return strings.Contains(path, "/apis/coordination.k8s.io/") }

type admittedKey struct{}

// admit waits until a request may be sent. If its time runs out first, the error counts as
// a 429: the server is in trouble, and nothing was stored.
func (t *throttle) admit(ctx context.Context, path string, write bool) error {
	if isLease(path) || ctx.Value(admittedKey{}) != nil {
		return nil
	}
	err := t.reads.wait(ctx, path)
	if err == nil && write {
		err = t.writes.wait(ctx, path)
	}
	if err == nil {
		err = t.server.wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", apierrors.NewTooManyRequests("too many requests were waiting for a struggling API server", 0), err)
	}
	return nil
}

// admitRead is admit for a read that is yet to be made, with the context that it returns.
// A timeout that is set on that context then counts only the server's time.
func (t *throttle) admitRead(ctx context.Context, path string) (context.Context, error) {
	return context.WithValue(ctx, admittedKey{}, true), t.admit(ctx, path, false)
}

func (t *throttle) failed(path string, write bool) {
	if write {
		t.writes.failed(path)
	} else {
		t.reads.failed(path)
	}
}

func (t *throttle) served(path string, write bool) {
	t.server.accepted()
	if t.reads.served(path); write {
		t.writes.served(path)
	}
}

func (t *throttle) shed(round int) {
	if t.server.refused(round) == maxGap {
		t.logged.Do(func() {
			t.log.Info("The API server is refusing requests with 429; all controllers are slowed until it accepts them")
		})
	}
}

// throttled is the transport that applies a throttle, and tells it of each answer.
type throttled struct {
	*throttle
	next http.RoundTripper
}

func (t throttled) RoundTrip(req *http.Request) (*http.Response, error) {
	path, write := req.URL.Path, req.Method != http.MethodGet && req.Method != http.MethodHead
	if isLease(path) {
		return t.next.RoundTrip(req)
	}
	if err := t.admit(req.Context(), path, write); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	round := t.server.currentRound()
	resp, err := t.next.RoundTrip(req)
	switch {
	case err != nil:
		if IsServerDown(err) && !errors.Is(req.Context().Err(), context.Canceled) && !relayed.MatchString(path) {
			t.failed(path, write)
		}
	case resp.StatusCode != http.StatusTooManyRequests && resp.StatusCode < http.StatusInternalServerError:
		t.served(path, write)
	case relayed.MatchString(path):
	case resp.StatusCode != http.StatusTooManyRequests:
		if keepRetryAfter(resp); !write || !says(resp, aboutOneWrite) {
			t.failed(path, write)
		}
	default:
		if keepRetryAfter(resp); says(resp, notAboutLoad) {
			t.served(path, write)
		} else {
			t.shed(round)
		}
	}
	return resp, err
}

// WrappedRoundTripper lets client-go find the transport beneath.
func (t throttled) WrappedRoundTripper() http.RoundTripper { return t.next }
