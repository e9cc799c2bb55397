// Package cluster is the connection to one API server: its client, its caches, and
// the fence that decides who may write to it.
package cluster

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Options configures a Cluster.
type Options struct {
	Log logr.Logger
	// Namespaces is the default scope of the caches.
	Namespaces []string
	Fence      *Fence
	// Recovered is called when a watch works again after a failure.
	Recovered func(brokeAt time.Time)
	// AfterRequest is called for each request that was sent. code is 0 if no response came.
	AfterRequest func(req *http.Request, code int, took time.Duration)
}

// Cluster is one API server.
type Cluster struct {
	// Client's writes pass the Fence.
	Client  *api.Client
	Sources *source.Set
	Fence   *Fence

	bypassed atomic.Bool
}

// New returns a Cluster. It does not contact the server.
func New(config *rest.Config, opts Options) (*Cluster, error) {
	if err := source.CheckNamespaces(opts.Namespaces); err != nil {
		return nil, err
	}
	client, err := api.NewClient(config, opts.Log, api.Guard{
		Before: func(ctx context.Context, write bool) error {
			if err := pass.AwaitBudget(ctx); err != nil || !write {
				return err
			}
			return opts.Fence.MayWrite(ctx)
		},
		Term: opts.Fence.termContext, After: opts.AfterRequest,
	})
	if err != nil {
		return nil, err
	}
	sources := &source.Set{Client: client, Log: opts.Log, Namespaces: opts.Namespaces, Recovered: opts.Recovered}
	return &Cluster{Client: client, Sources: sources, Fence: opts.Fence}, nil
}

// RESTConfig returns a configuration for the user's own clients, whose writes pass the Fence too.
func (c *Cluster) RESTConfig() *rest.Config {
	config := c.Client.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return userTransport{c, next} })
	return config
}

// Bypassed reports whether such a client has sent a write, which the caches may not show yet.
func (c *Cluster) Bypassed() bool { return c.bypassed.Load() }

type userTransport struct {
	cluster *Cluster
	next    http.RoundTripper
}

func (t userTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		t.cluster.bypassed.Store(true)
	}
	return t.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go find the transport beneath.
func (t userTransport) WrappedRoundTripper() http.RoundTripper { return t.next }
