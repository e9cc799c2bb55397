package migration_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/google/go-cmp/cmp"
	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

type oldProgram func(ctx context.Context, config *rest.Config, namespace string, o *outside) error

func TestEvenkeelTakesOverLiveObjectsAndHandsThemBack(t *testing.T) {
	plane := controlplane.Shared{Options: controlplane.Options{CRDs: []string{"../../../../examples/foo/deploy/crd.yaml"}}}
	t.Cleanup(plane.Stop)
	t.Run("controller-runtime", func(t *testing.T) { takeOver(newCluster(t, plane.Get(t)), runOnControllerRuntime) })
	t.Run("client-go", func(t *testing.T) { takeOver(newCluster(t, plane.Get(t)), runOnClientGo) })
}

func takeOver(c *cluster, old oldProgram) {
	t := c.t
	stopOld := c.startOld(old, &outside{broken: errors.New("the service is down")})
	for _, name := range []string{"site", "stuck"} {
		foo := &v1alpha1.Foo{ObjectMeta: c.named(name), Spec: v1alpha1.FooSpec{DeploymentName: name, Replicas: new(int32(1))}}
		check(t, c.Create(t.Context(), foo))
		c.scale(name, "2")
	}
	check(t, c.Delete(t.Context(), c.foo("stuck")))
	c.patch(c.deployment(), `{"metadata":{"labels":{"team":"shop"}}}`)

	now := &outside{}
	stopNew, requests := c.startNew(now)
	await(t, "the new replica to watch the Lease", func() bool {
		return slices.ContainsFunc(requests(), func(r controlplane.Request) bool { return r.Resource == "leases" && r.Verb == "watch" })
	})
	c.scale("site", "3")
	// Its one write is the dry run that checks its permission for the Lease.
	if writes := slices.DeleteFunc(requests(), func(r controlplane.Request) bool { return !r.IsWrite() }); len(writes) != 1 || writes[0].Resource != "leases" {
		t.Fatalf("the new replica wrote while the old one led: %+v", writes)
	}
	before := c.deployment()
	if before.Annotations[legacy] == "" {
		t.Fatal("the old controller has set no field for the new one to remove")
	}

	stopOld()
	await(t, "the takeover", func() bool { return meta.IsStatusConditionTrue(c.foo("site").Status.Conditions, "Progressing") })
	after := c.deployment()
	if diff := cmp.Diff(before.Spec, after.Spec); diff != "" || after.UID != before.UID {
		t.Errorf("the Deployment was replaced, or its spec changed:\n%s", diff)
	}
	oldManager := slices.ContainsFunc(after.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "manager" })
	if oldManager || after.Annotations[legacy] != "" || after.Labels["team"] != "shop" {
		t.Errorf("want the old controller's annotation and entry gone, and the user's label kept: %+v", after.ObjectMeta)
	}
	if got := c.foo("site").Finalizers; !slices.Equal(got, []string{oldFinalizer}) {
		t.Errorf("the finalizers are %v", got)
	}
	c.awaitCleanup("stuck", now)
	c.scale("site", "4")

	stopNew()
	if i := slices.IndexFunc(requests(), func(r controlplane.Request) bool { return r.Code == http.StatusForbidden }); i >= 0 {
		t.Errorf("the page's permissions do not cover %+v", requests()[i])
	}
	again := &outside{}
	c.startOld(old, again)
	c.scale("site", "5")
	check(t, c.Delete(t.Context(), c.foo("site")))
	c.awaitCleanup("site", again)
}

type cluster struct {
	client.Client
	t         *testing.T
	plane     *controlplane.ControlPlane
	namespace string
}

func newCluster(t *testing.T, cp *controlplane.ControlPlane) *cluster {
	c, err := client.New(cp.Config(), client.Options{Scheme: newScheme()})
	check(t, err)
	return &cluster{c, t, cp, cp.Namespace(t)}
}

func (c *cluster) start(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		check(c.t, <-done)
	})
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) startOld(old oldProgram, o *outside) (stop func()) {
	config := c.plane.Config()
	config.UserAgent = "manager/v0.0.0" // As client-go names a binary called manager.
	return c.start(func(ctx context.Context) error { return old(ctx, config, c.namespace, o) })
}

// startNew uses the flags and the permissions that the page gives.
func (c *cluster) startNew(o *outside) (stop func(), requests func() []controlplane.Request) {
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	config, err := c.plane.User(c.t.Context(), c.namespace,
		rule(v1alpha1.GroupVersion.Group, "foos", "get", "list", "watch", "patch"),
		rule(v1alpha1.GroupVersion.Group, "foos/status", "patch"),
		rule("apps", "deployments", "get", "list", "watch", "create", "patch"),
		rule("", "events", "create", "patch"),
		rule("coordination.k8s.io", "leases", "get", "watch", "create", "update"))
	check(c.t, err)
	data, err := c.plane.Kubeconfig(config)
	check(c.t, err)
	kubeconfig := filepath.Join(c.t.TempDir(), "kubeconfig")
	check(c.t, os.WriteFile(kubeconfig, data, 0o600))
	args := []string{
		"--leader-elect", "--leader-elect-resource-name=" + leaseName, "--leader-elect-resource-namespace=" + c.namespace,
		"--metrics-bind-address=0", "--kubeconfig=" + kubeconfig, "--namespace=" + c.namespace,
	}
	stop = c.start(func(ctx context.Context) error {
		return app.Program{Name: "foo-controller", Output: io.Discard}.Run(ctx, args, (&reconciler{outside: o}).Setup)
	})
	return stop, func() []controlplane.Request {
		all, err := c.plane.Requests(c.namespace)
		check(c.t, err)
		return all
	}
}

func (c *cluster) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: c.namespace, Name: name}
}

func (c *cluster) foo(name string) *v1alpha1.Foo {
	foo := &v1alpha1.Foo{}
	check(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: c.namespace, Name: name}, foo))
	return foo
}

func (c *cluster) deployment() *appsv1.Deployment {
	d := &appsv1.Deployment{}
	check(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: c.namespace, Name: "site"}, d))
	return d
}

func (c *cluster) patch(obj client.Object, patch string) {
	check(c.t, c.Patch(c.t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// scale returns when whichever controller leads has acted.
func (c *cluster) scale(name, replicas string) {
	foo, d := c.foo(name), &appsv1.Deployment{}
	c.patch(foo, `{"spec":{"replicas":`+replicas+`}}`)
	await(c.t, replicas+" replicas of "+name, func() bool {
		return c.foo(name).Status.ObservedGeneration == foo.Generation &&
			c.Get(c.t.Context(), client.ObjectKeyFromObject(foo), d) == nil && *d.Spec.Replicas == *foo.Spec.Replicas
	})
}

func (c *cluster) awaitCleanup(name string, by *outside) {
	await(c.t, name+" to go", func() bool {
		return apierrors.IsNotFound(c.Get(c.t.Context(), client.ObjectKey{Namespace: c.namespace, Name: name}, &v1alpha1.Foo{}))
	})
	if _, ok := by.released.Load(name); !ok {
		c.t.Errorf("%s went without its cleanup", name)
	}
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
