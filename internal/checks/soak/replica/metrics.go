//go:build linux

package replica

import (
	"context"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
)

// An idle connection would count among the replica's goroutines.
var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: 30 * time.Second}

func (r *Replica) get(ctx context.Context, path string) (string, error) {
	if r.now.url == "" {
		lines, err := r.lines(r.now.logOffset, `"url":"http://127.0.0.1:`)
		if err != nil {
			return "", err
		} else if len(lines) == 0 {
			return "", fmt.Errorf("%s names no address for metrics", r.Log)
		}
		r.now.url = lines[0].URL
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, r.now.url+path, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", path, resp.Status)
	}
	return string(body), err
}

// Metric returns the sum of a metric's series.
func (r *Replica) Metric(ctx context.Context, name string) (int, error) {
	text, err := r.get(ctx, "/metrics")
	if err != nil {
		return 0, err
	}
	return sum(text, name)
}

// sum adds up the numbers that end the lines that begin with name.
func sum(text, name string) (total int, err error) {
	err = fmt.Errorf("the replica reports no %s", name)
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			var value float64
			if value, err = strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64); err != nil {
				break
			}
			total += int(value)
		}
	}
	return total, err
}

// Sample takes the least of several readings: work in progress only ever adds,
// and a sync.Pool outlasts one collection.
func (r *Replica) Sample(ctx context.Context) (verdict.Sample, error) {
	s := verdict.Sample{Heap: math.MaxInt, Goroutines: math.MaxInt, Objects: math.MaxInt, Passes: math.MaxInt}
	for range 5 {
		heap, err := r.get(ctx, "/debug/pprof/heap?gc=1&debug=1")
		if err != nil {
			return s, err
		}
		metrics, err := r.get(ctx, "/metrics")
		if err != nil {
			return s, err
		}
		for name, least := range map[string]*int{
			"# HeapAlloc": &s.Heap, "go_goroutines": &s.Goroutines, "evenkeel_cache_objects": &s.Objects, "evenkeel_passes_total": &s.Passes,
		} {
			n, err := sum(heap+metrics, name)
			if err != nil {
				return s, err
			}
			*least = min(*least, n)
		}
	}
	return s, nil
}

// Profiles returns the heap's and the goroutines' profiles, as text.
func (r *Replica) Profiles(ctx context.Context) (string, error) {
	heap, err := r.get(ctx, "/debug/pprof/heap?gc=1&debug=1")
	if err != nil {
		return "", err
	}
	goroutines, err := r.get(ctx, "/debug/pprof/goroutine?debug=1")
	return heap + "\n" + goroutines, err
}
