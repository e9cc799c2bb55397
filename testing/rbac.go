package ktest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/internal/rbac"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// Rights is what the controllers may do, and what they have needed in the tests
// that passed it to [RBAC]. Parallel tests can share one. Its fields must not
// change after the first use. docs/rbac.md has the rules and the limits.
type Rights struct {
	// Manifests are YAML or JSON files and folders with Roles, ClusterRoles and
	// their bindings. Other kinds are ignored. If there is no binding, every role
	// counts. With no manifests, all is allowed and only recorded.
	Manifests []string
	// ServiceAccount is whose bindings count, as "name" or "namespace/name". It
	// defaults to the only one that they name.
	ServiceAccount string

	once   sync.Once
	ledger *rbac.Ledger
	err    error
}

// RBAC enforces the permissions in rights, as a cluster would. A request that they
// do not cover is forbidden, and fails the test with the rule to add. A Role or
// RoleBinding with no namespace is in the test's. If rights is nil, it changes nothing.
func RBAC(rights *Rights) Option { return func(s *settings) { s.permissions = rights } }

// Unused returns what the manifests grant and no test has needed so far, sorted,
// such as "ClusterRole foo: delete deployments.apps". A wildcard is always
// listed. If the manifests cannot be used, the only entry says why.
func (r *Rights) Unused() []string {
	ledger, err := r.load()
	if err != nil {
		return []string{err.Error()}
	}
	return ledger.Unused()
}

// Least returns the rules that the tests have needed so far, as the YAML of a
// role's field "rules". They are limited to names only where the manifests are.
func (r *Rights) Least() string {
	ledger, _ := r.load() // A test has failed with the error, if any request was made.
	return ledger.Least()
}

// load returns a Ledger that only records, if there is an error.
func (r *Rights) load() (*rbac.Ledger, error) {
	r.once.Do(func() {
		r.ledger = rbac.Recorder()
		if len(r.Manifests) == 0 {
			return
		}
		if ledger, err := rbac.Load(r.Manifests, r.ServiceAccount); err != nil {
			r.err = fmt.Errorf("cannot use the RBAC manifests: %w", err)
		} else {
			r.ledger = ledger
		}
	})
	return r.ledger, r.err
}

// authorize is asked before each request of a controller.
func (e *Env) authorize(r wire.Request) error {
	if e.settings.permissions == nil {
		return nil
	}
	if list, streamed := rbac.Fallback(r); streamed {
		e.permits(list, r, ", which a watch falls back on where the server cannot stream")
	}
	need := rbac.Before(r)
	if e.permits(need, r, "") {
		return nil
	}
	// Clients read the missing permission from these words, which are the real server's.
	reason := fmt.Sprintf("User %q cannot %s resource %q in API group %q", controllerAgent, need.Verb, need.Resource, need.Group)
	resource, _, _ := strings.Cut(need.Resource, "/")
	return apierrors.NewForbidden(schema.GroupResource{Group: need.Group, Resource: resource}, need.Name, errors.New(reason))
}

// authorizeResult is called for each completed request of a controller.
func (e *Env) authorizeResult(r wire.Request) {
	if create, created := rbac.After(r); created && e.settings.permissions != nil {
		e.permits(create, r, ", which an "+r.Verb+" of a new object needs")
	}
}

// permits reports whether need is granted, and fails the test if not.
func (e *Env) permits(need rbac.Need, r wire.Request, why string) bool {
	ledger, err := e.settings.permissions.load()
	if err != nil && e.first("rbac manifests") {
		e.found("%v", err)
	}
	if ledger.Allows(need, e.namespace) {
		return true
	}
	if e.first("rbac " + need.String()) {
		remedy := "add the rule " + need.Rule()
		if need.Namespace == "" {
			remedy += " to a ClusterRole that has a ClusterRoleBinding"
		}
		if near, ok := ledger.Near(need); ok {
			remedy += "\nit is not covered by " + near
		}
		e.found("the controller lacks permission to %s%s%s\n%s", need.Permission, target(need, r), why, remedy)
	}
	return false
}

func target(need rbac.Need, r wire.Request) (text string) {
	if name := cmp.Or(need.Name, r.Name); name != "" {
		text = fmt.Sprintf(" %q", name)
	}
	if r.Namespace != "" {
		text += " in namespace " + r.Namespace
	}
	return text
}
