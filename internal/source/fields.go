package source

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/object"

	operator "k8s.io/apimachinery/pkg/selection"
)

// selectable says how the server gets the value of a field that a selector names.
type selectable struct {
	// paths are tried in turn, until one has a value that is not empty.
	paths []string
	// absent is the value if none has.
	absent string
}

// selectableOf follows the server's code for each built-in kind. Any other field, such as one of
// a CRD's selectableFields, is stored under its name, and is "" if absent, whatever its type.
func selectableOf(kind schema.GroupKind, field string) selectable {
	switch kind.String() + " " + field {
	case "Pod spec.hostNetwork", "Node spec.unschedulable":
		return selectable{[]string{field}, "false"}
	case "ReplicationController status.replicas", "ReplicaSet.apps status.replicas":
		return selectable{[]string{field}, "0"}
	case "Job.batch status.successful":
		return selectable{[]string{"status.succeeded"}, "0"}
	case "Event source":
		return selectable{paths: []string{"source.component", "reportingComponent"}}
	case "Pod spec.host":
		return selectable{paths: []string{"spec.nodeName"}}
	case "Pod status.podIPs": // The server accepts the name, but has no value for it.
		return selectable{}
	}
	return selectable{paths: []string{field}}
}

func (s selectable) in(content map[string]any) string {
	for _, path := range s.paths {
		if value, _, _ := unstructured.NestedFieldNoCopy(content, strings.Split(path, ".")...); value != nil && value != "" {
			return fmt.Sprint(value)
		}
	}
	return s.absent
}

// selectsFields reports whether the field selector, if there is one, matches a full object as the
// server would judge it. stored is the object's JSON, or nil if that is not at hand.
func (s *Source) selectsFields(obj object.Object, stored []byte) bool {
	if s.Options.Fields == nil {
		return true
	}
	var content map[string]any
	exact := stored != nil && utiljson.Unmarshal(stored, &content) == nil
	if !exact {
		_, untyped := obj.(*unstructured.Unstructured)
		exact = untyped || s.Resource.DecodesExactly()
		content, _ = object.Fields(obj) // It came from the server.
	}
	for _, r := range s.Options.Fields.Requirements() {
		values := []string{selectableOf(s.GroupKind(), r.Field).in(content)}
		// A Go value does not tell an absent field from a zero, so it gets the benefit of the doubt.
		if zeros := []string{"", "false", "0"}; !exact && slices.Contains(zeros, values[0]) {
			values = zeros
		}
		if !slices.ContainsFunc(values, func(value string) bool { return satisfies(r, value) }) {
			return false
		}
	}
	return true
}

func satisfies(r fields.Requirement, value string) bool {
	return (value == r.Value) != (r.Operator == operator.NotEquals)
}
