package rig

import (
	"context"
	"io"
	"net/http"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func (r *Rig) newServer() *apiserver.Server {
	server := apiserver.New(apiserver.Options{Admit: func(_ context.Context, c apiserver.Change) error {
		if r.Admit == nil {
			return nil
		}
		return r.Admit(c)
	}})
	r.t.Cleanup(server.Close)
	r.OK(server.Register(apiserver.Resource{Kind: widget.GroupVersion.WithKind("Widget"), Object: &widget.Widget{}}))
	r.OK(server.Register(apiserver.Resource{Kind: widget.GroupVersion.WithKind("Gizmo"), ClusterScoped: true, NoStatus: true}))
	return server
}

// Config reaches the server directly, past the Fence, Count and Lag.
func (r *Rig) Config() *rest.Config {
	config := r.server.Load().Config()
	config.Transport = transport(func(req *http.Request) (*http.Response, error) { return r.server.Load().RoundTrip(req) })
	return config
}

// Restore takes the server back to how it began, as a restore of etcd would, and
// returns when the caches have had the time to notice.
func (r *Rig) Restore() {
	r.server.Swap(r.newServer()).Close()
	Advance(time.Minute)
}

// Advance lets virtual time pass, and returns when all that fell due is done.
func Advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Requests counts requests other than watches.
type Requests struct{ Reads, Writes int64 }

// Count returns what the Cluster sends during f.
func (r *Rig) Count(f func()) Requests {
	reads, writes := r.reads.Load(), r.writes.Load()
	f()
	synctest.Wait()
	return Requests{r.reads.Load() - reads, r.writes.Load() - writes}
}

// Lag keeps watch events from the Cluster until resume is called.
func (r *Rig) Lag() (resume func()) {
	synctest.Wait()
	lag := make(chan struct{})
	r.lag.Store(&lag)
	return func() {
		close(lag)
		synctest.Wait()
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (r *Rig) observed(next http.RoundTripper) http.RoundTripper {
	return transport(func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		switch {
		case err != nil:
		case req.URL.Query().Has("watch"):
			resp.Body = laggingBody{resp.Body, r, req.Context().Done()}
		case req.Method == http.MethodGet:
			r.reads.Add(1)
		default:
			if r.writes.Add(1); r.LoseResponses {
				resp.Body.Close()
				return nil, io.ErrUnexpectedEOF
			}
		}
		return resp, err
	})
}

type laggingBody struct {
	io.ReadCloser
	rig       *Rig
	cancelled <-chan struct{}
}

func (b laggingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if lag := b.rig.lag.Load(); lag != nil {
		select {
		case <-*lag:
		case <-b.cancelled:
			return 0, context.Canceled
		}
	}
	return n, err
}
