package metacontroller_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const versioned = `generateSelector: true, parentResource: {apiVersion: test.example.com/v1, resource: things, revisionHistory: {fieldPaths: [spec.version]}}`

func parts(method string) string {
	return fmt.Sprintf(`{apiVersion: test.example.com/v1, resource: parts, updateStrategy: {method: %s, statusChecks: {conditions: [{type: Ready, status: "True", reason: Up}]}}}`, method)
}

func partOf(name string, version, note any) object {
	return object{"apiVersion": "test.example.com/v1", "kind": "Part", "metadata": object{"name": name}, "spec": object{"version": version, "note": note}}
}

// set is a sync hook that wants spec.size Parts, the last one first. It gives no status.
func set(c call) any {
	var children []any
	size, _ := c.spec("size").(int64)
	for i := size - 1; i >= 0; i-- {
		children = append(children, partOf(fmt.Sprint("p", i), c.spec("version"), c.spec("note")))
	}
	return wanting(children...)
}

func (w *world) versions() string {
	w.Helper()
	var versions []any
	for _, p := range ktest.List[part](w.env) {
		versions = append(versions, p.Spec["version"])
	}
	return fmt.Sprint(versions)
}

// report does what a Part's own controller would.
func (w *world) report(name, status, reason string) {
	w.Helper()
	ktest.EditStatus(w.env, name, func(p part) {
		p.Status = object{"observedGeneration": p.Generation, "conditions": []any{object{"type": "Ready", "status": status, "reason": reason}}}
	})
}

func (w *world) updated() string {
	w.Helper()
	c := ktest.Get[thing](w.env, "a").Status["conditions"].([]any)[0]
	return fmt.Sprint(at(c, "type"), " ", at(c, "status"), " ", at(c, "reason"), ": ", at(c, "message"))
}

func TestARolloutMovesOneChildAtATimeAndSurvivesARestart(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"RollingRecreate", "RollingInPlace"} {
		run(t, func(w *world) {
			w.hook("sync", set)
			w.composite(versioned, childResources(parts(method)), onlySync)
			w.thing("a", "size: 3, version: old")
			for _, name := range names[part](w) {
				w.report(name, "True", "Up")
			}
			contains(w, "the condition", w.updated(), "Updated True OnLatestRevision")
			first := ktest.Get[part](w.env, "p2")

			w.forget()
			w.set("version", "new")
			contains(w, "the status after the first step", encode(at(w.called("sync")[2].body, "parent", "status")), "RolloutProgressing", "updating Part p2")
			equal(w, "versions", w.versions(), "[old old new]")
			equal(w, "same object", ktest.Get[part](w.env, "p2").UID == first.UID, method == "RollingInPlace")
			contains(w, "the condition", w.updated(), "Updated False RolloutWaiting: Part p2 has no")
			w.report("p2", "False", "Up")
			w.report("p2", "True", "Other")
			w.silentAfterRestart()
			equal(w, "calls, one for each revision", len(w.called("sync")), 2)
			ktest.Delete[part](w.env, "p0")
			equal(w, "versions after an old child was made again", w.versions(), "[old old new]")

			w.report("p2", "True", "Up")
			equal(w, "versions", w.versions(), "[old new new]")
			w.report("p1", "True", "Up")
			equal(w, "versions", w.versions(), "[new new new]")
			revisions := ktest.List[revision](w.env)
			equal(w, "revisions", len(revisions), 1)
			equal(w, "the revision", encode([]any{revisions[0].ParentPatch, revisions[0].Children}),
				`[{"spec":{"version":"new"}},[{"apiGroup":"test.example.com","kind":"Part","names":["p0","p1","p2"]}]]`)
			contains(w, "the condition", w.updated(), "Updated True OnLatestRevision: latest ControllerRevision: "+revisions[0].Name)
		})
	}
}

func TestWhatDoesNotRollTakesEffectAtOnce(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			return object{"children": append(set(c).(object)["children"].([]any), configMap("plain", object{"version": c.spec("version")})), "status": object{"version": c.spec("version")}}
		})
		w.composite(versioned, childResources(parts("RollingInPlace"), configMaps("InPlace")), onlySync)
		w.thing("a", "size: 3, version: old")
		w.set("version", "new")
		equal(w, "a child that does not roll", w.configMap("plain").Data["version"], "new")
		equal(w, "status", ktest.Get[thing](w.env, "a").Status["version"], any("new"))
		w.set("note", "now")
		w.set("size", int64(4))
		equal(w, "versions", w.versions(), "[old old new new]")
		equal(w, "a field outside the paths", ktest.Get[part](w.env, "p0").Spec["note"], any("now"))

		w.set("version", "old")
		equal(w, "versions after a rollback, which waits for p0 and p1", w.versions(), "[old old new new]")
		w.set("size", int64(2))
		equal(w, "versions", w.versions(), "[old old]")
		equal(w, "revisions", len(names[revision](w)), 1)
	})
}

func TestChildrenThatANewRevisionDoesNotChangeJoinItAtOnce(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", set)
		w.composite(generated, childResources(parts("RollingRecreate")), onlySync)
		w.thing("a", "size: 3, version: old")
		w.forget()
		w.set("unused", true)
		equal(w, "revisions", len(names[revision](w)), 1)
		contains(w, "the revision", encode(ktest.List[revision](w.env)[0]), `"unused":true`, `["p0","p1","p2"]`)
		for _, r := range w.env.Writes() {
			if r.Resource == "parts" {
				w.Errorf("a child was written: %v", r)
			}
		}
	})
}

func TestAClusterScopedParentRollsToo(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.options.Parents.RevisionNamespace = w.env.Namespace()
		w.hook("sync", func(c call) any {
			answer := set(c)
			for _, child := range at(answer, "children").([]any) {
				at(child, "metadata").(object)["namespace"] = w.env.Namespace()
			}
			return answer
		})
		w.composite(fleets, "generateSelector: true", childResources(parts("RollingInPlace")), onlySync)
		w.create(`{apiVersion: test.example.com/v1, kind: Fleet, metadata: {name: a}, spec: {size: 2, version: old}}`)
		ktest.Edit(w.env, "a", func(f fleet) { f.Spec["version"] = "new" })
		equal(w, "versions", w.versions(), "[old new]")
		w.report("p1", "True", "Up")
		equal(w, "versions", w.versions(), "[new new]")
		contains(w, "the revision", encode(ktest.List[revision](w.env)[0].Children), w.env.Namespace()+"/p0")
		ktest.Delete[fleet](w.env, "a")
		equal(w, "revisions", names[revision](w), []string{})
	})
}

func TestAParentThatIsMadeAgainAdoptsItsRevisionsAndGoesOn(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			answer := set(c)
			for _, child := range at(answer, "children").([]any) {
				at(child, "metadata").(object)["labels"] = object{"app": "a"}
			}
			return answer
		})
		const spec = "size: 3, selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}}, version: "
		w.composite(things, childResources(parts("RollingRecreate")), onlySync)
		w.thing("a", spec+"old")
		w.set("version", "new")
		ktest.Delete[thing](w.env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		w.thing("a", spec+"new")
		equal(w, "versions", w.versions(), "[old old new]")
		equal(w, "revisions", len(names[revision](w)), 2)
	})
}

func TestTheAnswersOfAllRevisionsAreWeighed(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		old := func(c call) bool { return c.spec("version") == "old" }
		w.hook("sync", set)
		w.composite(versioned, childResources(parts("RollingInPlace"), configMaps("")), bothHooks)
		w.thing("a", "size: 2, version: old")
		w.hook("sync", func(c call) any {
			return merged(set(c).(object), "resyncAfterSeconds", map[bool]int{true: 5, false: 50}[old(c)])
		})
		w.set("version", "new")
		w.forget()
		w.env.Advance(6 * time.Second)
		equal(w, "calls after the smaller resyncAfterSeconds", len(w.called("sync")), 2)

		w.hook("sync", func(c call) any {
			if old(c) {
				return "broken"
			}
			return wanting(configMap("early", nil))
		})
		w.set("note", "edit")
		equal(w, "children while one revision's answer is bad", w.versions()+fmt.Sprint(names[*corev1.ConfigMap](w)), "[old new][]")

		w.hook("finalize", func(c call) any { return merged(set(c).(object), "finalized", !old(c)) })
		ktest.Delete[thing](w.env, "a")
		equal(w, "parents while one revision is not finalized", names[thing](w), []string{"a"})
		w.report("p1", "True", "Up")
		equal(w, "parents", names[thing](w), []string{})
	})
}

func TestALongRolloutWithNothingToWaitForIsNotTakenForASpin(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", set)
		w.composite(versioned, childResources(rule("test.example.com/v1", "parts", "RollingRecreate")), onlySync)
		w.thing("a", "size: 26, version: old")
		w.set("version", "new")
		w.env.Advance(time.Second)
		equal(w, "children on the new version", strings.Count(w.versions(), "new"), 26)
	}, ktest.Retries(0))
}
