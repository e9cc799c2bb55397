package builtin

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// place is a field of an object under validation. What its methods find wrong goes to a list that
// all places of the object share. Those that take a condition report only if it holds, and return it.
//
// The paths are the real server's, also where it misspells one or leaves out an index.
type place struct {
	errs *field.ErrorList
	path *field.Path
}

// problems runs the checks of one object.
func problems(check func(root place)) (errs field.ErrorList) {
	check(place{errs: &errs})
	return errs
}

func (p place) at(name string, more ...string) place {
	return place{p.errs, p.path.Child(name, more...)}
}
func (p place) item(i int) place     { return place{p.errs, p.path.Index(i)} }
func (p place) key(key string) place { return place{p.errs, p.path.Key(key)} }

// each visits the items of the list at p.
func each[T any](p place, list []T, visit func(place, *T)) {
	for i := range list {
		visit(p.item(i), &list[i])
	}
}

func (p place) add(errs ...*field.Error) { *p.errs = append(*p.errs, errs...) }

// passes reports whether check finds nothing.
func (p place) passes(check func()) bool {
	before := len(*p.errs)
	check()
	return len(*p.errs) == before
}

func (p place) missing(when bool, detail string) bool {
	if when {
		p.add(field.Required(p.path, detail))
	}
	return when
}

func (p place) forbidden(when bool, detail string) bool {
	if when {
		p.add(field.Forbidden(p.path, detail))
	}
	return when
}

func (p place) invalid(when bool, value any, detail string) bool {
	if when {
		p.add(field.Invalid(p.path, value, detail))
	}
	return when
}

func (p place) notFound(when bool, value string) bool {
	if when {
		p.add(field.NotFound(p.path, value))
	}
	return when
}

func (p place) tooLong(length, limit int) {
	if length > limit {
		p.add(field.TooLong(p.path, "", limit))
	}
}

func (p place) tooMany(count, limit int) {
	if count > limit {
		p.add(field.TooMany(p.path, count, limit))
	}
}

func (p place) immutable(value, old any) {
	p.add(apivalidation.ValidateImmutableField(value, old, p.path)...)
}

// format is a kind of string. It returns why a value is not of that kind.
type format func(string) []string

func (p place) is(f format, value string) {
	for _, reason := range f(value) {
		p.add(field.Invalid(p.path, value, reason))
	}
}

// optional checks a string unless it is empty.
func (p place) optional(f format, value string) {
	if value != "" {
		p.is(f, value)
	}
}

// ifSet checks a string unless it is absent.
func (p place) ifSet(f format, value *string) {
	if value != nil {
		p.is(f, *value)
	}
}

// required checks a string that must not be empty.
func (p place) required(f format, value string) {
	if !p.missing(value == "", "") {
		p.is(f, value)
	}
}

// needs checks that the field of a name is not empty.
func (p place) needs(name, value string) bool { return !p.at(name).missing(value == "", "") }

func oneOf[T ~string](p place, value T, allowed ...T) bool {
	ok := slices.Contains(allowed, value)
	if !ok {
		p.add(field.NotSupported(p.path, value, allowed))
	}
	return ok
}

func oneOfIfSet[T ~string](p place, value *T, allowed ...T) {
	if value != nil {
		oneOf(p, *value, allowed...)
	}
}

func requiredOneOf[T ~string](p place, value T, allowed ...T) bool {
	return !p.missing(value == "", "") && oneOf(p, value, allowed...)
}

// unique checks that value is not in seen, and adds it.
func unique[T comparable](p place, seen sets.Set[T], value T) {
	if seen.Has(value) {
		p.add(field.Duplicate(p.path, value))
	}
	seen.Insert(value)
}

// within checks a number unless it is absent.
func within[T int32 | int64](p place, value *T, least, most T) {
	if value != nil && (*value < least || *value > most) {
		p.add(field.Invalid(p.path, *value, validation.InclusiveRangeError(int(least), int(most))))
	}
}

// atLeast checks a number unless it is absent.
func atLeast[T int32 | int64](p place, value *T, least T) {
	if value != nil && *value < least {
		p.add(field.Invalid(p.path, *value, content.MinError(least)))
	}
}

// union picks the first arm that is set, and forbids the others.
type union struct {
	place
	detail string
	chosen bool
}

// arm reports whether the field of a name is the one that counts.
func (u *union) arm(name string, set bool) bool {
	if !set || u.at(name).forbidden(u.chosen, u.detail) {
		return false
	}
	u.chosen = true
	return true
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func same(a, b any) bool { return equality.Semantic.DeepEqual(a, b) }

func isTrue(b *bool) bool { return b != nil && *b }
