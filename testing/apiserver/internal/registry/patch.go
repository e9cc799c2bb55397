package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// maxOperations is kube-apiserver's limit for a JSON patch.
const maxOperations = 10_000

// Patch changes an object. An apply creates one that is absent.
func (r *Registry) Patch(ctx context.Context, q *Request, body Body) (e *store.Entry, created bool, err error) {
	k, patchType := q.Kind.Body(q.Subresource), types.PatchType(body.MediaType)
	var change edit
	switch {
	case patchType == types.ApplyYAMLPatchType:
		change = func(live *store.Entry) (kinds.Object, error) { return q.apply(live.As(k), body.Data) }
	case patchType == types.JSONPatchType, patchType == types.MergePatchType, patchType == types.StrategicMergePatchType && q.Kind.Typed():
		change = func(live *store.Entry) (kinds.Object, error) { return q.patch(live, patchType, body.Data) }
	default:
		return nil, false, unsupportedMedia("application/json-patch+json, application/merge-patch+json, application/apply-patch+yaml")
	}
	e, err = r.write(ctx, q, func() (*store.Entry, error) {
		old := r.Store.Get(q.key())
		if created = old == nil; !created {
			return r.update(ctx, q, old, change)
		}
		if patchType != types.ApplyYAMLPatchType || q.Subresource != "" {
			return nil, q.notFound()
		}
		obj, err := q.apply(k.New(), body.Data)
		if err != nil {
			return nil, err
		}
		if uid := obj.GetUID(); uid != "" {
			return nil, q.conflict(fmt.Errorf("uid mismatch: the provided object specified UID %s, and no existing object was found", uid))
		}
		return r.create(ctx, q, obj)
	})
	return e, created, err
}

func (q *Request) apply(live kinds.Object, patch []byte) (kinds.Object, error) {
	k := q.Kind.Body(q.Subresource)
	applied := &unstructured.Unstructured{}
	data, err := toJSON(patch)
	if err == nil {
		err = utiljson.Unmarshal(data, &applied.Object)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("error decoding YAML: %v", err))
	}
	m, err := k.FieldManager(q.Subresource)
	if err != nil {
		return nil, err
	}
	merged, err := m.Apply(live, applied, q.Manager, q.Force)
	if err != nil {
		return nil, err
	}
	obj := merged.(kinds.Object)
	if unknown := q.dropUnknown(obj); unknown != nil {
		return nil, fmt.Errorf("failed to create typed patch object: %w", errors.Join(unknown...))
	}
	return obj, q.checkIdentity(k, obj)
}

func (q *Request) patch(live *store.Entry, patchType types.PatchType, patch []byte) (kinds.Object, error) {
	k := q.Kind.Body(q.Subresource)
	data, err := patchJSON(k, live.JSON(k), patchType, patch)
	if err != nil {
		return nil, err
	}
	obj, strict, err := k.Decode(data)
	if err == nil {
		err = q.judge(append(strict, q.dropUnknown(obj)...))
	}
	if err != nil {
		quoted := data // The real server quotes the whole patched object, a Secret too.
		if patchType == types.StrategicMergePatchType {
			quoted = patch
		}
		return nil, apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{field.Invalid(field.NewPath("patch"), string(quoted), err.Error())})
	}
	if err := q.checkIdentity(k, obj); err != nil {
		return nil, err
	}
	return q.track(live.As(k), obj)
}

func patchJSON(k *kinds.Kind, data []byte, patchType types.PatchType, patch []byte) (_ []byte, err error) {
	// The patch libraries panic on some input, such as an object as a merge key.
	defer func() {
		if cause := recover(); cause != nil {
			err = apierrors.NewBadRequest(fmt.Sprint("malformed patch: ", cause))
		}
	}()
	switch patchType {
	case types.JSONPatchType:
		var operations jsonpatch.Patch
		if operations, err = jsonpatch.DecodePatch(patch); err != nil {
			break
		}
		if len(operations) > maxOperations {
			return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("The allowed maximum operations in a JSON patch is %d, got %d", maxOperations, len(operations)))
		}
		if data, err = operations.Apply(data); err != nil {
			// The real server does not say which operation failed, or why.
			return nil, apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", err.Error(), 0, false)
		}
	case types.MergePatchType:
		if err = utiljson.Unmarshal(patch, new(map[string]any)); err == nil {
			data, err = jsonpatch.MergePatch(data, patch)
		}
	default:
		data, err = strategicpatch.StrategicMergePatch(data, patch, k.New())
	}
	if err != nil {
		return nil, apierrors.NewBadRequest("error decoding patch: " + err.Error())
	}
	return data, nil
}
