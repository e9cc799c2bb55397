package rbac_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/evenkeel-dev/evenkeel/testing/internal/rbac"
)

func loadText(t *testing.T, path, text string) (*rbac.Ledger, error) {
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return rbac.Load([]string{path}, "")
}

const fuzzedRole = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: r, labels: {a: b}}\n"

func FuzzTheLeastRulesOfAnyRoleAllowWhatItAllowed(f *testing.F) {
	f.Add(fuzzedRole+`rules: [{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`, "no", "1e3", "")
	f.Add(fuzzedRole+`rules: [{apiGroups: [apps], resources: ["*/scale"], resourceNames: ["a: b"], verbs: [get]}]`, "apps", "x/scale", "a: b")
	f.Add(fuzzedRole+"rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]\n---\n"+strings.Replace(fuzzedRole, "name: r", "name: all", 1)+
		"aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}\n---\n"+
		"{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: ClusterRole, name: all}, subjects: [{kind: ServiceAccount, name: s}]}", "", "pods", "p")
	path := filepath.Join(f.TempDir(), "rbac.yaml")
	f.Fuzz(func(t *testing.T, text, group, resource, name string) {
		need := rbac.Need{Permission: rbac.Permission{Verb: "get", Group: group, Resource: resource}, Namespace: "home", Name: name}
		given, err := loadText(t, path, text)
		if err != nil || !utf8.ValidString(group+" "+resource+" "+name) || !given.Allows(need, "home") {
			return
		}
		least, err := loadText(t, path, fuzzedRole+given.Least())
		if err != nil {
			t.Fatalf("%s\n%v", given.Least(), err)
		}
		other := need
		other.Verb = "delete"
		if !least.Allows(need, "home") || least.Allows(other, "home") {
			t.Errorf("this is not the least for %+v:\n%s", need, given.Least())
		}
	})
}
