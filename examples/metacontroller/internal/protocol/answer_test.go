package protocol

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// FuzzNoAnswerPanics matters because the calls of a rollout run on goroutines of
// their own, where a panic would end the process.
func FuzzNoAnswerPanics(f *testing.F) {
	for _, seed := range []string{
		`{"children": [null], "status": null, "resyncAfterSeconds": 1e308}`,
		`{"children": {"pods.v1": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": {"containers": [null, {"name": "a", "env": [{}]}]}}]}}`,
		`{"attachments": [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", "annotations": null}, "data": null, "stringData": {"k": null}}], "labels": {"k": null}}`,
		`{"children": [{"apiVersion": "a/b", "kind": "K", "metadata": {"name": "a", "ownerReferences": [null, {"uid": "u"}]}, "l": [{"name": {}}, [1.5]]}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, r := range []Request{{}, {Decorator: true}} {
			answer, lapses, err := r.decode(body)
			if err != nil {
				continue
			} else if answer.ResyncAfter < 0 {
				t.Errorf("resyncAfterSeconds became %v", answer.ResyncAfter)
			}
			r.layout().sign(body, lapses, false)
			for _, child := range answer.Children {
				child.Disown(nil)
				created := child.New()
				if paths := child.Compare(created, "").Paths; len(paths) > 0 {
					t.Errorf("a child differs from itself in %v", paths)
				}
				child.Record(&unstructured.Unstructured{Object: map[string]any{}})
			}
		}
	})
}
