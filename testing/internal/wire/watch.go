package wire

import (
	"context"
	"io"
	"net/http"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// gate controls the watches of one resource.
type gate struct {
	mu      sync.Mutex
	holds   int
	opened  chan struct{} // nil unless held
	streams map[*stream]bool
	// expired is how many further watches get 410 Gone when they try to resume.
	expired int
}

func (w *Wire) gate(resource string) *gate {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.gates[resource] == nil {
		if w.gates == nil {
			w.gates = map[string]*gate{}
		}
		w.gates[resource] = &gate{streams: map[*stream]bool{}}
	}
	return w.gates[resource]
}

// Hold delays the events of a resource until release is called.
func (w *Wire) Hold(resource string) (release func()) {
	g := w.gate(resource)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.holds++; g.holds == 1 {
		g.opened = make(chan struct{})
	}
	return sync.OnceFunc(func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.holds--; g.holds == 0 {
			close(g.opened)
			g.opened = nil
		}
	})
}

// Expire ends the open watches of a resource and drops their held events. They cannot
// resume, so their clients relist.
func (w *Wire) Expire(resource string) {
	g := w.gate(resource)
	g.mu.Lock()
	defer g.mu.Unlock()
	for s := range g.streams {
		g.expired++
		delete(g.streams, s)
		s.cancel()
	}
}

// Watches returns how many watches of a resource are open, and whether they are held.
func (w *Wire) Watches(resource string) (open int, held bool) {
	g := w.gate(resource)
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.streams), g.holds > 0
}

// Watched returns the resources that have an open watch.
func (w *Wire) Watched() (resources []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for resource, g := range w.gates {
		g.mu.Lock()
		if len(g.streams) > 0 {
			resources = append(resources, resource)
		}
		g.mu.Unlock()
	}
	return resources
}

func (g *gate) watch(req *http.Request, next http.RoundTripper) (*http.Response, error) {
	g.mu.Lock()
	expired := g.expired > 0
	g.expired = max(g.expired-1, 0)
	g.mu.Unlock()
	if expired && req.URL.Query().Get("sendInitialEvents") == "" {
		return Refuse(req, apierrors.NewResourceExpired("the test expired this watch"))
	}
	ctx, cancel := context.WithCancel(req.Context())
	resp, err := next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		cancel()
		return nil, err
	}
	s := &stream{body: resp.Body, gate: g, ctx: ctx, cancel: cancel}
	resp.Body = s
	if resp.StatusCode == http.StatusOK {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.streams[s] = true
	}
	return resp, nil
}

type stream struct {
	body   io.ReadCloser
	gate   *gate
	ctx    context.Context
	cancel context.CancelFunc
}

// Read waits after reading, since the hold may have begun while it was blocked.
func (s *stream) Read(p []byte) (int, error) {
	n, err := s.body.Read(p)
	s.gate.mu.Lock()
	opened := s.gate.opened
	s.gate.mu.Unlock()
	if opened != nil {
		select {
		case <-opened:
		case <-s.ctx.Done():
		}
	}
	if s.ctx.Err() != nil {
		return 0, io.EOF
	}
	return n, err
}

func (s *stream) Close() error {
	s.cancel()
	s.gate.mu.Lock()
	delete(s.gate.streams, s)
	s.gate.mu.Unlock()
	return s.body.Close()
}
