package registry

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"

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
		obj.SetUID("")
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
}

func (r *Registry) create(ctx context.Context, q *Request, obj kinds.Object) (*store.Entry, error) {
	k := q.Kind
	if err := r.checkDefinition(k); err != nil {
		return nil, err
	}
	if err := r.checkNamespace(q, obj); err != nil {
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
	builtin.PrepareCreate(obj, &r.addresses)
	if err := q.validate(obj, nil); err != nil {
		return nil, err
	}
	// An apply or an update that creates ignores the resourceVersion.
	if obj.GetResourceVersion() != "" && q.Verb == "create" && !q.DryRun {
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
	k, path := q.Kind, field.NewPath("metadata")
	obj.SetOwnerReferences(withoutRepeats(obj.GetOwnerReferences()))
	errs := apivalidation.ValidateObjectMetaAccessor(obj, k.Is(kinds.Namespaced), k.ValidName, path)
	if old != nil {
		errs = append(errs, apivalidation.ValidateObjectMetaAccessorUpdate(obj, old, path)...)
	}
	if k.Typed() {
		errs = append(errs, builtin.ValidateFinalizers(obj.GetFinalizers())...)
	}
	if q.Subresource == "status" && k.Typed() {
		errs = append(errs, builtin.ValidateStatus(obj)...)
	} else if q.Subresource == "status" {
		errs = append(errs, k.ValidateCustomStatus(obj, old)...)
	} else if q.Subresource == "" || q.Subresource == "scale" {
		errs = append(errs, k.Validate(obj, old)...)
	}
	if k.GroupResource() == kinds.Definitions() {
		errs = append(errs, q.validateDefinition(obj, old)...)
	}
	if len(errs) > 0 {
		return apierrors.NewInvalid(k.GroupKind(), obj.GetName(), errs)
	}
	return nil
}
