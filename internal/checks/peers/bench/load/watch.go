package load

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// patience is how long a wait lasts for any one object.
const patience = 10 * time.Minute

// State is what a Watch knows of a Foo or a Lease.
type State struct {
	Observed int    // a Foo's status.observedGeneration
	Ready    bool   // a Foo's condition
	Shard    string // a Foo's label, such as "3-of-16"
	Holder   string // a Lease's
	Gone     bool
}

type sighting struct {
	State
	since time.Time
}

// Watch follows one collection. Only one goroutine at a time may wait on it.
type Watch struct {
	mu      sync.Mutex
	objects map[string]sighting
	changed chan struct{}
	failed  chan error
}

type event struct {
	Type   string
	Object struct {
		Metadata struct {
			Name, ResourceVersion string
			Labels                struct {
				Shard string `json:"foo-controller.shards.evenkeel.dev/object"`
			}
		}
		Spec struct{ HolderIdentity string }
		// Status is an object in a Foo, and a string in an error.
		Status json.RawMessage
		Code   int
	}
}

// WatchLeases follows the Leases until ctx ends.
func (c *Client) WatchLeases(ctx context.Context) *Watch {
	return c.watch(ctx, "/apis/coordination.k8s.io/v1/namespaces/"+Namespace+"/leases")
}

func (c *Client) watch(ctx context.Context, path string) *Watch {
	w := &Watch{objects: map[string]sighting{}, changed: make(chan struct{}, 1), failed: make(chan error, 1)}
	go func() {
		var err error
		for version := "0"; err == nil; { // A server ends a watch that is old or slow.
			version, err = w.follow(ctx, c, path, version)
		}
		w.failed <- fmt.Errorf("watch %s: %w", path, err)
	}()
	return w
}

func (w *Watch) follow(ctx context.Context, c *Client, path, version string) (next string, err error) {
	stream, err := c.open(ctx, http.MethodGet, path+"?watch=true&resourceVersion="+version, "")
	if err != nil {
		return "", err
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; {
		var e event
		switch err := events.Decode(&e); {
		case errors.Is(err, io.EOF):
			return version, nil
		case err != nil:
			return "", err
		case e.Object.Code == http.StatusGone:
			return "0", nil
		case e.Type == "ERROR":
			return "", fmt.Errorf("it ended with status %d", e.Object.Code)
		}
		if err := w.note(&e); err != nil {
			return "", err
		}
		version = e.Object.Metadata.ResourceVersion
	}
}

func (w *Watch) note(e *event) error {
	var status struct {
		ObservedGeneration int
		Conditions         []struct{ Type, Status string }
	}
	if e.Object.Status != nil {
		if err := json.Unmarshal(e.Object.Status, &status); err != nil {
			return err
		}
	}
	meta := e.Object.Metadata
	s := State{Observed: status.ObservedGeneration, Shard: meta.Labels.Shard, Holder: e.Object.Spec.HolderIdentity, Gone: e.Type == "DELETED"}
	for _, c := range status.Conditions {
		s.Ready = s.Ready || c.Type == "Ready" && c.Status == "True"
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.objects[meta.Name].State != s {
		w.objects[meta.Name] = sighting{s, time.Now()}
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
	return nil
}

func (w *Watch) sighting(name string) sighting {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[name]
}

// State returns the last that was seen of an object.
func (w *Watch) State(name string) State { return w.sighting(name).State }

// Await waits until an object's state is as wanted, and returns when that state was first seen.
func (w *Watch) Await(ctx context.Context, name string, wanted func(State) bool) (time.Time, error) {
	for timeout := time.After(patience); ; {
		s := w.sighting(name)
		if wanted(s.State) {
			return s.since, nil
		}
		select {
		case <-w.changed:
		case err := <-w.failed:
			w.failed <- err
			return time.Time{}, err
		case <-ctx.Done():
			return time.Time{}, context.Cause(ctx)
		case <-timeout:
			return time.Time{}, fmt.Errorf("after %v, %s is still %+v", patience, name, s.State)
		}
	}
}
