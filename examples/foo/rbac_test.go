package foo_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// forAdmission is asked for by an admission plugin, and not by any request.
const forAdmission = "ClusterRole foo-controller: update foos.samplecontroller.example.com/finalizers"

func TestEveryRightIsNeeded(t *testing.T) {
	t.Parallel()
	needed := &ktest.Rights{Manifests: rights.Manifests}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		tour(t, env, "")
	}, ktest.CRDs("deploy/crd.yaml"), ktest.RBAC(needed))

	equal(t, "unused", strings.Join(needed.Unused(), "\n"), strings.Join([]string{
		// Only a real server knows tokens, so the next test needs these two.
		"ClusterRole foo-controller: create subjectaccessreviews.authorization.k8s.io",
		"ClusterRole foo-controller: create tokenreviews.authentication.k8s.io",
		forAdmission,
	}, "\n"))
}

func TestTheLeastRulesSufficeOnARealServer(t *testing.T) {
	t.Parallel()
	needed := &ktest.Rights{Manifests: rights.Manifests}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		scrape(t, env, tour(t, env, ""))
		env.Stop()
	}, ktest.OnCluster(&plane), ktest.RBAC(needed))
	equal(t, "unused", strings.Join(needed.Unused(), "\n"), forAdmission)

	var least rbacv1.ClusterRole
	must(t, yaml.UnmarshalStrict([]byte(needed.Least()), &least))
	_, err := plane.Get(t).User(t.Context(), "least", least.Rules...)
	must(t, err)
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		scrape(t, env, tour(t, env, "least"))
		env.Stop() // It releases the Lease.
		for _, r := range env.Requests() {
			if r.Code == http.StatusForbidden {
				t.Errorf("%v, with\n%s", r, needed.Least())
			}
		}
	}, ktest.OnCluster(&plane))
}

// tour runs Foo with leader election, as the given user if there is one, and
// makes it do all that it can.
func tour(t testing.TB, env *ktest.Env, user string) *controller.Manager {
	started := make(chan *controller.Manager, 1)
	env.Together(func() { // The fixture cannot see a program's queue, so each step is awaited.
		env.StartProgram(func(ctx context.Context, config *rest.Config) error {
			defer close(started)
			config.Impersonate.UserName = user
			m, err := controller.NewManager(config, controller.Options{
				Logger:         logr.FromSlogHandler(slog.DiscardHandler),
				LeaderElection: &leader.Options{Namespace: env.Namespace(), Name: "foo-controller"},
				Namespaces:     []string{env.Namespace()}, // Other tests share a real server.
			})
			if err != nil {
				return err
			}
			started <- m
			if err := m.Setup(foo.Setup); err != nil {
				return err
			}
			return m.Run(ctx)
		})
		exists := func(name string) bool { return ktest.Exists[*appsv1.Deployment](env, name) }

		// After a conflict, the controller reads the object from the server.
		conflict := apierrors.NewConflict(schema.GroupResource{}, "site", errors.New("it has changed"))
		env.Fail(ktest.Failure{Verb: "patch", Resource: "foos", Times: 1, Err: conflict})
		env.Fail(ktest.Failure{Verb: "apply", Resource: "deployments", Times: 1, Err: conflict})
		ktest.Create(env, newFoo("site", 1))
		for range 2 { // An Event that repeats is patched.
			await(t, "a Deployment", func() bool { return exists("site") })
			ktest.Delete[*appsv1.Deployment](env, "site")
		}
		await(t, "a repeated Event", func() bool {
			return slices.ContainsFunc(ktest.List[*corev1.Event](env), func(e *corev1.Event) bool { return e.Count > 1 })
		})

		ktest.Edit(env, "site", func(f *v1alpha1.Foo) { f.Spec.DeploymentName = "web" })
		await(t, "the rename", func() bool { return exists("web") && !exists("site") })
		ktest.Delete[*v1alpha1.Foo](env, "site")
		await(t, "the Foo to go", func() bool { return !ktest.Exists[*v1alpha1.Foo](env, "site") })
	})
	return <-started
}

// scrape asks for metrics with a valid token that lacks the right to them.
func scrape(t testing.TB, env *ktest.Env, m *controller.Manager) {
	accounts := env.Clientset().CoreV1().ServiceAccounts(env.Namespace())
	_, err := accounts.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "scraper"}}, metav1.CreateOptions{})
	must(t, err)
	token, err := accounts.CreateToken(t.Context(), "scraper", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	url, stop, err := app.Endpoint{Address: "127.0.0.1:0", Secure: new(true)}.Start(m, http.NotFoundHandler())
	must(t, err)
	defer stop()
	client, err := rest.HTTPClientFor(&rest.Config{BearerToken: token.Status.Token, TLSClientConfig: rest.TLSClientConfig{Insecure: true}})
	must(t, err)
	defer client.CloseIdleConnections()
	resp, err := client.Get(url + "/metrics")
	must(t, err)
	defer resp.Body.Close()
	equal(t, "status", resp.StatusCode, http.StatusForbidden) // It is 503 if a review fails.
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
