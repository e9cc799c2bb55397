package rbac_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

var verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// generator makes manifests and requests from few words, so that they often meet.
type generator struct {
	*rand.Rand
	home, other string
}

func one[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) some(most int, choices ...string) (chosen []string) {
	for range 1 + g.IntN(most) {
		chosen = append(chosen, one(g, choices...))
	}
	return chosen
}

func (g generator) rules() (rules []rbacv1.PolicyRule) {
	for range 1 + g.IntN(4) {
		rule := rbacv1.PolicyRule{
			Verbs:     g.some(5, append([]string{"*", "apply", "patch", "update"}, verbs...)...),
			APIGroups: g.some(3, "", "", "*", "apps", "coordination.k8s.io"),
			Resources: g.some(5, "*", "*/status", "*/scale", "*/*", "deployments/*", "configmaps", "leases", "deployments",
				"deployments/status", "namespaces", "namespaces/status", "nodes", "serviceaccounts", "serviceaccounts/token"),
		}
		if g.IntN(3) == 0 {
			rule.ResourceNames = g.some(3, "a", "b", "*", g.home, g.other)
		}
		rules = append(rules, rule)
	}
	return rules
}

func (g generator) manifests() (text string) {
	robot := rbacv1.Subject{Kind: "ServiceAccount", Name: "robot", Namespace: g.home}
	for i := range 6 {
		name, namespace := fmt.Sprint(g.home, "-", i), one(g, "", g.other)
		subjects := []rbacv1.Subject{robot}
		if i > 0 {
			subjects[0] = one(g, robot, robot,
				rbacv1.Subject{Kind: "User", Name: "system:serviceaccount:" + g.home + ":robot"},
				rbacv1.Subject{Kind: "Group", Name: "system:serviceaccounts:" + g.home},
				rbacv1.Subject{Kind: "User", Name: "robot"},
				rbacv1.Subject{Kind: "ServiceAccount", Name: "robot", Namespace: g.other},
				rbacv1.Subject{Kind: "ServiceAccount", Name: "stranger", Namespace: g.home})
		}
		kind := one(g, "ClusterRoleBinding", "RoleBinding", "RoleBinding")
		if kind == "ClusterRoleBinding" {
			namespace = ""
		} else if i > 0 && g.IntN(4) == 0 {
			subjects[0] = rbacv1.Subject{Kind: "ServiceAccount", Name: "robot"} // That of the binding's namespace.
		}
		if kind == "RoleBinding" && g.IntN(2) == 0 {
			text += role("Role", namespace, name, g.rules()) + binding(kind, namespace, name, "Role", name, subjects)
		} else {
			text += role("ClusterRole", "", name, g.rules()) + binding(kind, namespace, name, "ClusterRole", name, subjects)
		}
	}
	return text
}

func role(kind, namespace, name string, rules []rbacv1.PolicyRule) string {
	return document(kind, namespace, name, "rules: "+inJSON(rules))
}

func binding(kind, namespace, name, roleKind, roleName string, subjects []rbacv1.Subject) string {
	return document(kind, namespace, name, fmt.Sprintf("roleRef: {kind: %s, name: %s}\nsubjects: %s", roleKind, roleName, inJSON(subjects)))
}

func document(kind, namespace, name, rest string) string {
	return fmt.Sprintf("apiVersion: rbac.authorization.k8s.io/v1\nkind: %s\nmetadata: {namespace: %q, name: %q}\n%s\n---\n", kind, namespace, name, rest)
}

func inJSON[T any](value T) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}

type served struct {
	version, kind, plural string
	namespaced            bool
	subresources          []string
}

var resources = []served{
	{"v1", "ConfigMap", "configmaps", true, nil},
	{"v1", "ServiceAccount", "serviceaccounts", true, []string{"token"}},
	{"v1", "Namespace", "namespaces", false, []string{"status", "finalize"}},
	{"v1", "Node", "nodes", false, []string{"status"}},
	{"apps/v1", "Deployment", "deployments", true, []string{"status", "scale"}},
	{"coordination.k8s.io/v1", "Lease", "leases", true, nil},
}

// call returns a request that changes nothing.
func (g generator) call() call {
	if g.IntN(25) == 0 {
		return call{http.MethodPost, "/apis/" + one(g, "authorization.k8s.io/v1/selfsubjectaccessreviews", "authorization.k8s.io/v1/selfsubjectrulesreviews",
			"authentication.k8s.io/v1/selfsubjectreviews", "authentication.k8s.io/v1/tokenreviews"), "application/json", "{}"}
	}
	r, name := one(g, resources...), one(g, "a", "b")
	verb := one(g, append([]string{"apply", "apply", "update"}, verbs...)...)
	to := url.URL{Path: "/apis/" + r.version}
	if r.version == "v1" {
		to.Path = "/api/v1"
	}
	if r.kind == "Namespace" {
		name = one(g, "a", g.home, g.other)
	}
	reads := verb == "list" || verb == "watch"
	if r.namespaced && (!reads || g.IntN(3) > 0) {
		to.Path += "/namespaces/" + one(g, g.home, g.other)
	}
	to.Path = path.Join(to.Path, r.plural)
	query := url.Values{"dryRun": {"All"}, "fieldManager": {"test"}}
	switch {
	case verb == "watch" && g.IntN(3) == 0:
		to.Path += "/" + name
	case reads || verb == "deletecollection":
		query.Set("fieldSelector", strings.ReplaceAll(one(g, "", "metadata.name=N", "metadata.name==N", "metadata.name!=N", "metadata.namespace=N"), "N", name))
	case len(r.subresources) > 0 && g.IntN(2) == 0:
		to.Path = path.Join(to.Path, name, one(g, r.subresources...))
	case verb != "create":
		to.Path += "/" + name
	}
	c := call{method: http.MethodGet, contentType: "application/json"}
	body := fmt.Sprintf(`{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}}`, r.version, r.kind, name)
	if r.kind == "Deployment" { // It must be valid, or the answer would not tell that it is new.
		body = strings.TrimSuffix(body, "}") + `, "spec": {"selector": {"matchLabels": {"a": "b"}}, "template":
			{"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}}}`
	}
	switch verb {
	case "watch":
		query.Set("watch", "true")
		query.Set("resourceVersion", "0")
	case "create":
		c.method, c.body = http.MethodPost, body
	case "update":
		c.method, c.body = http.MethodPut, body
	case "patch":
		c.method, c.contentType, c.body = http.MethodPatch, "application/merge-patch+json", "{}"
	case "apply":
		c.method, c.contentType, c.body = http.MethodPatch, "application/apply-patch+yaml", body
	case "delete", "deletecollection":
		c.method = http.MethodDelete
	}
	to.RawQuery = query.Encode()
	c.url = to.String()
	return c
}
