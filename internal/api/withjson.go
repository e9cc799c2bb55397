package api

import (
	"bytes"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// withJSON is a response together with the JSON that it was decoded from.
type withJSON struct {
	object.Object
	stored []byte
}

// DecodesExactly reports whether the Go type shows all that a field selector can ask about.
// That of a custom kind may lack a field, or not tell an absent one from a zero.
func (r *Resource) DecodesExactly() bool {
	return r.protobuf || r.goType == reflect.TypeFor[unstructured.Unstructured]()
}

// KeepJSON makes the responses to gets and writes carry their JSON, unless the Go type
// decodes exactly. From then on they must go through [SplitJSON].
func (r *Resource) KeepJSON() { r.keepsJSON.Store(!r.DecodesExactly()) }

// SplitJSON returns the object of a response, and its JSON or nil.
func SplitJSON(response object.Object) (_ object.Object, stored []byte) {
	if both, ok := response.(withJSON); ok {
		return both.Object, both.stored
	}
	return response, nil
}

// response returns obj as a get or a write returns it. It does not keep body.
func (r *Resource) response(obj object.Object, body []byte) object.Object {
	if !r.keepsJSON.Load() {
		return obj
	}
	return withJSON{obj, bytes.Clone(body)}
}
