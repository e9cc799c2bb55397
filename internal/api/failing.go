package api

import (
	"context"
	"regexp"
	"sync"
	"time"
)

// failingResources paces each resource whose requests have failed with no success since. That is
// by resource, since an aggregated API, a conversion webhook or an etcd of its own can be down alone.
type failingResources struct {
	longestGap time.Duration

	mu          sync.Mutex
	pacers      map[string]*pacer
	lastFailure time.Time
}

// resourcePath captures the group and version of a path, and its resource. A proxy may add a prefix.
var resourcePath = regexp.MustCompile(`/(api/[^/]+|apis/[^/]+/[^/]+)(?:/namespaces/[^/]+)?(/[^/]+)`)

func resourceOf(path string) string {
	if m := resourcePath.FindStringSubmatch(path); m != nil {
		return m[1] + m[2]
	}
	return path
}

// wait returns when a request for the resource at path may be sent, or with the error of ctx.
func (f *failingResources) wait(ctx context.Context, path string) error {
	if p := f.pacerOf(path); p != nil {
		return p.wait(ctx)
	}
	return nil
}

func (f *failingResources) pacerOf(path string) *pacer {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pacers) == 0 {
		return nil
	}
	if time.Since(f.lastFailure) > forgetAfter { // Or one that is never requested again would cost every request a lookup.
		f.pacers = nil
	}
	return f.pacers[resourceOf(path)]
}

func (f *failingResources) failed(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.lastFailure = time.Now(); f.pacers == nil {
		f.pacers = map[string]*pacer{}
	}
	resource := resourceOf(path)
	if f.pacers[resource] == nil {
		f.pacers[resource] = newPacer(0, f.longestGap)
	}
	p := f.pacers[resource]
	p.refused(p.currentRound())
}

func (f *failingResources) served(path string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.pacers) == 0 {
		return
	}
	if resource := resourceOf(path); f.pacers[resource] != nil {
		f.pacers[resource].accepted()
		delete(f.pacers, resource)
	}
}
