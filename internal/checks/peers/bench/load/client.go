// Package load makes and edits Foos, and sees what becomes of them. It shares
// the machine with what is measured, so it sends raw JSON and keeps one watch.
package load

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
)

// Namespace holds all the objects.
const Namespace = "default"

// Client sends requests to an API server.
type Client struct {
	http *http.Client
	host string
}

// NewClient returns a Client for config.
func NewClient(config *rest.Config) (*Client, error) {
	client, err := rest.HTTPClientFor(config)
	return &Client{http: client, host: config.Host}, err
}

func (c *Client) open(ctx context.Context, method, path, body string) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.host+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Accept-Encoding", "identity")
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	return resp.Body, nil
}

func (c *Client) send(ctx context.Context, method, path, body string) error {
	reply, err := c.open(ctx, method, path, body)
	if err != nil {
		return err
	}
	defer reply.Close()
	_, err = io.Copy(io.Discard, reply)
	return err
}

func (c *Client) get(ctx context.Context, path string, into any) error {
	reply, err := c.open(ctx, http.MethodGet, path, "")
	if err != nil {
		return err
	}
	defer reply.Close()
	return json.NewDecoder(reply).Decode(into)
}

// Each calls do for 0 to n-1, eight at a time, and stops at the first error.
func Each(ctx context.Context, n int, do func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := 0; i < n && ctx.Err() == nil; i++ {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}
