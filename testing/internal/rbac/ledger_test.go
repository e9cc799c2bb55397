package rbac_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/rbac"
)

func need(verb, group, resource, namespace, name string) rbac.Need {
	return rbac.Need{Permission: rbac.Permission{Verb: verb, Group: group, Resource: resource}, Namespace: namespace, Name: name}
}

func load(t testing.TB, text string) *rbac.Ledger {
	t.Helper()
	ledger, err := rbac.Load([]string{write(t, text)}, "")
	check(t, err)
	return ledger
}

func TestUnusedListsEachVerbAndNameAndEveryWildcard(t *testing.T) {
	ledger := load(t, clusterRole("a", `
  {apiGroups: [apps], resources: [deployments, deployments/scale], verbs: [get, patch]},
  {apiGroups: [""], resources: [secrets], resourceNames: [key, spare], verbs: [get]},
  {apiGroups: [""], resources: [pods], verbs: ["*"]},
  {nonResourceURLs: [/metrics], verbs: [get]}`))
	for _, n := range []rbac.Need{
		need("get", "apps", "deployments", "x", "a"), need("patch", "apps", "deployments/scale", "x", "a"),
		need("get", "", "secrets", "x", "key"), need("get", "", "pods", "x", "a"),
	} {
		ledger.Allows(n, "home")
	}
	want := []string{
		"ClusterRole a: * pods",
		"ClusterRole a: get deployments.apps/scale",
		"ClusterRole a: get secrets named spare",
		"ClusterRole a: patch deployments.apps",
	}
	if got := ledger.Unused(); !slices.Equal(got, want) {
		t.Errorf("unused = %q, want %q", got, want)
	}
}

func TestLeastIsCompactAndKeepsTheManifestsLimits(t *testing.T) {
	ledger := load(t, clusterRole("a", `{apiGroups: ["", apps], resources: [pods, services, deployments], verbs: ["*"]}`)+
		document("Role", "", "b", `rules: [{apiGroups: [""], resources: [secrets], resourceNames: ["no", "1", spare], verbs: ["*"]}]`))
	for _, n := range []rbac.Need{
		need("delete", "", "services", "x", "a"), need("list", "", "services", "", ""), need("list", "", "pods", "home", ""),
		need("delete", "", "pods", "x", "b"), need("get", "", "secrets", "home", "no"), need("get", "", "secrets", "home", "1"),
		need("patch", "batch", "jobs", "home", "refused"), need("create", "authorization.k8s.io", "selfsubjectaccessreviews", "", ""),
	} {
		ledger.Allows(n, "home")
	}
	const want = `rules:
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list, delete]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  # A Role is enough for the rest.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: ["1", "no"]
    verbs: [get]
`
	if got := ledger.Least(); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestLeastGrantsAllThatWasNeededAndNothingElseInAnyOrder(t *testing.T) {
	for seed := range uint64(100) {
		g := generator{rand.New(rand.NewPCG(seed, 1)), "home", "other"}
		path := write(t, g.manifests())
		needs := make([]rbac.Need, 1+g.IntN(200))
		for i := range needs {
			needs[i] = need(one(g, verbs...), one(g, "", "apps"), one(g, "configmaps", "deployments", "deployments/status"), one(g, "", "home", "other"), one(g, "", "a", "b"))
		}
		least := func() string {
			ledger, err := rbac.Load([]string{path}, "home/robot")
			check(t, err)
			for _, i := range g.Perm(len(needs)) {
				ledger.Allows(needs[i], "home")
			}
			return ledger.Least()
		}
		rules := least()
		if again := least(); again != rules {
			t.Fatalf("seed %d: the order matters:\n%s\n%s", seed, rules, again)
		}
		pasted := load(t, document("ClusterRole", "", "least", rules))
		for _, n := range needs {
			if !pasted.Allows(n, "home") {
				t.Fatalf("seed %d: %+v is not in\n%s", seed, n, rules)
			}
		}
		if unused := pasted.Unused(); len(unused) > 0 {
			t.Fatalf("seed %d: unused: %s", seed, strings.Join(unused, "; "))
		}
	}
}

func BenchmarkARequestUnderFoosPermissions(b *testing.B) {
	ledger, err := rbac.Load([]string{"../../../examples/foo/deploy"}, "")
	check(b, err)
	n := need("patch", "apps", "deployments", "home", "site")
	for b.Loop() {
		if !ledger.Allows(n, "home") {
			b.Fatal("refused")
		}
	}
}
