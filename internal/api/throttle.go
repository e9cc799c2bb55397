package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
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
	log    logr.Logger
	logged rate.Sometimes

	mu sync.Mutex
	// failing paces each resource whose reads have failed with no success since. That is by
	// resource, since an aggregated API or a conversion webhook can be down alone. Failed writes
	// do not count, since an admission webhook can fail for only some of a resource's objects.
	failing map[string]*pacer
}

// serverRelief settles the pace where about one request in six is refused. The gaps
// from maxGap to none then add up to two seconds.
const serverRelief = 0.875

func newThrottle(log logr.Logger) *throttle {
	return &throttle{server: newPacer(serverRelief), log: log, logged: rate.Sometimes{Interval: time.Minute}, failing: map[string]*pacer{}}
}

// isLease reports whether a path is about Leases, which must never wait. The server gives
// leader election a priority of its own, so their answers also say nothing about the rest.
func isLease(path string) bool { return strings.Contains(path, "/apis/coordination.k8s.io/") }

// resourcePath captures the group and version of a path, and its resource. A proxy may add a prefix.
var resourcePath = regexp.MustCompile(`/(api/[^/]+|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?(/[^/]+)`)

func resourceOf(path string) string {
	if m := resourcePath.FindStringSubmatch(path); m != nil {
		return m[1] + m[2]
	}
	return path
}

// pacerOf returns nil unless the resource at path is failing.
func (t *throttle) pacerOf(path string) *pacer {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.failing) == 0 {
		return nil
	}
	return t.failing[resourceOf(path)]
}

type admittedKey struct{}

// admit waits until a request may be sent. If ctx ends first, the error counts as a 429: the
// server is in trouble, and nothing was stored.
func (t *throttle) admit(ctx context.Context, path string) (err error) {
	if isLease(path) || ctx.Value(admittedKey{}) != nil {
		return nil
	}
	if p := t.pacerOf(path); p != nil {
		err = p.wait(ctx)
	}
	if err == nil {
		err = t.server.wait(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", apierrors.NewTooManyRequests("too many requests were waiting for a struggling API server", 0), err)
	}
	return nil
}

// admitAhead is admit for a request that is yet to be made, with the context that it returns.
func (t *throttle) admitAhead(ctx context.Context, path string) (context.Context, error) {
	return context.WithValue(ctx, admittedKey{}, true), t.admit(ctx, path)
}

func (t *throttle) readFailed(path string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	resource := resourceOf(path)
	if t.failing[resource] == nil {
		t.failing[resource] = newPacer(0)
	}
	p := t.failing[resource]
	p.refused(p.currentRound())
}

func (t *throttle) served(path string) {
	t.server.accepted()
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.failing) == 0 {
		return
	}
	if resource := resourceOf(path); t.failing[resource] != nil {
		t.failing[resource].accepted()
		delete(t.failing, resource)
	}
}

func (t *throttle) shed(round int) {
	if t.server.refused(round) == maxGap {
		t.logged.Do(func() {
			t.log.Info("The API server is refusing requests with 429; all controllers are slowed until it accepts them")
		})
	}
}

// notAboutLoad matches the 429s that are about one object or kind: a refused eviction, a
// webhook's verdict, and a watch cache that is being filled.
var notAboutLoad = regexp.MustCompile(`DisruptionBudget|disruption budget|admission webhook|storage is \(re\)initializing`)

// shedsLoad reports whether a 429 asks all requests to slow down.
func shedsLoad(resp *http.Response) bool {
	head, _ := peek(resp)
	return !notAboutLoad.Match(head)
}

// IsServerTrouble is IsServerDown, less the 429s that are about one object or kind.
func IsServerTrouble(err error) bool {
	return IsServerDown(err) && (!apierrors.IsTooManyRequests(err) || !notAboutLoad.MatchString(err.Error()))
}

// throttled is the transport that applies a throttle, and tells it of each answer.
type throttled struct {
	*throttle
	next http.RoundTripper
}

func (t throttled) RoundTrip(req *http.Request) (*http.Response, error) {
	path := req.URL.Path
	if isLease(path) {
		return t.next.RoundTrip(req)
	}
	if err := t.admit(req.Context(), path); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	round := t.server.currentRound()
	resp, err := t.next.RoundTrip(req)
	if err == nil && (resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode >= http.StatusInternalServerError) {
		keepRetryAfter(resp)
	}
	switch {
	case err != nil && (!IsServerDown(err) || errors.Is(req.Context().Err(), context.Canceled)):
	case err != nil || resp.StatusCode >= http.StatusInternalServerError:
		if req.Method == http.MethodGet {
			t.readFailed(path)
		}
	case resp.StatusCode == http.StatusTooManyRequests && shedsLoad(resp):
		t.shed(round)
	default:
		t.served(path)
	}
	return resp, err
}

// WrappedRoundTripper lets client-go find the transport beneath.
func (t throttled) WrappedRoundTripper() http.RoundTripper { return t.next }
