package rbac_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/internal/rbac"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func clusterRole(name, rule string) string {
	return document("ClusterRole", "", name, "rules: ["+rule+"]")
}

func reader(resource string) string {
	return clusterRole(resource, `{apiGroups: [""], resources: [`+resource+`], verbs: [get]}`)
}

func bind(role, subject string) string {
	return document("ClusterRoleBinding", "", role, "roleRef: {kind: ClusterRole, name: "+role+"}\nsubjects: ["+subject+"]")
}

func TestOnlyTheAccountsBindingsCount(t *testing.T) {
	roles := reader("pods") + reader("secrets") + reader("nodes")
	a, b := bind("pods", "{kind: ServiceAccount, name: a}"), bind("secrets", "{kind: ServiceAccount, name: b}")
	for name, c := range map[string]struct{ text, account, want string }{
		"no bindings":         {roles, "", "nodes pods secrets"},
		"the only account":    {roles + a, "", "pods"},
		"a named account":     {roles + a + b, "b", "secrets"},
		"a group":             {roles + a + bind("nodes", `{kind: Group, name: "system:serviceaccounts"}`), "", "nodes pods"},
		"only a group":        {roles + bind("nodes", `{kind: Group, name: "system:authenticated"}`), "a", "nodes"},
		"a namespace in one":  {roles + a + bind("nodes", "{kind: ServiceAccount, name: a, namespace: x}"), "", "nodes pods"},
		"another's lost role": {roles + a + bind("view", "{kind: User, name: someone}"), "", "pods"},
		"a custom kind":       {roles + a + "apiVersion: iam.example.com/v1\nkind: Role\nmetadata: {name: a}\nspec: {}\n", "", "pods"},
		"a cycle": {reader("pods") + bind("x", "{kind: ServiceAccount, name: a}") +
			document("ClusterRole", "", "x", "aggregationRule: {clusterRoleSelectors: [{}]}") +
			document("ClusterRole", "", "y", "aggregationRule: {clusterRoleSelectors: [{}]}"), "", "pods"},
	} {
		t.Run(name, func(t *testing.T) {
			ledger, err := rbac.Load([]string{write(t, c.text)}, c.account)
			check(t, err)
			var got []string
			for _, resource := range []string{"nodes", "pods", "secrets"} {
				if ledger.Allows(need("get", "", resource, "x", "a"), "home") {
					got = append(got, resource)
				}
			}
			if strings.Join(got, " ") != c.want {
				t.Errorf("may get %v, want %s", got, c.want)
			}
		})
	}
}

func TestBadManifestsAreRefusedWithTheCause(t *testing.T) {
	const robot = "{kind: ServiceAccount, name: robot}"
	pods, many := reader("pods"), "["+strings.Repeat("a,", 1000)+"]"
	for _, c := range []struct{ text, account, want string }{
		{"", "", "there is no Role or ClusterRole in "},
		{"kind: [", "", "rbac.yaml:"},
		{pods + pods, "", "rbac.yaml:6: ClusterRole pods: it is at "},
		{strings.Replace(pods, "/v1", "/v1beta1", 1), "", "want rbac.authorization.k8s.io/v1"},
		{strings.Replace(pods, "rbac.authorization.k8s.io/", "", 1), "", "apiVersion is v1"},
		{strings.Replace(pods, "ClusterRole", "Clusterrole", 1), "", "want the kind Role, ClusterRole"},
		{clusterRole("", ""), "", "the ClusterRole has no name"},
		{clusterRole("a", `{apiGroups: [""], resources: [pods], resourceName: [a], verbs: [get]}`), "", `unknown field "rules[0].resourceName"`},
		{clusterRole("a", `{apiGroups: [""], resources: [pods], verbs: get}`), "", "rules.verbs"},
		{clusterRole("a", `{apiGroups: [""], resources: [pods]}`), "", "rules[0] has no verbs"},
		{clusterRole("a", `{resources: [pods], verbs: [get]}`), "", "rules[0] has no apiGroups"},
		{clusterRole("a", `{apiGroups: [""], verbs: [get]}`), "", "rules[0] has no resources"},
		{clusterRole("a", `{nonResourceURLs: [/a], resources: [pods], verbs: [get]}`), "", "split it"},
		{clusterRole("a", fmt.Sprintf("{apiGroups: %s, resources: %[1]s, verbs: %[1]s}", many)), "", "the limit of 100000"},
		{document("Role", "", "a", "rules: [{nonResourceURLs: [/a], verbs: [get]}]"), "", "only a ClusterRole can grant"},
		{document("Role", "", "a", "aggregationRule: {}"), "", "only a ClusterRole can have"},
		{document("ClusterRole", "", "a", "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}"), "", "selects no ClusterRole"},
		{document("ClusterRole", "", "a", "aggregationRule: {clusterRoleSelectors: [{matchExpressions: [{key: a, operator: Is}]}]}"), "", `"Is"`},
		{bind("view", robot), "", "ClusterRole view is not in the manifests"},
		{document("Role", "x", "a", "") + document("RoleBinding", "y", "a", "roleRef: {kind: Role, name: a}\nsubjects: ["+robot+"]"), "", "Role y/a is not in"},
		{document("ClusterRoleBinding", "", "a", "roleRef: {kind: Role, name: a}"), "", `roleRef.kind is "Role"`},
		{document("RoleBinding", "", "a", "roleRef: {kind: Role}"), "", "roleRef has no name"},
		{document("RoleBinding", "", "a", "roleRef: {apiGroup: rbac, kind: Role, name: a}"), "", `roleRef.apiGroup is "rbac"`},
		{pods + bind("pods", "{kind: Serviceaccount, name: a}"), "", "want ServiceAccount, User or Group"},
		{pods + bind("pods", "{kind: User}"), "", "subjects[0] has no name"},
		{pods + bind("pods", "{kind: ServiceAccount, name: a, apiGroup: rbac.authorization.k8s.io}"), "", "leave it out"},
		{pods + bind("pods", ""), "", "no binding names a ServiceAccount"},
		{pods + bind("pods", robot+", {kind: ServiceAccount, name: b, namespace: x}"), "", "[robot x/b]; name one"},
		{pods + bind("pods", robot), "robt", `no binding is for the ServiceAccount "robt"; they name [robot]`},
		{pods, "robot", "no binding is for"},
	} {
		if _, err := rbac.Load([]string{write(t, c.text)}, c.account); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error with %q, for\n%.300s", err, c.want, c.text)
		}
	}
}
