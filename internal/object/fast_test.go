package object_test

import (
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/evenkeel-dev/evenkeel/internal/checks/typedtest"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

func TestTheFastWayGivesTheFieldsThatJSONDoes(t *testing.T) {
	for seed := range int64(200) {
		for _, obj := range typedtest.Random(seed) {
			if _, odd := obj.(*typedtest.Odd); typed.Fields(obj) == nil && !odd && seed%2 == 0 {
				t.Fatalf("seed %d: gave up on a %T", seed, obj)
			}
			got, _ := object.Fields(obj)
			if want, err := object.FieldsByJSON(obj); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, %T: %v %s", seed, obj, err, diff.Diff(want, got))
			}
		}
	}
}
