package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/credentials"
)

// AdminUser is the name of the user behind [ControlPlane.Config].
const AdminUser = "admin"

const mastersGroup = "system:masters"

// User returns a configuration for a user who has the given permissions in every
// namespace, once those are in force. With no rules, the user has only what all users
// have, such as discovery, and what the test binds to that name itself. To act as a
// ServiceAccount, use the name "system:serviceaccount:NAMESPACE:NAME".
//
// Another call with the same name replaces the rules, also for existing clients.
// The configuration has no client-side rate limit.
func (cp *ControlPlane) User(ctx context.Context, name string, rules ...rbacv1.PolicyRule) (*rest.Config, error) {
	if name == "" || name == AdminUser {
		return nil, fmt.Errorf("a restricted user cannot be named %q", name)
	}
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	if err := cp.grant(ctx, name, rules); err != nil {
		return nil, fmt.Errorf("set the permissions of user %q: %w", name, err)
	}
	user, err := cp.ca.IssueClient(name)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for user %q: %w", name, err)
	}
	return cp.configFor(user), nil
}

func (cp *ControlPlane) grant(ctx context.Context, user string, rules []rbacv1.PolicyRule) error {
	// The authorizer reads from a cache. When it allows this otherwise useless
	// path, it has seen this version of the role, with whatever that took away.
	marker := "/controlplane/" + rand.Text()
	object := metav1.ObjectMeta{Name: "controlplane:user:" + user}
	role := rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: object,
		Rules:      append(slices.Clip(rules), rbacv1.PolicyRule{Verbs: []string{"get"}, NonResourceURLs: []string{marker}}),
	}
	binding := rbacv1.ClusterRoleBinding{
		TypeMeta:   metav1.TypeMeta{APIVersion: role.APIVersion, Kind: "ClusterRoleBinding"},
		ObjectMeta: object,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: role.Kind, Name: role.Name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: user}},
	}
	if reasons := rest.IsValidPathSegmentName(role.Name); len(reasons) > 0 {
		return fmt.Errorf("the name %s", reasons[0])
	}
	name := url.PathEscape(role.Name)
	if err := cp.apply(ctx, "/apis/rbac.authorization.k8s.io/v1/clusterroles/"+name, role); err != nil {
		return err
	}
	if err := cp.apply(ctx, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/"+name, binding); err != nil {
		return err
	}
	question := authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:                  user,
		NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: marker},
	}}
	return poll(ctx, func(ctx context.Context) error {
		var answer authorizationv1.SubjectAccessReview
		err := cp.create(ctx, "/apis/authorization.k8s.io/v1/subjectaccessreviews", question, &answer)
		if err == nil && !answer.Status.Allowed {
			return errors.New("they are not in force")
		}
		return err
	})
}

func (cp *ControlPlane) configFor(user credentials.KeyPair) *rest.Config {
	return cp.ca.Config(cp.apiURL(), user)
}

// Kubeconfig returns the content of a kubeconfig file, for kubectl or a program
// under test, with the address and credentials in cfg. That comes from
// [ControlPlane.Config] or [ControlPlane.User].
func (cp *ControlPlane) Kubeconfig(cfg *rest.Config) ([]byte, error) {
	if cfg == nil {
		return nil, errors.New("write a kubeconfig: the configuration is nil")
	}
	return credentials.Kubeconfig("controlplane", cfg)
}
