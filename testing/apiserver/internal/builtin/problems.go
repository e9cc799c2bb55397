package builtin

import (
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// problems collects what is wrong with an object.
type problems field.ErrorList

func (p *problems) add(errs ...*field.Error) { *p = append(*p, errs...) }

func (p *problems) invalid(path *field.Path, value any, reasons []string) {
	for _, reason := range reasons {
		p.add(field.Invalid(path, value, reason))
	}
}

func (p *problems) immutable(path *field.Path, value, old any) {
	p.add(apivalidation.ValidateImmutableField(value, old, path)...)
}

func (p *problems) notNegative(path *field.Path, value *int32) {
	if value != nil {
		p.add(apivalidation.ValidateNonnegativeField(int64(*value), path)...)
	}
}

// uniqueLabel checks that name is a DNS label which is not in seen, and adds it.
func (p *problems) uniqueLabel(name string, seen map[string]bool, path *field.Path) {
	switch {
	case name == "":
		p.add(field.Required(path, ""))
	case seen[name]:
		p.add(field.Duplicate(path, name))
	default:
		p.invalid(path, name, validation.IsDNS1123Label(name))
	}
	seen[name] = true
}

func oneOf[T ~string](p *problems, path *field.Path, value T, allowed ...T) {
	if !slices.Contains(allowed, value) {
		p.add(field.NotSupported(path, value, allowed))
	}
}
