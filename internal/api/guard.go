package api

import (
	"context"
	"net/http"
	"time"
)

// Guard watches over every request of a Client.
type Guard struct {
	// Before may delay a request, or refuse it. It runs after any rate limiter,
	// as late as a check can be made.
	Before func(ctx context.Context, write bool) error
	// After is told of each request that was sent. code is 0 if no response came.
	After func(req *http.Request, code int, took time.Duration)
}

// Refused is a request that the Guard did not let out.
type Refused struct{ Cause error }

func (r *Refused) Error() string { return r.Cause.Error() }
func (r *Refused) Unwrap() error { return r.Cause }

type guarded struct {
	Guard
	next http.RoundTripper
}

func (g guarded) RoundTrip(req *http.Request) (*http.Response, error) {
	// An upgrade is exec, attach or a port-forward, whatever its method.
	write := req.Method != http.MethodGet && req.Method != http.MethodHead || req.Header.Get("Upgrade") != ""
	if err := g.Before(req.Context(), write); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &Refused{err}
	}
	start := time.Now()
	resp, err := g.next.RoundTrip(req)
	code := 0
	if err == nil {
		code = resp.StatusCode
	}
	g.After(req, code, time.Since(start))
	return resp, err
}

// WrappedRoundTripper lets client-go find the transport beneath.
func (g guarded) WrappedRoundTripper() http.RoundTripper { return g.next }
