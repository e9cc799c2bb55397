package object

import (
	"math"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestUnstructuredIsEncodedOnce(t *testing.T) {
	u := &unstructured.Unstructured{Object: map[string]any{"kind": "A", "metadata": map[string]any{"name": "a"}, "spec": map[string]any{"a": "b", "c": []any{"d", "e"}}}}
	// Under the race detector, a sync.Pool drops buffers at random. That only adds
	// allocations, so the fewest of many calls is steady where their mean is not.
	allocations := func(fields func(any) (map[string]any, error)) float64 {
		fewest := math.Inf(1)
		for range 100 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() {
				if _, err := fields(u); err != nil {
					t.Fatal(err)
				}
			}))
		}
		return fewest
	}
	if got, once := allocations(Fields), allocations(fieldsByJSON); got > once+2 {
		t.Errorf("%v allocations, and one encoding takes %v", got, once)
	}
}
