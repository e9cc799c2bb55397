package patch

import (
	"errors"
	"maps"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Required is the set of fields that the server has reported as required, as dotted
// paths with no list indices.
//
// A typed object cannot tell a zero from an absent field, so a patch leaves both out.
// Sending every zero would be no better: a schema can reject an optional "".
type Required map[string]bool

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)
	mapKey    = strings.NewReplacer("[", ".", "]", "")
)

// Learn adds the fields that an Invalid error says are required, and reports whether any is new.
func (r Required) Learn(refusal error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](refusal)
	if !ok || !apierrors.IsInvalid(status) || status.ErrStatus.Details == nil {
		return false
	}
	known := len(r)
	for _, cause := range status.ErrStatus.Details.Causes {
		if cause.Type == metav1.CauseTypeFieldValueRequired {
			r[mapKey.Replace(listIndex.ReplaceAllString(cause.Field, ""))] = true
		}
	}
	return len(r) > known
}

// fill returns a copy of v, with the zero value in each required field that it lacks.
func (r Required) fill(path string, s shape, v any) any {
	switch v := v.(type) {
	case map[string]any:
		filled := maps.Clone(v)
		for name, field := range s.fields() {
			if v[name] != nil || !r[path+"."+name] {
				continue
			} else if zero := field.zero(); zero != nil {
				filled[name] = zero
			}
		}
		for name, value := range filled {
			filled[name] = r.fill(path+"."+name, s.field(name), value)
		}
		return filled
	case []any:
		filled := make([]any, len(v))
		for i, item := range v {
			filled[i] = r.fill(path, s.element(), item)
		}
		return filled
	}
	return v
}
