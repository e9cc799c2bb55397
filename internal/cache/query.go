package cache

import (
	"reflect"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// query is what a list asks for, in a form that can be indexed.
type query struct {
	// namespace is empty for all.
	namespace string
	terms     []term
	// selector is set if the terms may accept more than it does.
	selector labels.Selector
}

// term requires that an object has a label or, if it is negated, that it does not.
type term struct {
	key string
	// values are sorted and distinct. If there are none, any value counts.
	values  []string
	negated bool
}

// newQuery takes a selector that may be nil.
func newQuery(namespace string, selector labels.Selector) query {
	q := query{namespace: namespace}
	if selector == nil {
		return q
	} else if labels.MatchesNothing(selector) {
		q.terms = []term{{}, {negated: true}}
		return q
	}
	// The user's own type of selector may ask for more than its requirements say.
	if t := reflect.TypeOf(selector); t != reflect.TypeOf(labels.Everything()) && t != reflect.TypeFor[labels.ValidatedSetSelector]() {
		q.selector = selector
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		slices.Sort(values)
		switch values = slices.Compact(values); r.Operator() {
		case selection.Equals, selection.DoubleEquals, selection.In:
			if q.terms = append(q.terms, term{key: r.Key(), values: values}); len(values) == 0 {
				q.selector = selector
			}
		case selection.NotEquals, selection.NotIn:
			if len(values) > 0 {
				q.terms = append(q.terms, term{key: r.Key(), values: values, negated: true})
			}
		case selection.Exists, selection.DoesNotExist:
			q.terms = append(q.terms, term{key: r.Key(), negated: r.Operator() == selection.DoesNotExist})
		case selection.GreaterThan, selection.LessThan:
			q.terms, q.selector = append(q.terms, term{key: r.Key()}), selector
		default:
			q.selector = selector
		}
	}
	return q
}

// matchesLabels ignores the namespace.
func (q query) matchesLabels(e *Entry) bool {
	if len(q.terms) == 0 && q.selector == nil { // An unstructured object copies its labels for each look.
		return true
	}
	has := e.Object.GetLabels()
	for _, t := range q.terms {
		value, found := has[t.key]
		if found && len(t.values) > 0 {
			_, found = slices.BinarySearch(t.values, value)
		}
		if found == t.negated {
			return false
		}
	}
	return q.selector == nil || q.selector.Matches(labels.Set(has))
}

// id is the same only for queries with the same result. It is empty if that cannot be told.
func (q query) id() string {
	if q.selector != nil {
		return ""
	}
	id := make([]byte, 0, 128)
	add := func(role byte, text string) {
		id = append(append(strconv.AppendInt(append(id, role), int64(len(text)), 10), ':'), text...)
	}
	add('/', q.namespace)
	for _, t := range q.terms {
		if add(',', t.key); t.negated {
			add('!', "")
		}
		for _, value := range t.values {
			add('=', value)
		}
	}
	return string(id)
}
