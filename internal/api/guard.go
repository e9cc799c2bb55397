package api

import (
	"context"
	"io"
	"net/http"
	"time"
)

// Guard has hooks that run around every request of a Client.
type Guard struct {
	// Before may delay a request, or refuse it. It runs after any rate limiter,
	// as late as a check can be made.
	Before func(ctx context.Context, write bool) error
	// Term, if set, returns the context of a write's leadership term, or nil. The write is
	// cancelled when it ends.
	Term func(context.Context) context.Context
	// After is called for each request that was sent. code is 0 if no response came.
	After func(req *http.Request, code int, took time.Duration)
}

// Refused is the error of a request that was stopped before it was sent, usually by the Guard.
type Refused struct{ Cause error }

func (r *Refused) Error() string { return r.Cause.Error() }
func (r *Refused) Unwrap() error { return r.Cause }

type guarded struct {
	Guard
	next http.RoundTripper
}

func (g guarded) RoundTrip(req *http.Request) (*http.Response, error) {
	// An upgrade is exec, attach or a port-forward, whatever its method. A
	// WebSocket gets its Upgrade header further down.
	upgrade := req.Header.Get("Upgrade") != "" || req.Header.Get("Sec-WebSocket-Protocol") != ""
	write := upgrade || req.Method != http.MethodGet && req.Method != http.MethodHead
	if err := g.Before(req.Context(), write); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &Refused{err}
	}
	start := time.Now()
	send := g.next.RoundTrip
	if write && !upgrade && g.Term != nil {
		send = g.sendWithinTerm
	}
	resp, err := send(req)
	code := 0
	if err == nil {
		code = resp.StatusCode
	}
	g.After(req, code, time.Since(start))
	return resp, err
}

// sendWithinTerm cancels a write when its leadership term ends, so that one that is
// waiting for a connection is not sent after another replica may have become the leader.
func (g guarded) sendWithinTerm(req *http.Request) (*http.Response, error) {
	term := g.Term(req.Context())
	if term == nil {
		return g.next.RoundTrip(req)
	}
	ctx, cancel := context.WithCancel(req.Context())
	defer context.AfterFunc(term, cancel)()
	resp, err := g.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	resp.Body = cancelOnClose{resp.Body, cancel}
	return resp, nil
}

type cancelOnClose struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (c cancelOnClose) Close() error {
	defer c.cancel()
	return c.ReadCloser.Close()
}

// WrappedRoundTripper lets client-go find the transport beneath.
func (g guarded) WrappedRoundTripper() http.RoundTripper { return g.next }
