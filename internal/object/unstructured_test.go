package object

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestUnstructuredIsEncodedOnce(t *testing.T) {
	u := &unstructured.Unstructured{Object: map[string]any{"kind": "A", "metadata": map[string]any{"name": "a"}, "spec": map[string]any{"a": "b", "c": []any{"d", "e"}}}}
	now, before := testing.AllocsPerRun(20, func() { Fields(u) }), testing.AllocsPerRun(20, func() { fieldsByJSON(u) })
	if now > before+2 {
		t.Errorf("%v allocations, and %v before", now, before)
	}
}
