package structural

import (
	"sync"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestParallelBubblesShareOneCompiledSchema(t *testing.T) {
	const raw = `{"type": "object", "properties": {"n": {"type": "integer", "x-kubernetes-validations": [{"rule": "self > 0"}]}}}`
	var schemas [4]*Schema
	var running sync.WaitGroup
	for i := range schemas {
		running.Go(func() {
			t.Run("", func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					var errs field.ErrorList
					if schemas[i], errs = Parse([]byte(raw), nil); errs != nil {
						t.Fatal(errs)
					}
					if errs = schemas[i].ValidateCreate(map[string]any{"n": int64(0)}); len(errs) != 1 {
						t.Errorf("got %v, want the rule to fail", errs)
					}
				})
			})
		})
	}
	running.Wait()
	for _, s := range schemas {
		if s != schemas[0] || s.rules() != schemas[0].rules() {
			t.Error("the schema was compiled again")
		}
	}
}

func TestTheErrorsOfASchemaNameEachCallersPath(t *testing.T) {
	for _, name := range []string{"first", "second"} {
		if _, errs := Parse([]byte(`{}`), field.NewPath(name)); len(errs) != 1 || errs[0].Field != name+".type" {
			t.Errorf("got %v, want %s.type to be required", errs, name)
		}
	}
}

func TestAPathIntoAnObjectWithNoSchemaCannotBeSelected(t *testing.T) {
	s, errs := Parse([]byte(`{"type": "object", "properties": {"a": {"type": "object", "additionalProperties": true}}}`), nil)
	if errs != nil {
		t.Fatal(errs)
	}
	for _, path := range []string{"", ".a.b", ".a.b.c"} {
		if s.CheckSelectable(path, nil) == nil {
			t.Errorf("%q is accepted", path)
		}
	}
}
