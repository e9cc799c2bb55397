package registry

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// Body is what a request carries.
type Body struct {
	MediaType string
	Data      []byte
}

// Failure returns an API error.
func Failure(code int32, reason metav1.StatusReason, format string, args ...any) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...),
	}}
}

func unsupportedMedia(accepted string) error {
	return Failure(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the body of the request was in an unknown format - accepted media types include: %s", accepted)
}

// toJSON reads YAML, which is most often JSON already.
func toJSON(data []byte) ([]byte, error) {
	if bytes.HasPrefix(data, []byte("{")) && json.Valid(data) {
		return data, nil
	}
	return yaml.YAMLToJSON(data)
}

// decode reads the object in a create or an update.
func (q *Request) decode(body Body) (obj kinds.Object, err error) {
	k := q.Kind.Body(q.Subresource)
	var strict []error
	switch {
	case body.MediaType == runtime.ContentTypeProtobuf && k.Typed():
		obj, err = decodeProtobuf(k, body.Data)
	case body.MediaType == runtime.ContentTypeYAML:
		if body.Data, err = toJSON(body.Data); err == nil {
			obj, strict, err = k.Decode(body.Data)
		}
	case body.MediaType == runtime.ContentTypeJSON || body.MediaType == "":
		obj, strict, err = k.Decode(body.Data)
	default:
		return nil, unsupportedMedia("application/json, application/yaml")
	}
	if err == nil {
		err = cmp.Or(builtin.Unreadable(obj), q.judge(append(strict, q.dropUnknown(obj)...)))
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("%s in version %q cannot be handled as a %s: %v", k.Kind, k.Version, k.Kind, err))
	}
	return obj, q.checkIdentity(k, obj)
}

func decodeProtobuf(k *kinds.Kind, data []byte) (kinds.Object, error) {
	decoded, gvk, err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Decode(data, &k.GroupVersionKind, nil)
	if err != nil {
		return nil, err
	}
	obj, ok := decoded.(kinds.Object)
	if !ok || *gvk != k.GroupVersionKind {
		return nil, fmt.Errorf("the body is a %s", gvk)
	}
	obj.GetObjectKind().SetGroupVersionKind(*gvk)
	k.Default(obj)
	return obj, nil
}

// judge handles unknown and duplicate fields as the request's fieldValidation says.
func (q *Request) judge(strict []error) error {
	q.Warnings = nil
	switch {
	case len(strict) == 0 || q.FieldValidation == metav1.FieldValidationIgnore:
	case q.FieldValidation == metav1.FieldValidationStrict:
		return runtime.NewStrictDecodingError(strict)
	default:
		for _, complaint := range strict {
			q.Warnings = append(q.Warnings, complaint.Error())
		}
	}
	return nil
}

// checkIdentity makes sure that obj is the one in the URL.
func (q *Request) checkIdentity(k *kinds.Kind, obj kinds.Object) error {
	gvk := obj.GetObjectKind().GroupVersionKind()
	var err error
	switch {
	case gvk.GroupVersion() != k.GroupVersion() && (gvk.Version != "" || !k.Typed()):
		err = fmt.Errorf("the API version in the data (%s) does not match the expected API version (%s)", gvk.GroupVersion(), k.GroupVersion())
	case gvk.Kind != k.Kind && gvk.Kind != "":
		err = fmt.Errorf("the kind in the data (%s) does not match the expected kind (%s)", gvk.Kind, k.Kind)
	case q.Name != "" && obj.GetName() != q.Name && !k.Is(kinds.Review):
		err = fmt.Errorf("the name of the object (%s) does not match the name on the URL (%s)", obj.GetName(), q.Name)
	case q.Namespace != "" && obj.GetNamespace() != "" && obj.GetNamespace() != q.Namespace:
		err = errors.New("the namespace of the provided object does not match the namespace sent on the request")
	default:
		obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
		obj.SetNamespace(q.Namespace)
		return nil
	}
	return apierrors.NewBadRequest(err.Error())
}

// track records in obj's managedFields what the request changes. A change that
// cannot be tracked clears them, if validation lets it through.
func (q *Request) track(live, obj kinds.Object) (kinds.Object, error) {
	m, err := q.Kind.Body(q.Subresource).FieldManager(q.Subresource)
	if err != nil {
		return nil, err
	}
	obj.SetOwnerReferences(withoutRepeats(obj.GetOwnerReferences()))
	if _, err := m.Update(live, obj, q.Manager); err != nil {
		obj.SetManagedFields(nil)
	}
	return obj, nil
}
