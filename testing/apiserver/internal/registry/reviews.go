package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// review answers a create that stores no object of its own. The server has no
// authorization, so all is allowed. A nil entry stands for a plain success.
func (r *Registry) review(ctx context.Context, q *Request, obj kinds.Object) (*store.Entry, error) {
	var target *store.Entry
	if q.Subresource != "" {
		if target = r.Store.Get(q.key()); target == nil {
			return nil, q.notFound()
		}
	}
	switch obj := obj.(type) {
	case *authorizationv1.SubjectAccessReview:
		obj.Status.Allowed = true
	case *authorizationv1.SelfSubjectAccessReview:
		obj.Status.Allowed = true
	case *authorizationv1.LocalSubjectAccessReview:
		obj.Status.Allowed = true
	case *authorizationv1.SelfSubjectRulesReview:
		all := []string{"*"}
		obj.Status.ResourceRules = []authorizationv1.ResourceRule{{Verbs: all, APIGroups: all, Resources: all}}
		obj.Status.NonResourceRules = []authorizationv1.NonResourceRule{{Verbs: all, NonResourceURLs: all}}
	case *authenticationv1.SelfSubjectReview:
		obj.Status.UserInfo = authenticationv1.UserInfo{Username: "admin", Groups: []string{"system:masters", "system:authenticated"}}
	case *authenticationv1.TokenReview:
		obj.Status = authenticationv1.TokenReviewStatus{Error: "the in-memory API server does not authenticate"}
	case *authenticationv1.TokenRequest:
		obj.Spec.ExpirationSeconds = cmp.Or(obj.Spec.ExpirationSeconds, new(int64(3600)))
		obj.Status.Token = rand.Text()
		obj.Status.ExpirationTimestamp = metav1.NewTime(now().Add(time.Duration(*obj.Spec.ExpirationSeconds) * time.Second))
	case *policyv1.Eviction:
		return nil, r.evict(ctx, q, target, obj)
	case *corev1.Binding:
		_, err := r.update(ctx, q, target, func(live *store.Entry) (kinds.Object, error) {
			pod := live.Object.(*corev1.Pod).DeepCopy()
			if pod.Spec.NodeName != "" {
				return nil, Failure(http.StatusConflict, metav1.StatusReasonConflict, "pod %s is already assigned to node %q", pod.Name, pod.Spec.NodeName)
			}
			pod.Spec.NodeName = obj.Target.Name
			return pod, nil
		})
		return nil, err
	}
	return &store.Entry{Kind: q.Kind.Body(q.Subresource), Object: obj}, nil
}
