//go:build unix

package main

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
)

// journal lists who tried to write something other than a Lease, in the order of arrival.
type journal struct {
	mu      sync.Mutex
	writers []string
}

func (j *journal) add(writer string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.writers = append(j.writers, writer)
}

func (j *journal) all() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.writers)
}

// turns returns the writers, with each unbroken run of writes as one.
func (j *journal) turns() []string { return slices.Compact(j.all()) }

// proxy stands between one replica and the API server.
type proxy struct {
	config *rest.Config
	// cut breaks writes and leaves requests for the Lease hanging. Open watches go
	// on, which is the worst case: the replica still learns of work to do.
	cut atomic.Bool
	// hold, while it is set, keeps writes waiting until it is closed.
	hold atomic.Pointer[chan struct{}]
}

func (c *cluster) proxy(name string, writes *journal) *proxy {
	target, err := url.Parse(c.account.Host)
	check(c.t, err)
	trust, err := rest.TLSConfigFor(c.account)
	check(c.t, err)
	transport, quiet := &http.Transport{TLSClientConfig: trust}, log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: quiet}

	p := &proxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lease := strings.Contains(r.URL.Path, "/leases")
		if r.Method != http.MethodGet && !lease {
			writes.add(name)
			if hold := p.hold.Load(); hold != nil {
				select {
				case <-*hold:
				case <-r.Context().Done():
				}
			}
		}
		if p.cut.Load() {
			if lease {
				<-r.Context().Done()
			}
			panic(http.ErrAbortHandler)
		}
		forward.ServeHTTP(w, r)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, quiet
	server.StartTLS()
	c.t.Cleanup(func() {
		server.Close()
		transport.CloseIdleConnections()
	})
	p.config = &rest.Config{Host: server.URL, BearerToken: c.account.BearerToken}
	p.config.CAData = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return p
}
