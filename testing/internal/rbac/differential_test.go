package rbac_test

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
	"github.com/evenkeel-dev/evenkeel/testing/internal/rbac"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

var plane = controlplane.Shared{Options: controlplane.Options{Controllers: []string{"clusterrole-aggregation"}}}

func TestMain(m *testing.M) {
	defer plane.Stop()
	m.Run()
}

// Real requests are sent, and not access reviews, so that what the server makes
// of a URL is compared too.
func TestTheLedgerAgreesWithTheRealAuthorizer(t *testing.T) {
	const seeds, requests = 25, 100
	cp := plane.Get(t)
	allowed, refused := map[string]int{}, map[string]int{}
	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), populated(t, cp), populated(t, cp)}
		text := g.manifests()
		path := write(t, text)
		install(t, cp, g.home, path)
		ledger, err := rbac.Load([]string{path}, g.home+"/robot")
		check(t, err)
		admin, robot := clientOf(t, cp, ""), clientOf(t, cp, "system:serviceaccount:"+g.home+":robot")

		for range requests {
			c := g.call()
			r := c.send(t, robot)
			got, want, what := ledger.Allows(rbac.Before(r), g.home), r.Code != http.StatusForbidden, r.Verb
			if got && (r.Verb == "apply" || r.Verb == "update") {
				if create, creates := rbac.After(c.send(t, admin)); creates {
					got, what = ledger.Allows(create, g.home), r.Verb+" that creates"
				}
			}
			if got != want {
				t.Fatalf("seed %d: %s %s is allowed: %v, but the server answers %d; the test's namespace is %s\n%s", seed, c.method, c.url, got, r.Code, g.home, text)
			}
			map[bool]map[string]int{true: allowed, false: refused}[want][what]++
		}
	}
	t.Logf("allowed %v\nrefused %v", allowed, refused)
	for _, what := range append([]string{"apply", "apply that creates", "update that creates"}, verbs...) {
		if allowed[what] == 0 || refused[what] == 0 {
			t.Errorf("%s was not both allowed and refused", what)
		}
	}
}

func TestAggregationAgreesWithTheRealController(t *testing.T) {
	const path = "../../testdata/rbac/aggregated.yaml"
	cp := plane.Get(t)
	home := cp.Namespace(t)
	install(t, cp, home, path)
	ledger, err := rbac.Load([]string{path}, "")
	check(t, err)
	user := "system:serviceaccount:" + home + ":robot"
	await(t, cp, user, authorizationv1.ResourceAttributes{Verb: "get", Resource: "secrets", Namespace: home}) // The last to arrive.
	for resource, want := range map[string]bool{"configmaps": true, "secrets": true, "pods": false, "services": false} {
		r := call{method: http.MethodGet, url: "/api/v1/namespaces/" + home + "/" + resource + "/a"}.send(t, clientOf(t, cp, user))
		if got := ledger.Allows(rbac.Before(r), home); got != want || (r.Code != http.StatusForbidden) != want {
			t.Errorf("get %s is allowed: %v, and the server answers %d; want %v of both", resource, got, r.Code, want)
		}
	}
}

// populated returns a namespace with the ConfigMap "a".
func populated(t *testing.T, cp *controlplane.ControlPlane) string {
	namespace := cp.Namespace(t)
	_, err := kubernetes.NewForConfigOrDie(cp.Config()).CoreV1().ConfigMaps(namespace).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}}, metav1.CreateOptions{})
	check(t, err)
	return namespace
}

// install applies a file as "kubectl apply -n home" would, and waits until it is in force.
func install(t *testing.T, cp *controlplane.ControlPlane, home, path string) {
	// The authorizer has a cache for each of the four kinds, and each fills in order.
	marker := home + "-marker"
	rule := []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"markers"}, Verbs: []string{"get"}}}
	subjects := []rbacv1.Subject{{Kind: "User", Name: marker}}
	documents, err := manifest.Read(path, write(t, role("Role", "", marker, rule)+binding("RoleBinding", "", marker, "Role", marker, subjects)))
	check(t, err)
	for _, d := range documents {
		resource, _ := meta.UnsafeGuessKindToResource(d.Object.GroupVersionKind())
		if d.Object.GetNamespace() == "" && !strings.HasPrefix(d.Object.GetKind(), "Cluster") {
			d.Object.SetNamespace(home)
		}
		_, err := dynamic.NewForConfigOrDie(cp.Config()).Resource(resource).Namespace(d.Object.GetNamespace()).
			Apply(t.Context(), d.Object.GetName(), d.Object, metav1.ApplyOptions{FieldManager: "test", Force: true})
		check(t, err)
	}
	await(t, cp, marker, authorizationv1.ResourceAttributes{Verb: "get", Resource: "markers", Namespace: home})
	_, err = cp.User(t.Context(), marker) // It waits for a ClusterRole and its binding.
	check(t, err)
}

func await(t *testing.T, cp *controlplane.ControlPlane, user string, permission authorizationv1.ResourceAttributes) {
	reviews := kubernetes.NewForConfigOrDie(cp.Config()).AuthorizationV1().SubjectAccessReviews()
	question := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &permission}}
	check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		answer, err := reviews.Create(ctx, question, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	}))
}

type client struct {
	*http.Client
	host string
}

func clientOf(t *testing.T, cp *controlplane.ControlPlane, user string) client {
	config := cp.Config()
	config.Impersonate.UserName = user
	c, err := rest.HTTPClientFor(config)
	check(t, err)
	return client{c, config.Host}
}

type call struct{ method, url, contentType, body string }

// send returns the request as the fixture's hooks see it.
func (c call) send(t *testing.T, as client) (seen wire.Request) {
	req, err := http.NewRequestWithContext(t.Context(), c.method, as.host+c.url, strings.NewReader(c.body))
	check(t, err)
	req.Header.Set("Content-Type", c.contentType)
	w := wire.Wire{Judge: func(wire.Request) wire.Verdict { return wire.Verdict{} }, Done: func(r wire.Request) { seen = r }}
	resp, err := w.Wrap(as.Transport).RoundTrip(req)
	check(t, err)
	check(t, resp.Body.Close())
	return seen
}
