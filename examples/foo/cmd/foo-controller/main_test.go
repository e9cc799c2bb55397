//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/examples/internal/cmdtest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	deployDir      = "../../deploy"
	serviceAccount = "system:serviceaccount:foo-system:foo-controller"
	// quickStart shortens the wait of a candidate that finds no Lease.
	quickStart = "--leader-elect-retry-period=250ms"
)

var (
	plane  controlplane.Shared
	binary string

	foos        = schema.GroupVersionResource{Group: "samplecontroller.example.com", Version: "v1alpha1", Resource: "foos"}
	deployments = schema.GroupVersionResource{Group: "apps", Version: "v1", Resource: "deployments"}
)

func TestMain(m *testing.M) {
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	goleak.VerifyTestMain(cmdtest.WithBinary(plane.StopAfter(m), "foo-controller", &binary))
}

// cluster is a real API server with deploy/ applied, and a namespace for one test.
type cluster struct {
	*controlplane.ControlPlane
	t         testing.TB
	client    *dynamic.DynamicClient
	admin     string
	namespace string
	// account has the service account's token, and so exactly its rights.
	account *rest.Config
}

func deploy(t testing.TB) *cluster {
	t.Helper()
	cp := plane.Get(t)
	c := &cluster{ControlPlane: cp, t: t, client: dynamic.NewForConfigOrDie(cp.Config()), namespace: cp.Namespace(t)}
	c.admin = kubeconfig(t, cp.Config())
	if out := c.kubectl("apply", "-k", deployDir); strings.Contains(out, "Warning") {
		t.Fatalf("the server has objections, such as those of the restricted Pod Security Standard:\n%s", out)
	}
	check(t, cp.InstallCRDs(t.Context(), deployDir+"/crd.yaml")) // Waits until it is served.
	c.account = rest.AnonymousClientConfig(cp.Config())
	c.account.BearerToken = c.kubectl("create", "token", "foo-controller", "-n", "foo-system")
	t.Cleanup(func() {
		leases := schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}
		check(t, c.client.Resource(leases).Namespace("foo-system").DeleteCollection(context.Background(), metav1.DeleteOptions{}, metav1.ListOptions{}))
	})
	return c
}

func (c *cluster) kubectl(args ...string) string {
	c.t.Helper()
	return cmdtest.Kubectl(c.t, c.admin, "", args...)
}

// kubeconfig writes a file whose namespace is that of the controller's Pods.
func kubeconfig(t testing.TB, config *rest.Config) string {
	return cmdtest.Kubeconfig(t, config, "foo-system")
}

func (c *cluster) in(resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return c.client.Resource(resource).Namespace(c.namespace)
}

// scale creates or edits the Foo "site".
func (c *cluster) scale(replicas int64) {
	c.t.Helper()
	c.apply(map[string]any{"deploymentName": "site", "replicas": replicas})
}

func (c *cluster) apply(spec map[string]any) {
	c.t.Helper()
	_, err := c.in(foos).Apply(c.t.Context(), "site", &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": foos.GroupVersion().String(), "kind": "Foo", "metadata": map[string]any{"name": "site"}, "spec": spec,
	}}, metav1.ApplyOptions{FieldManager: "test"})
	check(c.t, err)
}

// number returns a field of the object "site", or -1.
func (c *cluster) number(resource schema.GroupVersionResource, path ...string) int64 {
	if obj, err := c.in(resource).Get(c.t.Context(), "site", metav1.GetOptions{}); err == nil {
		if n, found, _ := unstructured.NestedInt64(obj.Object, path...); found {
			return n
		}
	}
	return -1
}

func (c *cluster) awaitReplicas(replicas int64) {
	c.t.Helper()
	await(c.t, fmt.Sprint("a Deployment with replicas: ", replicas), func() bool { return c.number(deployments, "spec", "replicas") == replicas })
	await(c.t, "the Foo's status", func() bool {
		return c.number(foos, "status", "observedGeneration") == c.number(foos, "metadata", "generation")
	})
}

// makeAvailable does what kube-controller-manager and a kubelet would.
func (c *cluster) makeAvailable(replicas int) {
	c.t.Helper()
	patch := fmt.Appendf(nil, `{"status":{"replicas":%d,"updatedReplicas":%[1]d,"readyReplicas":%[1]d,"availableReplicas":%[1]d,"observedGeneration":%d}}`,
		replicas, c.number(deployments, "metadata", "generation"))
	_, err := c.in(deployments).Patch(c.t.Context(), "site", types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	check(c.t, err)
}

// requests returns a function that lists the service account's requests from now on.
func (c *cluster) requests() func() []controlplane.Request {
	before, err := c.Requests(serviceAccount)
	check(c.t, err)
	return func() []controlplane.Request {
		all, err := c.Requests(serviceAccount)
		check(c.t, err)
		return all[len(before):]
	}
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
