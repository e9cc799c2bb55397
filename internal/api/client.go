// Package api sends a Manager's requests to the API server, and explains
// their failures. It does its own discovery, because client-go's links every
// built-in type into the program.
package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/utils/lru"
)

// Client is one Manager's connection to the API server.
type Client struct {
	config   *rest.Config
	http     *http.Client
	dialer   *connrotation.Dialer
	timeout  time.Duration
	log      logr.Logger
	throttle *throttle
	slowLog  rate.Sometimes
	// base and timeoutQuery are the parts that all writes' URLs have in common.
	base         *url.URL
	timeoutQuery string
	// anyURL is the URL label of writes in client-go's metrics, as for a path that client-go cannot template.
	anyURL url.URL

	discovered resourceLists
}

// NewClient returns a Client for config, which it does not modify.
func NewClient(config *rest.Config, log logr.Logger, guard Guard) (*Client, error) {
	c := &Client{config: rest.CopyConfig(config), timeout: config.Timeout, log: log, throttle: newThrottle(log), slowLog: rate.Sometimes{Interval: time.Minute}}
	config = c.config

	config.Timeout = 0 // On the HTTP client it would cut watches too.
	if config.RateLimiter == nil && config.QPS > 0 {
		burst := config.Burst
		if burst <= 0 {
			burst = max(rest.DefaultBurst, int(config.QPS))
		}
		config.RateLimiter = flowcontrol.NewTokenBucketRateLimiter(config.QPS, burst)
	}
	config.QPS = -1 // Zero would mean five requests a second.
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	if config.WarningHandler == nil && config.WarningHandlerWithContext == nil {
		config.WarningHandlerWithContext = warningLogger{log, lru.New(256)}
	}

	// A dialer of our own keeps the transport out of client-go's shared pool,
	// so that Close can end its goroutines without harming another Manager.
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext
	}
	c.dialer = connrotation.NewDialer(config.Dial)
	config.Dial = c.dialer.DialContext

	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return throttled{c.throttle, guarded{guard, next}} })

	var err error
	if c.http, err = rest.HTTPClientFor(config); err == nil {
		c.base, _, err = rest.DefaultServerUrlFor(config)
	}
	if err != nil {
		return nil, fmt.Errorf("the client configuration is not usable: %w", err)
	}
	c.base.Path, c.base.RawPath = strings.TrimSuffix(path.Join("/", c.base.Path), "/"), ""
	c.timeoutQuery = url.Values{"timeout": {c.timeout.String()}}.Encode()
	c.anyURL = url.URL{Scheme: c.base.Scheme, Host: c.base.Host, Path: "/{prefix}"}
	return c, nil
}

// Config returns a configuration for other clients that shares the Client's
// guard, throttle and rate limit. Close closes their connections too.
func (c *Client) Config() *rest.Config {
	config := rest.CopyConfig(c.config)
	config.Timeout = c.timeout
	return config
}

// Close closes every connection.
func (c *Client) Close() { c.dialer.CloseAll() }

type warningLogger struct {
	fallback logr.Logger
	seen     *lru.Cache
}

func (w warningLogger) HandleWarningHeaderWithContext(ctx context.Context, code int, _, text string) {
	if code != 299 || text == "" {
		return
	}
	log, err := logr.FromContext(ctx)
	if err != nil {
		log = w.fallback
	}
	if _, repeated := w.seen.Get(text); repeated { // A deprecated kind warns at every request.
		log = log.V(2)
	}
	w.seen.Add(text, nil)
	log.Info("Warning from the API server", "warning", text)
}
