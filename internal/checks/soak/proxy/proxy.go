// Package proxy is an unreliable network between one replica and the API server.
package proxy

import (
	"bytes"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// Counts is what proxies have done. It leaves out Leases, whose constant
// renewals would hide that nothing else was hit.
type Counts struct {
	// Lost counts writes that succeeded, and whose answer was dropped.
	Lost atomic.Int64
	// Cut counts open watches that were broken.
	Cut atomic.Int64
	// Expired counts watches that the server refused as too old.
	Expired atomic.Int64
}

// Faults is how a Proxy behaves. The zero value forwards everything.
type Faults struct {
	// Loss is the share of successful writes whose answer is dropped.
	Loss float64
	// NoWatches keeps new watches waiting, except those of Leases.
	NoWatches bool
	// Isolated breaks every new request.
	Isolated bool
}

// Proxy listens on loopback, and forwards with the credentials that it was given.
type Proxy struct {
	server  *httptest.Server
	forward *httputil.ReverseProxy
	counts  *Counts

	mu      sync.Mutex
	random  *rand.Rand
	faults  Faults
	changed chan struct{}
	watches map[*http.Request]context.CancelCauseFunc
}

// New starts a Proxy to the server of upstream.
func New(upstream *rest.Config, seed uint64, counts *Counts) (*Proxy, error) {
	target, err := url.Parse(upstream.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(upstream)
	if err != nil {
		return nil, err
	}
	p := &Proxy{counts: counts, random: rand.New(rand.NewPCG(seed, 0)), changed: make(chan struct{}), watches: map[*http.Request]context.CancelCauseFunc{}}
	quiet := log.New(io.Discard, "", 0)
	p.forward = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ModifyResponse: p.inspect,
		// A 502 would be an answer, and a network that fails gives none.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, quiet
	p.server.StartTLS()
	return p, nil
}

// Config leads a client to the Proxy.
func (p *Proxy) Config() *rest.Config {
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: p.server.Certificate().Raw})
	return &rest.Config{Host: p.server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
}

// Close breaks all connections, and stops listening.
func (p *Proxy) Close() {
	p.server.CloseClientConnections()
	p.server.Close()
}

// Set replaces the faults.
func (p *Proxy) Set(f Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	close(p.changed)
	p.faults, p.changed = f, make(chan struct{})
}

var errEnded = errors.New("the watch is over")

// ResetWatches breaks the open watches, except those of Leases. A client then lists again.
func (p *Proxy) ResetWatches() { p.cut(nil) }

// EndWatches closes them as if they were over, so that a client resumes where it was.
func (p *Proxy) EndWatches() { p.cut(errEnded) }

func (p *Proxy) cut(cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, cancel := range p.watches {
		cancel(cause)
	}
	p.counts.Cut.Add(int64(len(p.watches)))
	clear(p.watches)
}

func isLease(r *http.Request) bool { return strings.Contains(r.URL.Path, "/leases") }
func isWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" && !isLease(r) }

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	if !p.admit(r, cancel) {
		panic(http.ErrAbortHandler)
	}
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, r)
	}()
	p.forward.ServeHTTP(w, r.WithContext(ctx))
}

// admit waits until r may pass, and reports false if it may not.
func (p *Proxy) admit(r *http.Request, cut context.CancelCauseFunc) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for isWatch(r) && p.faults.NoWatches && r.Context().Err() == nil {
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-r.Context().Done():
		}
		p.mu.Lock()
	}
	if isWatch(r) && !p.faults.Isolated {
		p.watches[r] = cut
	}
	return !p.faults.Isolated
}

func (p *Proxy) inspect(resp *http.Response) error {
	if isWatch(resp.Request) {
		resp.Body = &watchBody{resp.Body, resp.Request, p.counts}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if resp.Request.Method == http.MethodGet || resp.StatusCode/100 != 2 || p.random.Float64() >= p.faults.Loss {
		return nil
	}
	if !isLease(resp.Request) {
		p.counts.Lost.Add(1)
	}
	return errors.New("the answer is lost")
}

// watchBody looks for the reason of a 410, which reads the same in JSON and in protobuf.
type watchBody struct {
	io.ReadCloser
	request *http.Request
	counts  *Counts
}

func (b *watchBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if bytes.Contains(p[:n], []byte("Expired")) {
		b.counts.Expired.Add(1)
	}
	if err != nil && errors.Is(context.Cause(b.request.Context()), errEnded) {
		return n, io.EOF
	}
	return n, err
}
