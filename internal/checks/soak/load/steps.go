package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
)

// Population is how many names Foos have. It is small, so that steps collide
// and nearly every new Foo is a namesake.
const Population = 40

// What a step can achieve.
const (
	created  = "creations"
	scaled   = "changes of replicas"
	renamed  = "renames"
	deleted  = "deletions"
	tampered = "edits of a child"
	removed  = "deletions of a child"
)

var tampering = []string{
	`{"spec": {"replicas": 9}}`,
	`{"spec": {"template": {"spec": {"containers": [{"name": "nginx", "image": "httpd"}]}}}}`,
	`{"metadata": {"labels": {"app": null}}}`,
}

func fooName(i int) string { return fmt.Sprint("foo-", i) }

// childName is often one that the Foo's dead namesake still holds.
func childName(foo string, random *rand.Rand) string { return fmt.Sprint(foo, "-", random.IntN(3)) }

// Step does one random thing to one Foo. It takes no failure amiss, since the
// server may be down: Counts shows what came through.
func (c *Client) Step(ctx context.Context, random *rand.Rand) {
	name := fooName(random.IntN(Population))
	foo, err := foos[v1alpha1.Foo](ctx, c.rest.Get(), name)
	if apierrors.IsNotFound(err) {
		c.count(created, c.create(ctx, name, random))
	}
	if err != nil {
		return
	}
	switch n, child := random.IntN(10), foo.Spec.DeploymentName; {
	case n < 3:
		c.count(scaled, c.edit(ctx, name, fmt.Sprintf(`{"replicas": %d}`, random.IntN(6))))
	case n < 5:
		c.count(renamed, c.edit(ctx, name, fmt.Sprintf(`{"deploymentName": %q}`, childName(name, random))))
	case n < 7:
		_, err := c.deployments.Patch(ctx, child, types.StrategicMergePatchType, []byte(tampering[random.IntN(len(tampering))]), metav1.PatchOptions{})
		c.count(tampered, err)
	case n < 8:
		c.count(removed, c.deployments.Delete(ctx, child, metav1.DeleteOptions{}))
	default:
		c.count(deleted, c.delete(ctx, foo))
		if n == 9 {
			c.count(created, c.replace(ctx, name, random))
		}
	}
}

func (c *Client) create(ctx context.Context, name string, random *rand.Rand) error {
	body := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "Foo", "metadata": {"name": %q}, "spec": {"deploymentName": %q, "replicas": %d}}`,
		v1alpha1.GroupVersion, name, childName(name, random), random.IntN(6))
	_, err := foos[v1alpha1.Foo](ctx, c.rest.Post().SetHeader("Content-Type", "application/json").Body(body), "")
	return err
}

// replace makes a namesake the moment that its name is free, if that is soon.
func (c *Client) replace(ctx context.Context, name string, random *rand.Rand) (err error) {
	for range 10 {
		if err = c.create(ctx, name, random); !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	return err
}

func (c *Client) edit(ctx context.Context, name, spec string) error {
	_, err := foos[v1alpha1.Foo](ctx, c.rest.Patch(types.MergePatchType).Body([]byte(`{"spec": `+spec+`}`)), name)
	return err
}

func (c *Client) delete(ctx context.Context, foo v1alpha1.Foo) error {
	// The answer is a Status if the Foo had no finalizer yet, and may not come at all.
	answer, err := foos[metav1.PartialObjectMetadata](ctx, c.rest.Delete(), foo.Name)
	if slices.Contains(foo.Finalizers, verdict.Finalizer) || slices.Contains(answer.Finalizers, verdict.Finalizer) {
		c.owe(foo.UID, foo.Name)
	}
	return err
}

// Fill creates the Foos that cluster lacks, and reports whether it lacked none.
func (c *Client) Fill(ctx context.Context, cluster verdict.Cluster, random *rand.Rand) bool {
	for i := range Population {
		if !slices.ContainsFunc(cluster.Foos, func(foo v1alpha1.Foo) bool { return foo.Name == fooName(i) }) {
			c.count(created, c.create(ctx, fooName(i), random))
		}
	}
	return len(cluster.Foos) == Population
}

func (c *Client) count(what string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.done[what]++
	}
}

// Counts returns how many steps of each kind the server has accepted.
func (c *Client) Counts() (counts []verdict.Count) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, what := range []string{created, scaled, renamed, deleted, tampered, removed} {
		counts = append(counts, verdict.Count{What: what, Times: c.done[what]})
	}
	return counts
}
