package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// call is a request by the admin. It bypasses client-go, which would sleep
// through a Retry-After that polling outruns, and would log warnings.
type call struct {
	method, url         string
	contentType, accept string // JSON if empty
	body                any
}

// send makes a call, and decodes the response into reply unless that is nil.
func (cp *ControlPlane) send(ctx context.Context, c call, reply any) error {
	var body []byte
	if c.body != nil {
		var err error
		if body, err = json.Marshal(c.body); err != nil {
			return err
		}
	}
	req, err := http.NewRequestWithContext(ctx, c.method, c.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", cmp.Or(c.contentType, "application/json"))
	req.Header.Set("Accept", cmp.Or(c.accept, "application/json"))
	resp, err := cp.client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		var status metav1.Status
		_ = json.Unmarshal(data, &status) // health checks answer in plain text
		return fmt.Errorf("%s %s: %s: %s", c.method, req.URL.Path, resp.Status, cmp.Or(status.Message, string(data)))
	}
	if reply == nil {
		return nil
	}
	return json.Unmarshal(data, reply)
}

func (cp *ControlPlane) get(ctx context.Context, path string, reply any) error {
	return cp.send(ctx, call{method: http.MethodGet, url: cp.apiURL() + path}, reply)
}

func (cp *ControlPlane) create(ctx context.Context, path string, obj, reply any) error {
	return cp.send(ctx, call{method: http.MethodPost, url: cp.apiURL() + path, body: obj}, reply)
}

func (cp *ControlPlane) apply(ctx context.Context, path string, obj any) error {
	url := cp.apiURL() + path + "?fieldManager=controlplane&force=true"
	return cp.send(ctx, call{method: http.MethodPatch, url: url, contentType: string(types.ApplyYAMLPatchType), body: obj}, nil)
}

// poll calls check until it returns nil. When ctx ends first, the error says
// what the last check found.
func poll(ctx context.Context, check func(context.Context) error) error {
	ticker := time.NewTicker(20 * time.Millisecond)
	defer ticker.Stop()
	var last error
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || !errors.Is(err, ctx.Err()) {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (last check: %w)", ctx.Err(), last)
		case <-ticker.C:
		}
	}
}
