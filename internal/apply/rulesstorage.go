package apply

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

type secret struct{ filledLists }

// settle removes the keys that a manager before us applied as stringData. The server stores them as data.
func (secret) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	var gone []fieldset.Path
	for key := range section(merged.Object, "data") {
		p := fieldset.Fields("data", key)
		if in.stored.Mine.Has(fieldset.Fields("stringData", key)) && p.In(in.Body) == nil && len(in.stored.Others.At(p)) == 0 {
			gone = append(gone, p)
		}
	}
	if gone != nil {
		merged.Object, merged.Beyond = fieldset.Without(merged.Object, gone), gone[0]
	}
	return nil
}

type claim struct{ filledLists }

// settle refuses to drop a claim's source. It is immutable, but the server would fill it from its alias and accept that.
func (claim) settle(in mergeInput, merged *fieldset.Merged) *field.Error {
	named, result := section(in.Body, "spec"), section(merged.Object, "spec")
	for _, name := range [...]string{"dataSource", "dataSourceRef"} {
		if in.Child && in.stored.Mine.Has(fieldset.Fields("spec", name)) && result[name] == nil && named["dataSource"] == nil && named["dataSourceRef"] == nil {
			return field.Forbidden(field.NewPath("spec", name), "field is immutable")
		}
	}
	return nil
}
