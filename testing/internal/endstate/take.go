// Package endstate compares how two runs of a test ended, apart from what is bound to
// differ: UIDs, resourceVersions, times and generated names.
package endstate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Generated stands for the random end of a generated name.
const Generated = "*****"

// Value is the field that holds outside state which is not a JSON object.
const Value = "value"

// State is a cluster's objects, and what is outside it.
type State []Item

// Item is an object, or a named piece of outside state.
type Item struct {
	Kind, Namespace, Name string
	Fields                map[string]any
}

var (
	uidPattern  = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	timePattern = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
)

// Take returns the state of objects. generated maps each generated name to its
// prefix, and outside holds decoded JSON.
func Take(objects []*unstructured.Unstructured, generated map[string]string, outside map[string]any) State {
	// A reference to a deleted object must differ from one to a live object with the same prefix.
	prefixes := make(map[string]string, len(generated))
	for name, prefix := range generated {
		prefixes[name] = "<gone>" + prefix
	}
	for _, obj := range objects {
		if prefix, ok := generated[obj.GetName()]; ok {
			prefixes[obj.GetName()] = prefix
		}
	}
	n := normalizer{names: Names(prefixes), live: map[string]string{}}
	for _, obj := range objects {
		n.live[string(obj.GetUID())] = obj.GetKind() + " " + n.names.Replace(obj.GetName())
	}
	var state State
	for _, obj := range objects {
		n.generation = obj.GetGeneration()
		fields := maps.Clone(obj.Object)
		fields["metadata"] = without(fields["metadata"], "uid", "generation", "managedFields", "creationTimestamp")
		fields = n.object(fields)
		if obj.GetKind() == "Service" {
			maskAllocated(fields["spec"])
		}
		state = append(state, Item{obj.GetKind(), n.text(obj.GetNamespace()), n.text(obj.GetName()), fields})
	}
	n.generation = 0
	for name, value := range outside {
		fields, ok := value.(map[string]any)
		if !ok {
			fields = map[string]any{Value: value}
		}
		state = append(state, Item{Kind: name, Fields: n.object(fields)})
	}
	return state
}

// Names returns what replaces the random part of each generated name.
func Names(generated map[string]string) *strings.Replacer {
	// A prefix can hold a generated name itself, which is shorter.
	var pairs []string
	for _, name := range slices.SortedFunc(maps.Keys(generated), func(a, b string) int { return cmp.Compare(len(a), len(b)) }) {
		prefix := generated[name]
		for i := 0; i < len(pairs); i += 2 {
			prefix = strings.ReplaceAll(prefix, pairs[i], pairs[i+1])
		}
		pairs = append([]string{name, prefix + Generated}, pairs...)
	}
	return strings.NewReplacer(pairs...)
}

func without(value any, names ...string) map[string]any {
	fields, _ := value.(map[string]any)
	fields = maps.Clone(fields)
	for _, name := range names {
		delete(fields, name)
	}
	return fields
}

// maskAllocated hides the cluster IPs and node ports that the server allocates.
func maskAllocated(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			maskAllocated(item)
		}
	case map[string]any:
		for name, field := range value {
			if field != "None" && slices.Contains([]string{"clusterIP", "clusterIPs", "nodePort", "healthCheckNodePort"}, name) {
				value[name] = "<allocated>"
			}
			maskAllocated(field)
		}
	}
}

type normalizer struct {
	names *strings.Replacer
	// live names the object of each UID. A reference to a deleted object of the same name must still differ.
	live       map[string]string
	generation int64
}

func (n normalizer) text(s string) string {
	s = n.names.Replace(s)
	if strings.Count(s, "-") < 2 {
		return s
	}
	return uidPattern.ReplaceAllStringFunc(timePattern.ReplaceAllLiteralString(s, "<time>"), func(uid string) string {
		if name, ok := n.live[uid]; ok {
			return "<uid of " + name + ">"
		}
		return "<uid>"
	})
}

func (n normalizer) object(fields map[string]any) map[string]any {
	alike := map[string][]any{}
	for name, value := range fields {
		switch {
		case name == "resourceVersion":
			continue
		case name == "observedGeneration" && value == n.generation:
			value = "<current>"
		case name == "observedGeneration":
			value = "<another>"
		}
		value = n.value(value)
		// The order of these tells only which writer came first, or how random names sort.
		if list, ok := value.([]any); ok && (name == "conditions" || name == "finalizers" || name == "ownerReferences" || holdsMask(encode(list))) {
			sortByJSON(list)
		}
		name = n.text(name)
		alike[name] = append(alike[name], value)
	}
	normal := make(map[string]any, len(alike))
	for name, values := range alike {
		sortByJSON(values)
		normal[name] = values[0]
		for i, value := range values[1:] {
			normal[fmt.Sprintf("%s (%d)", name, i+2)] = value
		}
	}
	return normal
}

func (n normalizer) value(value any) any {
	switch value := value.(type) {
	case string:
		return n.text(value)
	case map[string]any:
		return n.object(value)
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = n.value(item)
		}
		return list
	}
	return value
}

func sortByJSON(values []any) {
	slices.SortFunc(values, func(a, b any) int { return strings.Compare(encode(a), encode(b)) })
}

func encode(value any) string {
	data, _ := json.Marshal(value) // It came from JSON.
	return string(data)
}

// holdsMask reports whether JSON has a masked generated name, or the UID of no live object.
func holdsMask(text string) bool {
	return strings.Contains(text, Generated) || strings.Contains(text, encodedUID)
}

var encodedUID = strings.Trim(encode("<uid>"), `"`)
