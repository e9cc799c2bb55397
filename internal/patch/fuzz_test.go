package patch_test

import (
	"reflect"
	"strings"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// document returns an object with the given status, or nil if that is not one of the package's documents.
func document(status string) map[string]any {
	var fields map[string]any
	// Fractions are out, since the oracle compares 1.0 with 1 by their text.
	if strings.Contains(status, "null") || utiljson.Unmarshal([]byte(status), &fields) != nil || hasFraction(fields) {
		return nil
	}
	return map[string]any{"metadata": map[string]any{"resourceVersion": "7"}, "status": fields}
}

func hasFraction(value any) (found bool) {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			found = found || hasFraction(field)
		}
	case []any:
		for _, item := range value {
			found = found || hasFraction(item)
		}
	case float64:
		return true
	}
	return found
}

// The oracle is the library with which the API server applies patches.
func FuzzAPatchLeadsFromOneDocumentToTheOther(f *testing.F) {
	f.Add(`{"c":[{"type":"A","s":1},{"type":"B"}],"n":1}`, `{"c":[{"type":"A","s":0},{"type":"B"},{"type":"C"}],"a/~b":""}`)
	f.Add(`{"c":[{"name":"a","x":[1]},{"name":"b"}],"m":{"z":0}}`, `{"c":[{"name":"b"},{"name":"a","x":[]}],"m":{"z":0,"y":false}}`)
	f.Add(`{"l":[[1],[{"a":1}]],"m":{"a":{"b":1}}}`, `{"l":[[1,2],[{"a":2}]],"m":{"a":[]}}`)
	f.Fuzz(func(t *testing.T, fromText, toText string) {
		from, to := document(fromText), document(toText)
		if from == nil || to == nil {
			return
		}
		against, _ := patch.Against(patch.Stored{Fields: from}, from, to, "7")
		patches := []patch.Patch{against}
		if p, safe := patch.Between(from, to, "7"); safe {
			patches = append(patches, p)
		}
		for _, p := range patches {
			var got map[string]any
			if data, err := applied(from, p); err != nil || utiljson.Unmarshal(data, &got) != nil || !reflect.DeepEqual(got, to) {
				t.Errorf("%s gives %s: %v", p.Body, data, err)
			}
		}
		if ours, theirs := patch.Rebase(from, to, from), patch.Rebase(from, from, to); !reflect.DeepEqual(ours, to) || !reflect.DeepEqual(theirs, to) {
			t.Errorf("a change by one side alone becomes %v as ours, and %v as theirs", ours, theirs)
		}
		if !reflect.DeepEqual(from, document(fromText)) || !reflect.DeepEqual(to, document(toText)) {
			t.Error("an argument was modified")
		}
	})
}
