package form

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// The child's annotation is part of the input, since anyone can edit it.
func FuzzOneMergeGivesAChildItsFormWhateverIsOnRecord(f *testing.F) {
	f.Add(`{"l":[{"name":"a","v":1},{"name":"b"}],"m":{"x":null}}`, `{"l":[{"name":"c"},{"name":"a","v":2,"w":1}],"m":{"x":1}}`, `{"spec":{"l":[{"name":"a","w":0}]}}`)
	f.Add(`{"l":[1.0,[2]],"p":[{"port":1}]}`, `{"l":{},"p":[{"port":1},{"port":1}]}`, `H4sIAAAAAAAAA6uuBQBDv6ajAgAAAA==`)
	f.Add(`{"l":[]}`, `{"l":[{"name":"a"}]}`, `{"spec":{"l":[null,7]}}`)
	f.Fuzz(func(t *testing.T, wantSpec, liveSpec, record string) {
		child := func(spec string) map[string]any {
			var fields map[string]any
			if utiljson.Unmarshal([]byte(spec), &fields) != nil || fields == nil {
				t.Skip("not an object")
			}
			return map[string]any{"apiVersion": "a/v1", "kind": "K", "metadata": map[string]any{"name": "a"}, "spec": fields}
		}
		form, err := Parse(child(wantSpec))
		if err != nil {
			t.Fatal(err)
		}
		live := &unstructured.Unstructured{Object: Clean(child(liveSpec)).(map[string]any)}
		live.SetAnnotations(map[string]string{fieldsRecord: record})
		first := form.Compare(live, "")
		if again := form.Compare(&unstructured.Unstructured{Object: first.Merged}, ""); len(again.Paths) > 0 {
			t.Errorf("after a change of %v, %v still differs in %v", first.Paths, first.Merged, again.Paths)
		}
	})
}
