package metacontroller_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// storedHooks are those under which testdata/stored/v1.yaml was written.
func (w *world) storedHooks() {
	w.hook("sync", func(c call) any {
		small, large := object{"k": "quiet"}, object{"k": "V"}
		if c.spec("lean") == nil {
			small["extra"] = "v"
			for i := range 35 { // Enough for its record to be compressed.
				large[fmt.Sprint(strings.Repeat("x", 240), i)] = "v"
			}
		}
		return wanting(append(set(c).(object)["children"].([]any), configMap("small", small), configMap("large", large))...)
	})
	w.answer("finalize", `{"finalized": true}`)
	w.answer("decorate", object{"attachments": []any{configMap("attached", object{"k": "V"})}})
	w.answer("lists", `{}`)
}

// upgrade stores the sample, with the UIDs that the server gives, and starts the host.
func upgrade(t *testing.T, body func(w *world)) {
	t.Parallel()
	text, err := os.ReadFile("testdata/stored/v1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	run(t, func(w *world) {
		var uids []string
		for document := range strings.SplitSeq(string(text), "\n---\n") {
			obj := &unstructured.Unstructured{Object: parse("%s", strings.NewReplacer(uids...).Replace(document))}
			stored := string(obj.GetUID())
			obj.SetUID("")
			obj.SetNamespace("")
			if obj.GetKind() == "Thing" { // It takes an edit to reach the sample's generation.
				unstructured.RemoveNestedField(obj.Object, "spec", "version")
			}
			uids = append(uids, stored, string(ktest.Create(w.env, obj).GetUID()))
		}
		w.set("version", "new")
		w.storedHooks()
		w.start()
		body(w)
	}, ktest.Admit(shout))
}

func TestAnUpgradeInTheMiddleOfARolloutWritesNothingAndGoesOn(t *testing.T) {
	upgrade(t, func(w *world) {
		equal(w, "requests", w.requests(), []string{})
		equal(w, "writes", len(w.env.Writes()), 0)
		equal(w, "calls, one for each revision", len(w.called("sync")), 2)
		equal(w, "versions", w.versions(), "[<nil> <nil> new]")
		w.report("p2", "True", "Up")
		equal(w, "versions", w.versions(), "[<nil> new new]")
		w.report("p1", "True", "Up")
		equal(w, "versions", w.versions(), "[new new new]")
		equal(w, "revisions", len(ktest.List[revision](w.env)), 1)
	})
}

func TestAnUpgradeRemovesTheFieldsOnRecordAndNoOthers(t *testing.T) {
	upgrade(t, func(w *world) {
		for _, name := range []string{"small", "large"} {
			ktest.Edit(w.env, name, func(c *corev1.ConfigMap) { c.Data["theirs"] = "v" })
		}
		equal(w, "requests before the hook drops a field", w.requests(), []string{})
		w.set("lean", true)
		equal(w, "by a plain record", w.configMap("small").Data, map[string]string{"k": "QUIET", "theirs": "v"})
		equal(w, "by a compressed record", w.configMap("large").Data, map[string]string{"k": "V", "theirs": "v"})
	})
}

func TestAnUpgradeHonoursFinalizersAttachmentsAndTheDeclaredForm(t *testing.T) {
	upgrade(t, func(w *world) {
		equal(w, "attachments", w.called("decorate")[0].keys("attachments", "ConfigMap.v1"), []string{"attached"})
		equal(w, "the form of children", w.called("lists")[0].keys("children"), []string{"secrets.v1"})
		ktest.Delete[thing](w.env, "a")
		equal(w, "finalize was called", len(w.called("finalize")) > 0, true)
		equal(w, "parents", names[thing](w), []string{})
		equal(w, "revisions", names[revision](w), []string{})
	})
}
