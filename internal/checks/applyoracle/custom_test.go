package applyoracle

import (
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

var customGroup = schema.GroupVersion{Group: "oracle.example.com", Version: "v1"}

// Gadget has defaults, every way to merge a list or a map, and empty values that mean something.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec struct {
		Title    string               `json:"title"`
		Enabled  bool                 `json:"enabled"`
		Allow    []string             `json:"allow"`
		Selector metav1.LabelSelector `json:"selector"`
		Pool     *struct {
			Size *int32 `json:"size,omitempty"`
			Zone string `json:"zone,omitempty"`
		} `json:"pool,omitempty"`
		Color   string    `json:"color,omitempty"`
		Retries int32     `json:"retries,omitempty"`
		Verify  *bool     `json:"verify,omitempty"`
		Tracing *struct{} `json:"tracing,omitempty"`
		Cache   *struct {
			Seconds *int32 `json:"seconds,omitempty"`
		} `json:"cache,omitempty"`
		Rules     []route               `json:"rules,omitempty"`
		Listeners []listener            `json:"listeners,omitempty"`
		Tags      []string              `json:"tags,omitempty"`
		Match     map[string]string     `json:"match,omitempty"`
		Routes    map[string]route      `json:"routes,omitempty"`
		Limits    map[string]*int32     `json:"limits,omitempty"`
		Values    *runtime.RawExtension `json:"values,omitempty"`
		Surge     *intstr.IntOrString   `json:"surge,omitempty"`
		Level     *level                `json:"level,omitempty"`
	} `json:"spec"`
}

type route struct {
	Host   string   `json:"host"`
	Action string   `json:"action,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	Strict bool     `json:"strict,omitempty"`
}

type listener struct {
	Port     int32  `json:"port"`
	Protocol string `json:"protocol,omitempty"`
	Name     string `json:"name"`
	Weight   *int32 `json:"weight,omitempty"`
}

// level is a number in Go and a string in JSON.
type level int

func (l level) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "level-%d", int(l)), nil }

func (l *level) UnmarshalText(text []byte) error {
	_, err := fmt.Sscanf(string(text), "level-%d", (*int)(l))
	return err
}

// Pipeline has unions, by oneOf and by CEL, an immutable field, and a spec that can be left out.
type Pipeline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec *struct {
		Class    string  `json:"class,omitempty"`
		Source   *source `json:"source,omitempty"`
		Delivery *struct {
			Type  string `json:"type,omitempty"`
			Batch *struct {
				Size *int32 `json:"size,omitempty"`
			} `json:"batch,omitempty"`
			Stream *struct {
				Topic string `json:"topic"`
			} `json:"stream,omitempty"`
		} `json:"delivery,omitempty"`
		Stages []struct {
			Name    string  `json:"name"`
			Script  string  `json:"script,omitempty"`
			From    *source `json:"from,omitempty"`
			Retries *int32  `json:"retries,omitempty"`
		} `json:"stages,omitempty"`
		Min  *int32 `json:"min,omitempty"`
		Max  *int32 `json:"max,omitempty"`
		Note string `json:"note,omitempty"`
	} `json:"spec,omitempty"`
}

type source struct {
	Git *struct {
		Repository string `json:"repository"`
		Branch     string `json:"branch,omitempty"`
	} `json:"git,omitempty"`
	Image   string    `json:"image,omitempty"`
	Scratch *struct{} `json:"scratch,omitempty"`
}

type list[T any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []T `json:"items"`
}

func (g *Gadget) DeepCopyObject() runtime.Object   { return deepCopy(g) }
func (p *Pipeline) DeepCopyObject() runtime.Object { return deepCopy(p) }
func (l *list[T]) DeepCopyObject() runtime.Object  { return deepCopy(l) }

// deepCopy keeps empty and nil apart, which a round trip through JSON would not.
func deepCopy[T any](v T) T {
	unshare(reflect.ValueOf(&v).Elem())
	return v
}

func unshare(v reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	own := func(shared reflect.Value) reflect.Value {
		copied := reflect.New(shared.Type()).Elem()
		copied.Set(shared)
		unshare(copied)
		return copied
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(own(v.Elem()).Addr())
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case reflect.Map:
		copied := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, own(value))
		}
		v.Set(copied)
	}
}
