package app

import (
	"context"
	"crypto/tls"
	"errors"
	stdlog "log"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// closeTime is how long a stop waits for responses that are under way.
const closeTime = 500 * time.Millisecond

// Endpoint is an address at which to serve, and its protection.
//
// A secure Endpoint speaks TLS, and asks the API server about each request:
// whose bearer token it has, and whether that user may get its path. The program
// needs the right to create tokenreviews and subjectaccessreviews. An answer is
// kept for a minute, and a refusal for ten seconds.
type Endpoint struct {
	// Address is as for net.Listen, such as ":8443".
	Address string
	// Secure defaults to true, unless Address is loopback and there is no CertDir.
	Secure *bool
	// CertDir holds tls.crt and tls.key, as a mounted Secret does. Each new
	// connection gets their current contents. Without it the certificate is
	// self-signed, and clients cannot verify it.
	CertDir string

	_ [0]func() // not comparable, so that a field of any type can be added
}

// Start listens, and serves handler until stop is called. url is where, with
// the port that was chosen if Address has port 0. It works on a standby too,
// and before m runs.
func (e Endpoint) Start(m *controller.Manager, handler http.Handler) (url string, stop func(), err error) {
	if e.Address == "" {
		return "", nil, errors.New("an Endpoint needs an Address")
	}
	// Resolved once, so that the address that is judged is the one that is bound.
	address, err := net.ResolveTCPAddr("tcp", e.Address)
	if err != nil {
		return "", nil, err
	}
	log := inner(m).Options().Log
	ctx, cancel := context.WithCancel(context.Background())
	closeReviewer := func() {}
	release := func() { cancel(); closeReviewer() }
	defer func() {
		if err != nil {
			release()
		}
	}()
	server := &http.Server{
		Handler: handler, ErrorLog: serverLog(log),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	var config *tls.Config
	if e.secureAt(address.IP) {
		if config, err = tlsConfig(e.CertDir, log); err != nil {
			return "", nil, err
		}
		reviewer, err := newReviewer(inner(m).Config(), log)
		if err != nil {
			return "", nil, err
		}
		server.Handler, closeReviewer = reviewer.protect(handler), reviewer.close
	} else if e.CertDir != "" {
		return "", nil, errors.New("an Endpoint that is not Secure has no use for a CertDir")
	}

	var listener net.Listener
	if listener, err = net.ListenTCP("tcp", address); err != nil {
		return "", nil, err
	}
	url = "http://" + listener.Addr().String()
	if config != nil {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error(err, "Stopped serving", "url", url)
		}
	})
	return url, sync.OnceFunc(func() {
		cancel() // Ends profiles and reviews.
		patience, done := context.WithTimeout(context.Background(), closeTime)
		defer done()
		if server.Shutdown(patience) != nil {
			server.Close()
		}
		serving.Wait()
		release()
	}), nil
}

func (e Endpoint) secureAt(ip net.IP) bool {
	if e.Secure != nil {
		return *e.Secure
	}
	return e.CertDir != "" || !ip.IsLoopback()
}

// lineWriter hands each write of a log.Logger to a function.
type lineWriter func(line string)

func (w lineWriter) Write(line []byte) (int, error) {
	w(strings.TrimSpace(string(line)))
	return len(line), nil
}

func errorLog(log logr.Logger, message string) *stdlog.Logger {
	return stdlog.New(lineWriter(func(line string) { log.Error(errors.New(line), message) }), "", 0)
}

func serverLog(log logr.Logger) *stdlog.Logger {
	return stdlog.New(lineWriter(func(line string) {
		if strings.Contains(line, "TLS handshake error") { // Anyone can cause any number of these.
			log.V(1).Info("A client failed to connect", "err", line)
		} else {
			log.Error(errors.New(line), "Cannot serve a request")
		}
	}), "", 0)
}
