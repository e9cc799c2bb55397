package rbac

import (
	"slices"
	"strings"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
)

// basicUser is what the role system:basic-user grants to every authenticated user.
var basicUser = []Permission{
	{"create", "authorization.k8s.io", "selfsubjectaccessreviews"},
	{"create", "authorization.k8s.io", "selfsubjectrulesreviews"},
	{"create", "authentication.k8s.io", "selfsubjectreviews"},
}

// scope is where a binding applies: in one namespace if local, and otherwise in all.
type scope struct {
	local bool
	// namespace is empty for the test's.
	namespace string
}

func (s scope) holds(namespace, home string) bool {
	return !s.local || namespace != "" && (namespace == s.namespace || s.namespace == "" && namespace == home)
}

// grant is one verb, resource and name of a rule. The permission may have wildcards.
type grant struct {
	Permission
	scope
	named bool
	name  string
	role  string
}

func (g *grant) allows(n Need, home string) bool {
	return g.gives(n.Permission) && (!g.named || g.name == n.Name) && g.holds(n.Namespace, home)
}

func (g *grant) gives(r Permission) bool {
	return (g.Verb == r.Verb || g.Verb == rbacv1.VerbAll) && (g.Group == r.Group || g.Group == rbacv1.APIGroupAll) && g.covers(r.Resource)
}

func (g *grant) covers(resource string) bool {
	if g.Resource == resource || g.Resource == rbacv1.ResourceAll {
		return true
	}
	_, sub, hasSub := strings.Cut(resource, "/")
	granted, anyResource := strings.CutPrefix(g.Resource, "*/")
	return hasSub && anyResource && sub == granted
}

func (g *grant) hasWildcard() bool {
	return g.Verb == rbacv1.VerbAll || g.Group == rbacv1.APIGroupAll || g.Resource == rbacv1.ResourceAll || strings.HasPrefix(g.Resource, "*/")
}

func (g *grant) String() string {
	if g.named {
		return g.role + ": " + g.Permission.String() + " named " + g.name
	}
	return g.role + ": " + g.Permission.String()
}

// use is a permission that was needed. The names and namespaces in a test are arbitrary,
// so it is limited to one only where the manifests are.
type use struct {
	Permission
	local bool
	name  string
}

// Ledger knows what is granted and what was needed. It is safe for concurrent use.
type Ledger struct {
	enforces bool
	grants   []grant

	mu   sync.Mutex
	used []bool // by the index in grants
	uses map[use]bool
}

// Allows records n, and reports whether it is granted. home is the test's namespace.
func (l *Ledger) Allows(n Need, home string) bool {
	if slices.Contains(basicUser, n.Permission) {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	allowed, local, named := false, true, true
	for i := range l.grants {
		if g := &l.grants[i]; g.allows(n, home) {
			l.used[i], allowed = true, true
			local, named = local && g.local, named && g.named
		}
	}
	u := use{Permission: n.Permission, local: allowed && local}
	if allowed && named {
		u.name = n.Name
	}
	l.uses[u] = true
	return allowed || !l.enforces
}

// Near describes a grant of n's permission that is for another name or namespace, if there is one.
func (l *Ledger) Near(n Need) (string, bool) {
	for _, g := range l.grants {
		switch {
		case !g.gives(n.Permission):
		case g.named && n.Name == "":
			return g.String() + ", since the authorizer sees no name in this request", true
		case !g.local:
			return g.String(), true
		case g.namespace == "":
			return g.String() + ", in the test's namespace", true
		default:
			return g.String() + ", in namespace " + g.namespace, true
		}
	}
	return "", false
}

// Unused returns the grants that nothing has needed, sorted. No test needs all
// of a wildcard, so those are always among them.
func (l *Ledger) Unused() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var unused []string
	needed := map[string]bool{} // A role may be bound in several namespaces.
	for i, g := range l.grants {
		unused = append(unused, g.String())
		if l.used[i] && !g.hasWildcard() {
			needed[g.String()] = true
		}
	}
	slices.Sort(unused)
	return slices.DeleteFunc(slices.Compact(unused), func(g string) bool { return needed[g] })
}
