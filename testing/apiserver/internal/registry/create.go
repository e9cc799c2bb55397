package registry

import (
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// Create stores a new object, or answers a review.
func (r *Registry) Create(ctx context.Context, q *Request, body Body) (*store.Entry, error) {
	return r.write(ctx, q, func() (*store.Entry, error) {
		obj, err := q.decode(body)
		if err != nil {
			return nil, err
		}
		if q.Kind.Body(q.Subresource).Is(kinds.Review) {
			return r.review(ctx, q, obj)
		}
		m := kinds.Meta(obj)
		m.UID, m.DeletionTimestamp, m.DeletionGracePeriodSeconds = "", nil, nil
		if obj, err = q.track(q.Kind.New(), obj); err != nil {
			return nil, err
		}
		return r.create(ctx, q, obj)
	})
}

func now() metav1.Time { return metav1.NewTime(time.Now().Truncate(time.Second)) }

// stamp sets the metadata that only the server may choose.
func stamp(obj kinds.Object) {
	m := kinds.Meta(obj)
	m.UID, m.CreationTimestamp = uuid.NewUUID(), now()
	m.DeletionTimestamp, m.DeletionGracePeriodSeconds = nil, nil
	obj.SetSelfLink("")
}

func (r *Registry) create(ctx context.Context, q *Request, obj kinds.Object) (*store.Entry, error) {
	k := q.Kind
	if err := r.checkDefinition(k); err != nil {
		return nil, err
	}
	if err := r.checkNamespace(q, obj); err != nil {
		return nil, err
	}
	if err := r.plugins(q, builtin.Cluster.Admit, obj, nil); err != nil {
		return nil, err
	}
	obj, err := r.admit(ctx, q, nil, obj)
	if err != nil {
		return nil, err
	}
	stamp(obj)
	generated := obj.GetName() == "" && obj.GetGenerateName() != ""
	if generated {
		prefix := obj.GetGenerateName()
		obj.SetName(prefix[:min(len(prefix), 58)] + rand.String(5))
	}
	if k.Is(kinds.Status) && k.Kind != "Node" { // a kubelet registers with its status
		kinds.SetStatus(obj, k.New())
	}
	if k.Is(kinds.Generation) {
		obj.SetGeneration(1)
	}
	done, err := r.addresses.Allocate(r.cluster, obj, nil)
	defer done()
	if err != nil {
		return nil, err
	}
	q.dropDisabled(obj, nil)
	builtin.PrepareCreate(obj)
	if err := q.validate(obj, nil); err != nil {
		return nil, err
	}
	if err := r.plugins(q, builtin.Cluster.Approve, obj, nil); err != nil {
		return nil, err
	}
	// An apply or an update that creates ignores the resourceVersion.
	if version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64); version != 0 && q.Verb == "create" && !q.DryRun {
		return nil, errors.New("resourceVersion should not be set on objects to be created")
	}
	e := q.entry(obj)
	switch existing := r.Store.Get(e.Key()); {
	case existing == nil:
		return e, r.commit(q, nil, e)
	case generated || q.Verb != "create":
		return nil, errStale
	default:
		err := apierrors.NewAlreadyExists(k.GroupResource(), obj.GetName())
		if existing.Object.GetDeletionTimestamp() != nil {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
		return nil, err
	}
}

// validate checks obj, which replaces old unless that is nil.
func (q *Request) validate(obj, old kinds.Object) error {
	k, validName := q.Kind, q.Kind.ValidName
	obj.SetOwnerReferences(withoutRepeats(obj.GetOwnerReferences()))
	if old != nil && (q.Subresource != "" || builtin.KeepsAnyName(obj)) {
		validName = kinds.AnyName
	}
	errs := builtin.ValidateMetadata(obj, old, k.Is(kinds.Namespaced), validName)
	if k.Typed() {
		errs = append(errs, builtin.ValidateFinalizers(obj, q.Subresource)...)
	}
	switch {
	case q.Subresource == "" || q.Subresource == "scale":
		errs = append(errs, k.Validate(obj, old)...)
	case k.Typed():
		errs = append(errs, builtin.ValidateSubresource(obj, old, q.Subresource)...)
	default:
		errs = append(errs, k.ValidateCustomStatus(obj, old)...)
	}
	if k.GroupResource() == kinds.Definitions() {
		errs = append(errs, q.validateDefinition(obj, old)...)
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(k.GroupKind(), obj.GetName(), errs)
	}
	return nil
}
