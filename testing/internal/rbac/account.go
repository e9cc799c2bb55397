package rbac

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// account is a ServiceAccount. Manifests may leave its namespace to kustomize.
type account struct{ namespace, name string }

func (a account) String() string { return strings.TrimPrefix(a.namespace+"/"+a.name, "/") }

func (a account) mayBe(other account) bool {
	return a.name == other.name && (a.namespace == other.namespace || a.namespace == "" || other.namespace == "")
}

// accountOf returns the ServiceAccount that s names, if it names one.
func (b binding) accountOf(s rbacv1.Subject) (account, bool) {
	if user, ok := strings.CutPrefix(s.Name, "system:serviceaccount:"); ok && s.Kind == rbacv1.UserKind {
		namespace, name, ok := strings.Cut(user, ":")
		return account{namespace, name}, ok
	}
	return account{cmp.Or(s.Namespace, b.namespace), s.Name}, s.Kind == rbacv1.ServiceAccountKind
}

func (b binding) appliesTo(a account) bool {
	groups := []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:" + a.namespace}
	return slices.ContainsFunc(b.spec.Subjects, func(s rbacv1.Subject) bool {
		named, ok := b.accountOf(s)
		return ok && named.mayBe(a) || s.Kind == rbacv1.GroupKind && slices.Contains(groups, s.Name)
	})
}

// accounts returns the ServiceAccounts that the bindings name.
func (p *policy) accounts() []account {
	var all []account
	for _, b := range p.bindings {
		for _, s := range b.spec.Subjects {
			a, ok := b.accountOf(s)
			if i := slices.IndexFunc(all, a.mayBe); ok && i < 0 {
				all = append(all, a)
			} else if ok {
				all[i].namespace = cmp.Or(all[i].namespace, a.namespace)
			}
		}
	}
	return all
}

// choose returns the account that wanted means: "name", "namespace/name", or ""
// for the only one.
func (p *policy) choose(wanted string) (account, error) {
	want, all := account{name: wanted}, p.accounts()
	if namespace, name, ok := strings.Cut(wanted, "/"); ok {
		want = account{namespace, name}
	}
	found := slices.DeleteFunc(slices.Clone(all), func(a account) bool { return wanted != "" && !a.mayBe(want) })
	switch {
	case len(found) == 1:
		return account{cmp.Or(want.namespace, found[0].namespace), found[0].name}, nil
	case len(found) > 1:
		return want, fmt.Errorf("the bindings are for the ServiceAccounts %v; name one in Rights.ServiceAccount", found)
	case wanted == "":
		return want, errors.New("no binding names a ServiceAccount; add one, or set Rights.ServiceAccount")
	case !slices.ContainsFunc(p.bindings, func(b binding) bool { return b.appliesTo(want) }):
		return want, fmt.Errorf("no binding is for the ServiceAccount %q; they name %v", wanted, all)
	}
	return want, nil
}
