package child

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 2 * time.Minute}

func get(ctx context.Context, address, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return read(resp)
}

func read(resp *http.Response) ([]byte, error) {
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("the controller answered %s: %s", resp.Status, body)
	}
	return body, err
}

// Ready reports whether the readiness probe passes.
func (p *Process) Ready(ctx context.Context) bool {
	_, err := get(ctx, p.probes, "/readyz")
	return err == nil
}

// Metric returns a metric's values by their labels, such as `{shard="3"}`.
func (p *Process) Metric(ctx context.Context, name string) (map[string]float64, error) {
	text, err := get(ctx, p.metrics, "/metrics")
	if err != nil {
		return nil, err
	}
	values := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if series, ok := strings.CutPrefix(strings.TrimSpace(line), name); ok && strings.HasPrefix(series, "{") {
			end := strings.LastIndexByte(series, ' ')
			if values[series[:end]], err = strconv.ParseFloat(series[end+1:], 64); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

var heapAlloc = regexp.MustCompile(`# HeapAlloc = (\d+)`)

// LiveHeap returns the bytes that survive garbage collection. Like the profiles,
// it needs evenkeel's --profiling.
func (p *Process) LiveHeap(ctx context.Context) (float64, error) {
	// A sync.Pool outlasts one collection.
	if _, err := get(ctx, p.metrics, "/debug/pprof/heap?gc=1"); err != nil {
		return 0, err
	}
	text, err := get(ctx, p.metrics, "/debug/pprof/heap?gc=1&debug=1")
	if err != nil {
		return 0, err
	}
	return number(heapAlloc, text)
}

// Allocations returns the profile of all allocations since the start.
func (p *Process) Allocations(ctx context.Context) ([]byte, error) {
	return get(ctx, p.metrics, "/debug/pprof/allocs?gc=1")
}

// ProfileCPU records until stop is called. It fails if the process does not listen yet.
func (p *Process) ProfileCPU() (stop func() ([]byte, error), err error) {
	conn, err := net.Dial("tcp", p.metrics)
	if err != nil {
		return nil, err
	}
	_, sent := fmt.Fprintf(conn, "GET /debug/pprof/profile?seconds=86400 HTTP/1.1\r\nHost: %s\r\n\r\n", p.metrics)
	return func() ([]byte, error) {
		defer conn.Close()
		if sent != nil {
			return nil, sent
		}
		// The length of a run is not known beforehand. Closing one direction ends
		// the request's context, and leaves the other open for the profile.
		if err := conn.(*net.TCPConn).CloseWrite(); err != nil {
			return nil, err
		}
		resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return read(resp)
	}, nil
}
