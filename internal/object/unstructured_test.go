package object

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestUnstructuredIsEncodedOnce(t *testing.T) {
	u := &unstructured.Unstructured{Object: map[string]any{"kind": "A", "metadata": map[string]any{"name": "a"}, "spec": map[string]any{"a": "b", "c": []any{"d", "e"}}}}
	allocations := func(fields func(any) (map[string]any, error)) float64 {
		return testing.AllocsPerRun(20, func() {
			if _, err := fields(u); err != nil {
				t.Fatal(err)
			}
		})
	}
	now, before := allocations(Fields), allocations(fieldsByJSON)
	if now > before+2 {
		t.Errorf("%v allocations, and %v before", now, before)
	}
}
