package load

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"
)

const (
	foosPath        = "/apis/samplecontroller.example.com/v1alpha1/namespaces/" + Namespace + "/foos"
	deploymentsPath = "/apis/apps/v1/namespaces/" + Namespace + "/deployments"
	deleted         = -1
)

// Foos are numbered. Each asks for as many replicas as its generation, so that
// the load knows both without reading a response.
type Foos struct {
	*Watch
	client *Client

	mu          sync.Mutex
	generations map[string]int
}

// Foos returns an empty set, which is watched until ctx ends.
func (c *Client) Foos(ctx context.Context) *Foos {
	return &Foos{Watch: c.watch(ctx, foosPath), client: c, generations: map[string]int{}}
}

// Name is that of Foo i and of its Deployment. None is a prefix of another.
func Name(i int) string { return fmt.Sprintf("foo-%07d", i) }

func (f *Foos) change(i int, to func(generation int) int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.generations[Name(i)] = to(f.generations[Name(i)])
	return f.generations[Name(i)]
}

func (f *Foos) wanted() map[string]int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.generations)
}

// Create makes Foo i.
func (f *Foos) Create(ctx context.Context, i int) error {
	f.change(i, func(int) int { return 1 })
	return f.client.send(ctx, http.MethodPost, foosPath, fmt.Sprintf(
		`{"apiVersion":"samplecontroller.example.com/v1alpha1","kind":"Foo","metadata":{"name":%[1]q},"spec":{"deploymentName":%[1]q,"replicas":1}}`, Name(i)))
}

// Edit makes Foo i ask for one more replica.
func (f *Foos) Edit(ctx context.Context, i int) error {
	replicas := f.change(i, func(generation int) int { return generation + 1 })
	return f.client.send(ctx, http.MethodPatch, foosPath+"/"+Name(i), fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// Delete asks for Foo i to go.
func (f *Foos) Delete(ctx context.Context, i int) error {
	f.change(i, func(int) int { return deleted })
	return f.client.send(ctx, http.MethodDelete, foosPath+"/"+Name(i), "")
}

// Converge waits until each Foo's status tells of its last edit, and each
// deleted one is gone. It returns when the last one got there.
func (f *Foos) Converge(ctx context.Context) (last time.Time, err error) {
	for name, generation := range f.wanted() {
		at, err := f.Await(ctx, name, func(s State) bool { return s.Observed == generation || generation == deleted && s.Gone })
		if err != nil {
			return at, err
		}
		if at.After(last) {
			last = at
		}
	}
	return last, nil
}

type deployment struct {
	Metadata struct {
		Name       string
		Generation int
	}
	Spec   struct{ Replicas int }
	Status struct{ ObservedGeneration int }
}

func (f *Foos) deployments(ctx context.Context) (all []deployment, err error) {
	for next := ""; ; {
		var page struct {
			Metadata struct{ Continue string }
			Items    []deployment
		}
		if err := f.client.get(ctx, deploymentsPath+"?limit=10000&continue="+url.QueryEscape(next), &page); err != nil {
			return nil, err
		}
		if all, next = append(all, page.Items...), page.Metadata.Continue; next == "" {
			return all, nil
		}
	}
}

// Wrong counts the Foos whose Deployment is missing or has the wrong number of replicas.
func (f *Foos) Wrong(ctx context.Context) (int, error) {
	all, err := f.deployments(ctx)
	wanted := f.wanted()
	maps.DeleteFunc(wanted, func(_ string, generation int) bool { return generation == deleted })
	for _, d := range all {
		if wanted[d.Metadata.Name] == d.Spec.Replicas {
			delete(wanted, d.Metadata.Name)
		}
	}
	return len(wanted), err
}

// RollOut reports every Deployment as available, as a cluster would, and waits
// until its Foo is Ready.
func (f *Foos) RollOut(ctx context.Context) error {
	all, err := f.deployments(ctx)
	if err != nil {
		return err
	}
	err = Each(ctx, len(all), func(ctx context.Context, i int) error {
		d := all[i]
		if d.Status.ObservedGeneration == d.Metadata.Generation {
			return nil
		}
		return f.client.send(ctx, http.MethodPatch, deploymentsPath+"/"+d.Metadata.Name+"/status", fmt.Sprintf(
			`{"status":{"observedGeneration":%d,"replicas":%[2]d,"updatedReplicas":%[2]d,"readyReplicas":%[2]d,"availableReplicas":%[2]d}}`,
			d.Metadata.Generation, d.Spec.Replicas))
	})
	for i := 0; i < len(all) && err == nil; i++ {
		_, err = f.Await(ctx, all[i].Metadata.Name, func(s State) bool { return s.Ready })
	}
	return err
}
