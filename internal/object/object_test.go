package object_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type shaped[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec  int `json:"spec,omitempty"`
	State S   `json:"status,omitzero"`
}

func (s *shaped[S]) DeepCopyObject() runtime.Object { return new(*s) }

type (
	Observed struct {
		Generation int64 `json:"observedGeneration,omitempty"`
	}
	inlined struct {
		Observed `json:",inline"`
	}
	pointed struct {
		Generation *int32 `json:"observedGeneration,omitempty"`
	}
	textual struct {
		Generation *string `json:"observedGeneration,omitempty"`
	}
)

func TestSetObservedGenerationFindsTheFieldByItsJSONNameOrDoesNothing(t *testing.T) {
	const set = `{"observedGeneration":7}`
	for name, c := range map[string]struct {
		obj  object.Object
		want string
	}{
		"plain":              {&shaped[Observed]{}, set},
		"inlined":            {&shaped[inlined]{}, set},
		"a pointer":          {&shaped[pointed]{}, set},
		"a pointer's status": {&shaped[*Observed]{State: &Observed{}}, set},
		"a nil status":       {&shaped[*Observed]{}, `null`},
		"not a number":       {&shaped[textual]{}, `{}`},
		"no such field":      {&corev1.Namespace{}, `{}`},
		"no status":          {&corev1.ConfigMap{}, `null`},
	} {
		object.SetObservedGeneration(c.obj, 7)
		if got, _ := json.Marshal(object.Status(c.obj)); string(got) != c.want {
			t.Errorf("%s: status = %s, want %s", name, got, c.want)
		}
	}
}

func TestSameButForStatusIgnoresOnlyWhatAStatusWriteMoves(t *testing.T) {
	const base = `{"kind":"K","metadata":{"resourceVersion":"1","generation":1},"spec":1,"status":{"observedGeneration":1}}`
	for other, want := range map[string]bool{
		strings.ReplaceAll(strings.ReplaceAll(base, `ion":1`, `ion":2`), `"1"`, `"2"`): true,
		strings.Replace(base, `"spec":1`, `"spec":2`, 1):                               false,
		strings.Replace(base, `"generation":1`, `"labels":{"a":"b"}`, 1):               false,
	} {
		for _, empty := range []object.Object{&shaped[Observed]{}, &shaped[*Observed]{}, &unstructured.Unstructured{}} {
			a, b := object.Copy(empty), object.Copy(empty)
			if json.Unmarshal([]byte(base), a) != nil || json.Unmarshal([]byte(other), b) != nil {
				t.Fatal("bad JSON")
			}
			before, _ := json.Marshal(a)
			if got := object.SameButForStatus(a, b); got != want {
				t.Errorf("%T, %s: got %t", a, other, got)
			}
			if after, _ := json.Marshal(a); string(after) != string(before) {
				t.Errorf("%T was modified: %s", a, after)
			}
		}
	}
}

func TestFieldsDropsNullFieldsAndKeepsLargeNumbers(t *testing.T) {
	got, err := object.Fields(json.RawMessage(`{"a":null,"list":[{"b":null},null],"n":9007199254740993}`))
	if want := map[string]any{"list": []any{map[string]any{}, nil}, "n": int64(9007199254740993)}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	if got, err := object.Fields(nil); got == nil || err != nil {
		t.Errorf("for nil: got %#v and %v, want an empty map", got, err)
	}
	if _, err := object.Fields("text"); err == nil {
		t.Error("a string was taken for an object")
	}
}

func TestFromFieldsNamesAFieldThatHasNoPlace(t *testing.T) {
	if err := object.FromFields(map[string]any{"dta": "x"}, &corev1.ConfigMap{}); err == nil || !strings.Contains(err.Error(), "dta") {
		t.Errorf("error = %v", err)
	}
}

func TestOnlyAControllingOwnerCounts(t *testing.T) {
	meta := &metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{UID: "plain"}}}
	none := object.ControllerUID(meta)
	meta.OwnerReferences = append(meta.OwnerReferences, metav1.OwnerReference{UID: "boss", Controller: new(true)})
	if got := object.ControllerUID(meta); none != "" || got != "boss" {
		t.Errorf("got %q and %q", none, got)
	}
}
