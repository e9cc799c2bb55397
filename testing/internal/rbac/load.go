package rbac

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

// maxGrants bounds the product of a rule's lists, which a small file can make huge.
const maxGrants = 100_000

// Recorder returns a Ledger that allows everything.
func Recorder() *Ledger { return &Ledger{uses: map[use]bool{}} }

// Load returns a Ledger of what the manifests grant to a ServiceAccount. If
// there are no bindings and no account is named, every role counts.
func Load(paths []string, serviceAccount string) (*Ledger, error) {
	documents, err := manifest.Read(paths...)
	if err != nil {
		return nil, err
	}
	p, err := decode(documents)
	if err != nil {
		return nil, err
	}
	if len(p.roles)+len(p.bindings) == 0 {
		return nil, fmt.Errorf("there is no Role or ClusterRole in %s", strings.Join(paths, ", "))
	}
	bound, err := p.bound(serviceAccount)
	if err != nil {
		return nil, err
	}
	l := Recorder()
	for _, b := range bound {
		sources, err := p.sources(b.role, map[id]bool{})
		if err != nil {
			return nil, err
		}
		for _, r := range sources {
			if err := l.grant(r, b.where); err != nil {
				return nil, err
			}
		}
	}
	l.enforces, l.used = true, make([]bool, len(l.grants))
	return l, nil
}

type boundRole struct {
	role  role
	where scope
}

func (p *policy) bound(serviceAccount string) (bound []boundRole, _ error) {
	if len(p.bindings) == 0 && serviceAccount == "" {
		for _, r := range p.roles {
			bound = append(bound, boundRole{r, r.scope()})
		}
		return bound, nil
	}
	who, err := p.choose(serviceAccount)
	if err != nil {
		return nil, err
	}
	for _, b := range p.bindings {
		if !b.appliesTo(who) {
			continue
		}
		ref := id{kind: b.spec.RoleRef.Kind, name: b.spec.RoleRef.Name}
		if ref.kind == roleKind {
			ref.namespace = b.namespace
		}
		i := slices.IndexFunc(p.roles, func(r role) bool { return r.id == ref })
		if i < 0 {
			return nil, b.errorf("%s is not in the manifests; if the cluster provides it, add a file with its rules", ref)
		}
		bound = append(bound, boundRole{p.roles[i], b.scope()})
	}
	return bound, nil
}

// sources returns the roles whose rules r has. The cluster overwrites the rules
// of a ClusterRole that aggregates others.
func (p *policy) sources(r role, visited map[id]bool) (sources []role, _ error) {
	if visited[r.id] {
		return nil, nil
	}
	visited[r.id] = true
	if r.spec.AggregationRule == nil {
		return []role{r}, nil
	}
	selects := false
	for _, s := range r.spec.AggregationRule.ClusterRoleSelectors {
		selector, err := metav1.LabelSelectorAsSelector(&s)
		if err != nil {
			return nil, r.errorf("aggregationRule: %w", err)
		}
		for _, part := range p.roles {
			if part.kind != clusterRoleKind || part.id == r.id || !selector.Matches(labels.Set(part.spec.Labels)) {
				continue
			}
			more, err := p.sources(part, visited)
			if err != nil {
				return nil, err
			}
			sources, selects = append(sources, more...), true
		}
	}
	if !selects {
		return nil, r.errorf("its aggregationRule selects no ClusterRole in the manifests; add those that it gets its rules from")
	}
	return sources, nil
}

func (l *Ledger) grant(r role, where scope) error {
	g := grant{scope: where, role: r.String()}
	for _, rule := range r.spec.Rules {
		names := rule.ResourceNames
		if g.named = len(names) > 0; !g.named {
			names = []string{""}
		}
		for permission := range permissionsIn(rule) {
			for _, name := range names {
				if len(l.grants) == maxGrants {
					return r.errorf("the roles grant more than the limit of %d combinations of verb, resource and name", maxGrants)
				}
				g.Permission, g.name = permission, name
				l.grants = append(l.grants, g)
			}
		}
	}
	return nil
}

func permissionsIn(rule rbacv1.PolicyRule) iter.Seq[Permission] {
	return func(yield func(Permission) bool) {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					if !yield(Permission{verb, group, resource}) {
						return
					}
				}
			}
		}
	}
}
