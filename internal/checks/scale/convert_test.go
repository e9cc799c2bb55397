package scale_test

import (
	"encoding/json"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/alike"
	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// One operation is what a new version of an object goes through: it is decoded, shares memory, and is converted to be compared.
func BenchmarkConvertingScales(b *testing.B) {
	type item struct {
		ID       int               `json:"id"`
		Revision int               `json:"revision,omitempty"`
		Labels   map[string]string `json:"labels"`
	}
	type object struct {
		Items []item `json:"items"`
	}
	for _, edit := range scale.Edits() {
		scale.Run(b, edit.Name, 500, func(b *testing.B, n int) func() {
			lists := scale.Lists(edit, n, func(id, revision int) item { return item{id, revision, map[string]string{"part": part(id, 0).Name}} })
			data, err := json.Marshal(object{lists[1]})
			if err != nil {
				b.Fatal(err)
			}
			return func() {
				var decoded object
				ok := typed.Decode(data, &decoded)
				alike.Share(&decoded, &object{lists[0]})
				if !ok || typed.Fields(&decoded) == nil || typed.Named(&decoded, nil) == nil {
					b.Fatal("the general converters would be needed")
				}
			}
		})
	}
}
