package rbac

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	strict "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/internal/manifest"
)

const (
	roleKind           = "Role"
	clusterRoleKind    = "ClusterRole"
	bindingKind        = "RoleBinding"
	clusterBindingKind = "ClusterRoleBinding"
)

// id tells one RBAC object from the others.
type id struct{ kind, namespace, name string }

func (i id) String() string {
	if i.namespace == "" {
		return i.kind + " " + i.name
	}
	return i.kind + " " + i.namespace + "/" + i.name
}

func (i id) scope() scope { return scope{i.kind == roleKind || i.kind == bindingKind, i.namespace} }

// origin is an object's identity, and the place where it was written.
type origin struct {
	id
	source string
}

func (o origin) errorf(format string, args ...any) error {
	return fmt.Errorf("%s: %s: %w", o.source, o.id, fmt.Errorf(format, args...))
}

// role is a Role or a ClusterRole, which has the same fields and one more.
type role struct {
	origin
	spec rbacv1.ClusterRole
}

// binding is a RoleBinding or a ClusterRoleBinding.
type binding struct {
	origin
	spec rbacv1.RoleBinding
}

// policy is the RBAC objects among some manifests.
type policy struct {
	roles    []role
	bindings []binding
}

func decode(documents []manifest.Document) (*policy, error) {
	p, seen := &policy{}, map[id]string{}
	for _, d := range documents {
		gvk := d.Object.GroupVersionKind()
		o := origin{id{gvk.Kind, d.Object.GetNamespace(), d.Object.GetName()}, d.Source}
		if !o.scope().local {
			o.namespace = "" // The server drops it.
		}
		known := slices.Contains([]string{roleKind, clusterRoleKind, bindingKind, clusterBindingKind}, gvk.Kind)
		switch {
		case gvk.Group != rbacv1.GroupName && (!known || strings.Contains(gvk.Group, ".")):
			continue // A custom kind may be called Role, too.
		case gvk.GroupVersion() != rbacv1.SchemeGroupVersion:
			return nil, o.errorf("apiVersion is %s, want %s", gvk.GroupVersion(), rbacv1.SchemeGroupVersion)
		case !known:
			return nil, o.errorf("want the kind Role, ClusterRole, RoleBinding or ClusterRoleBinding")
		case o.name == "":
			return nil, fmt.Errorf("%s: the %s has no name", o.source, o.kind)
		case seen[o.id] != "":
			return nil, o.errorf("it is at %s already", seen[o.id])
		}
		seen[o.id] = o.source
		if err := p.add(o, d.Object.Object); err != nil {
			return nil, o.errorf("%w", err)
		}
	}
	return p, nil
}

func (p *policy) add(o origin, content map[string]any) error {
	if o.kind == roleKind || o.kind == clusterRoleKind {
		r := role{origin: o}
		if err := convert(content, &r.spec); err != nil {
			return err
		}
		p.roles = append(p.roles, r)
		return r.validate()
	}
	b := binding{origin: o}
	if err := convert(content, &b.spec); err != nil {
		return err
	}
	p.bindings = append(p.bindings, b)
	return b.validate()
}

// convert refuses unknown fields: a misspelt resourceNames would grant every name.
func convert[T any](content map[string]any, into *T) error {
	data, err := json.Marshal(content)
	if err != nil {
		return err
	}
	unknown, err := strict.UnmarshalStrict(data, into)
	return errors.Join(append(unknown, err)...)
}

func (r role) validate() error {
	if r.kind == roleKind && r.spec.AggregationRule != nil {
		return errors.New("only a ClusterRole can have an aggregationRule")
	}
	for i, rule := range r.spec.Rules {
		urls, problem := len(rule.NonResourceURLs) > 0, ""
		switch {
		case len(rule.Verbs) == 0:
			problem = "has no verbs"
		case urls && r.kind == roleKind:
			problem = "has nonResourceURLs, which only a ClusterRole can grant"
		case urls && len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0:
			problem = "has both nonResourceURLs and resources; split it"
		case !urls && len(rule.APIGroups) == 0:
			problem = `has no apiGroups; the core group is ""`
		case !urls && len(rule.Resources) == 0:
			problem = "has no resources"
		default:
			continue
		}
		return fmt.Errorf("rules[%d] %s", i, problem)
	}
	return nil
}

func (b binding) validate() error {
	switch ref := b.spec.RoleRef; {
	case ref.APIGroup != "" && ref.APIGroup != rbacv1.GroupName:
		return fmt.Errorf("roleRef.apiGroup is %q, want %s", ref.APIGroup, rbacv1.GroupName)
	case ref.Kind != clusterRoleKind && (ref.Kind != roleKind || b.kind != bindingKind):
		return fmt.Errorf("roleRef.kind is %q, want ClusterRole, or Role in a RoleBinding", ref.Kind)
	case ref.Name == "":
		return errors.New("roleRef has no name")
	}
	for i, s := range b.spec.Subjects {
		switch {
		case !slices.Contains([]string{rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind}, s.Kind):
			return fmt.Errorf("subjects[%d].kind is %q, want ServiceAccount, User or Group", i, s.Kind)
		case s.Name == "":
			return fmt.Errorf("subjects[%d] has no name", i)
		case s.APIGroup != "" && (s.Kind == rbacv1.ServiceAccountKind || s.APIGroup != rbacv1.GroupName):
			return fmt.Errorf("subjects[%d].apiGroup is %q, which is not that of a %s; leave it out", i, s.APIGroup, s.Kind)
		}
	}
	return nil
}
