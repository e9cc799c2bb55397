// Package load plays the users of Foos, and the cluster's own controllers.
package load

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsclient "k8s.io/client-go/kubernetes/typed/apps/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
)

// Namespace holds all objects of a soak.
const Namespace = metav1.NamespaceDefault

// Client talks to the server directly. It polls, so that it shares no cache
// with the code under test, and is back at once after an outage.
type Client struct {
	rest        rest.Interface
	deployments appsclient.DeploymentInterface

	mu   sync.Mutex
	owed map[types.UID]string
	done map[string]int
}

// New returns a Client.
func New(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 30 * time.Second
	apps, err := appsclient.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &Client{rest: apps.RESTClient(), deployments: apps.Deployments(Namespace), owed: map[types.UID]string{}, done: map[string]int{}}, nil
}

// foos sends r to a Foo, or to all of them, and decodes the answer.
func foos[T v1alpha1.Foo | v1alpha1.FooList | metav1.PartialObjectMetadata](ctx context.Context, r *rest.Request, name string) (answer T, err error) {
	result := r.AbsPath("apis", v1alpha1.GroupVersion.String(), "namespaces", Namespace, "foos", name).SetHeader("Accept", "application/json").Do(ctx)
	data, err := result.Raw()
	if err != nil {
		return answer, result.Error()
	}
	return answer, json.Unmarshal(data, &answer)
}

// Cluster reads all Deployments and then all Foos, so an owner that it lacks is gone.
func (c *Client) Cluster(ctx context.Context) (verdict.Cluster, error) {
	deployments, err := c.deployments.List(ctx, metav1.ListOptions{})
	if err != nil {
		return verdict.Cluster{}, err
	}
	for _, d := range deployments.Items {
		if owner := metav1.GetControllerOf(&d); owner != nil {
			c.owe(owner.UID, owner.Name)
		}
	}
	list, err := foos[v1alpha1.FooList](ctx, c.rest.Get(), "")
	return verdict.Cluster{Foos: list.Items, Deployments: deployments.Items}, err
}

func (c *Client) owe(uid types.UID, name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.owed[uid] = name
}

// Owed returns the names, by UID, of the Foos that must not go without a cleanup:
// those that were seen with a Deployment, or had the finalizer when they were deleted.
func (c *Client) Owed() map[types.UID]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.owed)
}

// Tend does the rest of a cluster's work: it collects garbage, and reports every
// rollout as complete. The next call makes up for what fails.
//
// Kubernetes 1.34's own collector would raise false alarms. It can overlook an
// owner that a namesake replaces just after a restart of the server.
func (c *Client) Tend(ctx context.Context) {
	cluster, err := c.Cluster(ctx)
	if err != nil {
		return
	}
	for _, d := range cluster.Deployments {
		if cluster.IsGarbage(&d) {
			_ = c.deployments.Delete(ctx, d.Name, *metav1.NewRVDeletionPrecondition(d.ResourceVersion))
		} else if n := *d.Spec.Replicas; d.Status.ObservedGeneration != d.Generation {
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
			_, _ = c.deployments.UpdateStatus(ctx, &d, metav1.UpdateOptions{})
		}
	}
}

// Version returns the server's present resourceVersion.
func (c *Client) Version(ctx context.Context) (string, error) {
	list, err := c.deployments.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	return list.ResourceVersion, nil
}

// Forgotten returns nil if etcd has compacted version away.
func (c *Client) Forgotten(ctx context.Context, version string) error {
	_, err := c.deployments.List(ctx, metav1.ListOptions{Limit: 1, ResourceVersion: version, ResourceVersionMatch: metav1.ResourceVersionMatchExact})
	if apierrors.IsResourceExpired(err) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("version %s can still be read", version)
}
