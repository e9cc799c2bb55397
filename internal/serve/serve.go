// Package serve runs an HTTP listener, with TLS and token review as separate options.
package serve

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
	"k8s.io/client-go/rest"
)

// closeTime is how long a stop waits for responses that are under way.
const closeTime = 500 * time.Millisecond

// Options says how a listener is protected. By default it is not.
type Options struct {
	// TLS serves tls.crt and tls.key from CertDir or, if that is empty, a self-signed certificate.
	TLS     bool
	CertDir string
	// Review, if set, is the API server that authenticates and authorizes each request.
	Review *rest.Config
	Log    logr.Logger
}

// Start serves handler at address until stop is called. url has the port that was bound.
func Start(address *net.TCPAddr, handler http.Handler, o Options) (url string, stop func(), err error) {
	var config *tls.Config
	if o.TLS {
		if config, err = tlsConfig(o.CertDir, o.Log); err != nil {
			return "", nil, err
		}
	}
	closeReviewer := func() {}
	if o.Review != nil {
		reviewer, err := newReviewer(o.Review, o.Log)
		if err != nil {
			return "", nil, err
		}
		handler, closeReviewer = reviewer.protect(handler), reviewer.close
	}
	var listener net.Listener
	if listener, err = net.ListenTCP("tcp", address); err != nil {
		closeReviewer()
		return "", nil, err
	}
	url = "http://" + listener.Addr().String()
	if o.TLS {
		url, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, config)
	}

	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: handler, ErrorLog: stdlog.New(serverLog{o.Log}, "", 0),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			o.Log.Error(err, "Stopped serving", "url", url)
		}
	})
	return url, sync.OnceFunc(func() {
		cancel() // Ends profiles and reviews.
		closing, done := context.WithTimeout(context.Background(), closeTime)
		defer done()
		if server.Shutdown(closing) != nil {
			server.Close()
		}
		serving.Wait()
		closeReviewer()
	}), nil
}

// serverLog takes the lines of an http.Server's log.
type serverLog struct{ log logr.Logger }

func (s serverLog) Write(data []byte) (int, error) {
	if line := strings.TrimSpace(string(data)); strings.Contains(line, "TLS handshake error") {
		s.log.V(1).Info("A client failed to connect", "err", line) // Anyone can cause any number of these.
	} else {
		s.log.Error(errors.New(line), "Cannot serve a request")
	}
	return len(data), nil
}
