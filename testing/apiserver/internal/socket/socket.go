// Package socket serves a handler on loopback, with TLS, to one user who has a client certificate.
package socket

import (
	"crypto/tls"
	"errors"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/credentials"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/httpapi"
)

// Socket is a running HTTPS server.
type Socket struct {
	handler   http.Handler
	server    *http.Server
	address   *net.TCPAddr
	authority *credentials.Authority
	admin     credentials.KeyPair
	// running counts the listener, the connections and the requests. Package http
	// waits for none of the last two when it closes.
	running  sync.WaitGroup
	serveErr error

	mu     sync.Mutex
	closed bool
}

// Listen serves handler on a free port.
func Listen(handler http.Handler) (*Socket, error) {
	s := &Socket{handler: handler}
	config, err := s.issueCertificates()
	if err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	s.address = listener.Addr().(*net.TCPAddr)
	s.server = &http.Server{Handler: http.HandlerFunc(s.serve), TLSConfig: config, ConnState: s.count, ErrorLog: log.New(panicsOnly{}, "", 0)}
	s.running.Go(func() {
		defer listener.Close() // ServeTLS does not if it fails early.
		if err := s.server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			s.serveErr = err
		}
	})
	return s, nil
}

func (s *Socket) issueCertificates() (_ *tls.Config, err error) {
	if s.authority, err = credentials.NewAuthority(); err != nil {
		return nil, err
	}
	if s.admin, err = s.authority.IssueClient("admin", "system:masters"); err != nil {
		return nil, err
	}
	serving, err := s.authority.IssueServer()
	if err != nil {
		return nil, err
	}
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	return &tls.Config{Certificates: []tls.Certificate{certificate}, ClientCAs: s.authority.Pool(), ClientAuth: tls.VerifyClientCertIfGiven}, err
}

// Port returns the port on 127.0.0.1.
func (s *Socket) Port() int { return s.address.Port }

// Config returns a new configuration for the user.
func (s *Socket) Config() *rest.Config {
	return s.authority.Config("https://"+s.address.String(), s.admin)
}

// count hears of a new connection on the listener's goroutine, so running is not zero then.
func (s *Socket) count(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.running.Add(1)
	case http.StateClosed:
		s.running.Done()
	}
}

// enter counts a request. With HTTP/2, a handler can start after its connection has closed.
func (s *Socket) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		s.running.Add(1)
	}
	return !s.closed
}

func (s *Socket) serve(w http.ResponseWriter, req *http.Request) {
	if !s.enter() {
		panic(http.ErrAbortHandler)
	}
	defer s.running.Done()
	public := []string{"/healthz", "/livez", "/readyz", "/version"}
	if len(req.TLS.VerifiedChains) == 0 && !slices.Contains(public, req.URL.Path) {
		resp := httpapi.Refusal(apierrors.NewUnauthorized("the in-memory API server takes no token, only the client certificate in its Config and its Kubeconfig"))
		defer resp.Body.Close()
		httpapi.Send(w, resp)
		return
	}
	if fillsInformer(req.URL.Query()) {
		select {
		case <-time.After(fillDelay):
		case <-req.Context().Done():
		}
	}
	s.handler.ServeHTTP(w, req)
}

// fillDelay keeps an informer from syncing before the goroutine that started it has run again.
// A server in the same process can be that fast, a real one is not, and existing suites rely on
// it. It seldom costs anything, since WaitForCacheSync polls every 100 ms.
const fillDelay = 25 * time.Millisecond

func fillsInformer(query url.Values) bool {
	return query.Get("sendInitialEvents") == "true" || query.Get("resourceVersion") == "0" && !query.Has("watch")
}

// Close ends the listener, the connections and the contexts of requests, and waits for all of them.
func (s *Socket) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	err := s.server.Close()
	s.running.Wait()
	return errors.Join(err, s.serveErr)
}

// panicsOnly is the server's log. The rest of it is about clients that left, or were cut off by Close.
type panicsOnly struct{}

func (panicsOnly) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "panic serving") {
		return os.Stderr.Write(line)
	}
	return len(line), nil
}
