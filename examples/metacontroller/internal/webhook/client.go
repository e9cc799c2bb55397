// Package webhook carries requests to a hook, and knows nothing of what they say.
package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
)

const (
	// maxRetryAfter keeps a hook's mistake from parking a parent for good.
	maxRetryAfter = time.Hour
	maxQuote      = 200
	maxRedirects  = 10
)

// Options are the same for every hook.
type Options struct {
	// Transport, if set, replaces the network, and with it the TLS settings.
	Transport http.RoundTripper
	// MaxAnswer is the size of the largest body that is read.
	MaxAnswer int64
}

// Client calls one hook. It is safe for concurrent use.
type Client struct {
	Endpoint
	http      http.Client
	maxAnswer int64
	meter     Meter
}

// NewClient returns a Client with connections of its own.
func NewClient(e Endpoint, options Options, meter Meter) (*Client, error) {
	config := &tls.Config{}
	if e.roots != "" {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM([]byte(e.roots)) {
			return nil, errors.New("caBundle holds no PEM certificate")
		}
	}
	if e.certificate != "" {
		pair, err := tls.X509KeyPair([]byte(e.certificate), []byte(e.privateKey))
		if err != nil {
			return nil, fmt.Errorf("clientTLS: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	c := &Client{Endpoint: e, maxAnswer: options.MaxAnswer, meter: meter}
	c.http.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		// A GET has lost the request, so its answer would not list the children.
		if next.Method != http.MethodPost || len(earlier) >= maxRedirects {
			return http.ErrUseLastResponse
		}
		return nil
	}
	if c.http.Transport = options.Transport; options.Transport == nil {
		c.http.Transport = &http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true,
			MaxIdleConnsPerHost: 64, IdleConnTimeout: 90 * time.Second, TLSHandshakeTimeout: e.Timeout,
		}
	}
	return c, nil
}

// Close closes the connections that are not in use.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Cache holds one parent's answers that came with an ETag. Its zero value is ready.
type Cache struct{ answers sync.Map }

type cacheKey struct {
	client  *Client
	variant bool
}

type tagged struct {
	etag string
	body []byte
	at   time.Time
}

// Call posts a request, and returns the body of a 200. The two variants of a
// request do not share cached answers.
func (c *Client) Call(ctx context.Context, body []byte, cache *Cache, variant bool) ([]byte, error) {
	timeout := fmt.Errorf("no answer within %v, its timeout", c.Timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, timeout)
	defer cancel()
	answer, err := c.exchange(ctx, body, cache, cacheKey{c, variant})
	if err != nil && errors.Is(context.Cause(ctx), timeout) {
		return nil, timeout
	} else if errors.Is(err, io.EOF) {
		return nil, errors.New("it closed the connection without an answer; see its log for an exception")
	} else if failure, ok := errors.AsType[*url.Error](err); ok {
		return nil, failure.Err // Its text has the whole URL.
	}
	return answer, err
}

func (c *Client) exchange(ctx context.Context, body []byte, cache *Cache, key cacheKey) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	// An empty key is not sent. It lets net/http try again when the hook has just closed an idle connection.
	request.Header["Idempotency-Key"] = nil
	if c.authorization != "" {
		request.Header.Set("Authorization", c.authorization)
	}
	entry, _ := cache.answers.Load(key)
	known, isKnown := entry.(tagged)
	if isKnown = isKnown && (c.etagLifetime <= 0 || time.Since(known.at) < c.etagLifetime); isKnown {
		request.Header.Set("If-None-Match", known.etag)
	}
	response, err := c.meter.do(&c.http, request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch code := response.StatusCode; {
	case isKnown && (code == http.StatusNotModified || code == http.StatusPreconditionFailed):
		return known.body, nil
	case code != http.StatusOK:
		return nil, c.refusal(response, body)
	}
	answer, err := c.read(response)
	if etag := response.Header.Get("ETag"); err == nil && c.etag && etag != "" {
		cache.answers.Store(key, tagged{etag, answer, time.Now()})
	} else {
		cache.answers.Delete(key)
	}
	return answer, err
}

func (c *Client) read(response *http.Response) (answer []byte, err error) {
	if response.ContentLength <= c.maxAnswer {
		if answer, err = io.ReadAll(io.LimitReader(response.Body, c.maxAnswer+1)); err != nil {
			return nil, fmt.Errorf("reading the answer: %w", err)
		}
	}
	if max(response.ContentLength, int64(len(answer))) > c.maxAnswer {
		return nil, fmt.Errorf("the answer is over the limit of %d bytes (--max-answer-bytes)", c.maxAnswer)
	}
	return answer, nil
}

// mayRepeatSecret reports whether the hook knows the value of a Secret: it was sent one,
// as a credential or in the request, or its controller declares Secrets, which it can make up.
func (c *Client) mayRepeatSecret(request []byte) bool {
	return c.authorization != "" || bytes.Contains(request, []byte(`"kind":"Secret"`)) || bytes.Contains(request, []byte(`"resource":"secrets"`))
}

func (c *Client) refusal(response *http.Response, request []byte) error {
	err := fmt.Errorf("it answered with HTTP status %d, and only 200 counts", response.StatusCode)
	// The error goes into Events. A 201 has the children, and a complaint may repeat the request.
	private := response.StatusCode < http.StatusBadRequest || c.mayRepeatSecret(request)
	if quote, _ := io.ReadAll(io.LimitReader(response.Body, maxQuote)); !private && len(bytes.TrimSpace(quote)) > 0 {
		err = fmt.Errorf("%w: %q", err, bytes.TrimSpace(quote))
	}
	if delay := retryAfter(response.Header.Get("Retry-After")); response.StatusCode == http.StatusTooManyRequests && delay > 0 {
		return errors.RequeueAfter(err, delay)
	}
	return err
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(strings.TrimSpace(header), 10, 64); err == nil || errors.Is(err, strconv.ErrRange) { // That gives the largest.
		return time.Duration(min(seconds, uint64(maxRetryAfter.Seconds()))) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		return min(time.Until(date), maxRetryAfter)
	}
	return 0
}
