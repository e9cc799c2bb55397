package kinds

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/builtin"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Custom is an object with no Go type. Its metadata is typed all the same,
// because managedFields are very slow to read from an Unstructured.
type Custom struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	// Content holds the other top-level fields.
	Content map[string]any
}

// DeepCopyObject implements runtime.Object.
func (c *Custom) DeepCopyObject() runtime.Object {
	return &Custom{TypeMeta: c.TypeMeta, ObjectMeta: *c.DeepCopy(), Content: structural.Copy(c.Content)}
}

func (c *Custom) with(metadata any) map[string]any {
	fields := make(map[string]any, len(c.Content)+3)
	maps.Copy(fields, c.Content)
	fields["apiVersion"], fields["kind"], fields["metadata"] = c.APIVersion, c.Kind, metadata
	return fields
}

// message is the protobuf side of a built-in type.
type message interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
	Size() int
}

// must is for encoding what was decoded before, which cannot fail.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// Meta returns the metadata of obj, in place.
func Meta(obj Object) *metav1.ObjectMeta { return obj.GetObjectMeta().(*metav1.ObjectMeta) }

// JSON encodes obj.
func JSON(obj Object) []byte {
	if c, ok := obj.(*Custom); ok {
		return must(json.Marshal(c.with(&c.ObjectMeta)))
	}
	return must(json.Marshal(obj))
}

// Map returns obj as JSON data, which may share memory with obj.
func Map(obj Object) map[string]any {
	if c, ok := obj.(*Custom); ok {
		return c.with(must(runtime.DefaultUnstructuredConverter.ToUnstructured(&c.ObjectMeta)))
	}
	return must(runtime.DefaultUnstructuredConverter.ToUnstructured(obj))
}

// Copy returns a deep copy of obj.
func Copy(obj Object) Object { return obj.DeepCopyObject().(Object) }

// Shallow returns a copy of obj whose fields can be replaced, but not edited.
func Shallow(obj Object) Object {
	if c, ok := obj.(*Custom); ok {
		return &Custom{TypeMeta: c.TypeMeta, ObjectMeta: c.ObjectMeta, Content: maps.Clone(c.Content)}
	}
	v := reflect.New(reflect.TypeOf(obj).Elem())
	v.Elem().Set(reflect.ValueOf(obj).Elem())
	return v.Interface().(Object)
}

// Unmanaged returns a shallow copy of obj without its managedFields.
func Unmanaged(obj Object) Object {
	obj = Shallow(obj)
	obj.SetManagedFields(nil)
	return obj
}

// Stored returns a copy of obj as it would be read back from storage: with
// whole seconds, with defaults, and no difference between empty and absent lists.
func (k *Kind) Stored(obj Object) Object {
	out := k.New()
	from, to := wire(obj), wire(out)
	must(0, to.Unmarshal(must(from.Marshal())))
	builtin.Default(out) // protobuf drops the kind of a nested object
	// A Quantity caches its text when first encoded. Readers must not race for that.
	to.Size()
	if c, ok := obj.(*Custom); ok {
		content := structural.Copy(c.Content)
		k.schema.Prune(content)
		k.schema.Default(content) // A create drops the status, so its default first shows here.
		out.(*Custom).Content = content
	}
	return out
}

// wire returns as much of obj as has a protobuf form.
func wire(obj Object) message {
	if c, ok := obj.(*Custom); ok {
		return &c.ObjectMeta
	}
	return obj.(message)
}

// Equal reports whether two objects of one kind would be stored alike.
func Equal(a, b Object) bool {
	if c, ok := a.(*Custom); ok && !reflect.DeepEqual(c.Content, b.(*Custom).Content) {
		return false
	}
	return wire(a).Size() == wire(b).Size() && bytes.Equal(must(wire(a).Marshal()), must(wire(b).Marshal()))
}

// SetStatus gives obj the status of from, shared.
func SetStatus(obj, from Object) {
	c, ok := obj.(*Custom)
	if !ok {
		part(obj, "Status").Set(part(from, "Status"))
	} else if status, ok := from.(*Custom).Content["status"]; ok {
		c.Content["status"] = status
	} else {
		delete(c.Content, "status")
	}
}

// SameSpec reports whether a and b agree in all that counts for the generation.
func SameSpec(a, b Object) bool {
	if c, ok := a.(*Custom); ok {
		return reflect.DeepEqual(c.Content, b.(*Custom).Content)
	}
	if spec := part(a, "Spec"); spec.IsValid() {
		return equality.Semantic.DeepEqual(spec.Interface(), part(b, "Spec").Interface())
	}
	a = Shallow(a)
	*Meta(a) = *Meta(b)
	return equality.Semantic.DeepEqual(a, b)
}

func part(obj Object, name string) reflect.Value {
	return reflect.ValueOf(obj).Elem().FieldByName(name)
}
