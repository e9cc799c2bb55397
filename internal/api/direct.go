package api

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/metrics"
)

// write is a patch or an Event, which nearly every pass sends. These go straight to the HTTP
// client, since building them with package rest costs a tenth of a controller's CPU. Any response
// but a plain success is still replayed to package rest, which turns it into errors and warnings.
type write struct {
	method, path, query string
	contentType, accept string
	body                []byte
}

const (
	// maxKeptBuffer keeps the buffer of one huge response out of the pool.
	maxKeptBuffer = 64 << 10
	// bodyLevel is the verbosity at which client-go logs bodies.
	bodyLevel = 8
)

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// send returns nil and nil if take accepts the response. take must not keep the body.
// Otherwise the response is returned inside a context: a request with that context
// through a replaying client gets it again.
func (c *Client) send(ctx context.Context, w write, take func(contentType string, body []byte) bool) (replay context.Context, err error) {
	began := time.Now()
	if limiter := c.config.RateLimiter; limiter != nil {
		start := time.Now()
		err := limiter.Wait(ctx)
		if metrics.RateLimiterLatency.Observe(ctx, w.method, c.anyURL, time.Since(start)); err != nil {
			return nil, fmt.Errorf("waiting for the client's rate limit: %w", err)
		}
	}
	if err := ctx.Err(); err != nil { // Not every transport checks before it sends.
		return nil, err
	}
	limited := ctx
	if c.timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	log := logr.FromContextOrDiscard(ctx).V(bodyLevel)
	if log.Enabled() {
		log.Info("Request Body", "body", string(w.body))
	}
	resp, err := c.http.Do(c.newRequest(limited, w))
	if err != nil {
		c.measure(ctx, w, "<error>", began)
		return nil, err
	}
	defer resp.Body.Close()
	buffer := buffers.Get().(*bytes.Buffer)
	defer func() {
		if buffer.Reset(); buffer.Cap() <= maxKeptBuffer {
			buffers.Put(buffer)
		}
	}()
	if _, err := buffer.ReadFrom(resp.Body); err != nil {
		c.measure(ctx, w, strconv.Itoa(resp.StatusCode), began)
		return nil, fmt.Errorf("reading the response: %w", err)
	}
	plain := (resp.StatusCode == http.StatusOK || resp.StatusCode == http.StatusCreated) && len(resp.Header["Warning"]) == 0
	if plain && take(resp.Header.Get("Content-Type"), buffer.Bytes()) {
		if log.Enabled() {
			log.Info("Response Body", "body", buffer.String())
		}
		c.measure(ctx, w, strconv.Itoa(resp.StatusCode), began)
		metrics.ResponseSize.Observe(ctx, w.method, c.base.Host, float64(buffer.Len()))
		return nil, nil
	}
	again := *resp
	again.Body = io.NopCloser(bytes.NewReader(bytes.Clone(buffer.Bytes())))
	// The response has arrived, so a cancelled ctx must not turn it into an unknown outcome.
	return context.WithValue(context.WithoutCancel(ctx), replayKey{}, &again), nil
}

// measure calls client-go's metrics hooks, which the program may have registered. A
// replay calls them itself.
func (c *Client) measure(ctx context.Context, w write, code string, began time.Time) {
	metrics.RequestResult.Increment(ctx, code, w.method, c.base.Host)
	metrics.RequestSize.Observe(ctx, w.method, c.base.Host, float64(len(w.body)))
	metrics.RequestLatency.Observe(ctx, w.method, c.anyURL, time.Since(began))
}

func (c *Client) newRequest(ctx context.Context, w write) *http.Request {
	target := *c.base
	target.Path, target.RawQuery = c.base.Path+w.path, w.query
	if c.timeout > 0 {
		if target.RawQuery != "" {
			target.RawQuery += "&"
		}
		target.RawQuery += c.timeoutQuery
	}
	values := []string{w.contentType, w.accept, c.config.UserAgent}
	request := http.Request{
		Method: w.method, URL: &target, Host: target.Host, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header:        http.Header{"Content-Type": values[0:1:1], "Accept": values[1:2:2], "User-Agent": values[2:3:3]},
		ContentLength: int64(len(w.body)),
		// With GetBody, the transport can use another connection for a request that it has not sent.
		GetBody: func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(w.body)), nil },
	}
	request.Body, _ = request.GetBody()
	return request.WithContext(ctx)
}

type replayKey struct{}

// replayer answers a request with the response in its context.
type replayer struct{}

func (replayer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		req.Body.Close()
	}
	return req.Context().Value(replayKey{}).(*http.Response), nil
}

// replaying returns an HTTP client that sends nothing, and gets its responses from a replayer.
func replaying() *http.Client {
	return &http.Client{Transport: replayer{}, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

func (r *Resource) accept() string {
	if r.protobuf {
		return runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	}
	return runtime.ContentTypeJSON
}
