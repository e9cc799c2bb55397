package leader_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
)

func without(verbs []string, verb string) []string {
	return slices.DeleteFunc(slices.Clone(verbs), func(v string) bool { return v == verb })
}

// wantRefusal wants none if there are no parts.
func (c *cluster) wantRefusal(err error, parts ...string) {
	c.Helper()
	_, refused := errors.AsType[elect.Refusal](err)
	if len(parts) == 0 {
		c.must(err)
	} else if !refused || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		c.Errorf("got %v, want a refusal with %q", err, parts)
	}
}

func TestTheCheckRefusesOnlyWhatWouldStopAnElectorAndStoresNothing(t *testing.T) {
	c := onRealServer(t)
	admin, verbs := c.config, []string{"get", "watch", "create", "update"}
	check := func(needed ...string) {
		for _, missing := range verbs {
			c.grant(without(verbs, missing)...)
			err := elect.CheckPermission(t.Context(), c.config, c.options.Namespace, leaseName)
			if slices.Contains(needed, missing) {
				c.wantRefusal(err, "cannot "+missing+` resource "leases"`, "resourceNames: [lock], verbs: [get, watch, create, update]")
			} else {
				c.wantRefusal(err)
			}
		}
	}
	check("get", "create", "update")
	c.wantRefusal(elect.CheckPermission(t.Context(), admin, "absent", leaseName), "create that namespace")
	if list, err := c.leases.List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) > 0 {
		t.Fatalf("there are the Leases %v: %v", list, err)
	}
	c.config = admin
	term := c.start().leads()
	check("get", "update")
	c.must(term.Check())
}

func TestTheCheckForShardsNeedsEveryVerbOnEveryName(t *testing.T) {
	c := onRealServer(t)
	verbs := []string{"get", "list", "watch", "create", "update", "patch", "delete"}
	check := func(verbs []string, names ...string) error {
		config, err := plane.Get(t).User(t.Context(), c.options.Namespace, rbacv1.PolicyRule{
			APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, ResourceNames: names, Verbs: verbs,
		})
		c.must(err)
		return elect.CheckGroupPermission(t.Context(), config, c.options.Namespace, leaseName)
	}
	for _, missing := range verbs {
		c.wantRefusal(check(without(verbs, missing)), "cannot "+missing+` resource "leases"`, strings.Join(verbs, ", "))
	}
	c.wantRefusal(check(verbs, leaseName), "no resourceNames")
	c.wantRefusal(check(verbs))
	if list, err := c.leases.List(t.Context(), metav1.ListOptions{}); err != nil || len(list.Items) > 0 {
		t.Errorf("there are the Leases %v: %v", list, err)
	}
}
