package metacontroller_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const oneChild = `[{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "child"}}]`

// forEachHook gives the Thing "a" a child, and then lets a sync or finalize hook of
// each kind of controller give answer, in which LIST stands for the field of the children.
func forEachHook(t *testing.T, answer string, check func(w *world)) {
	t.Helper()
	for kind, list := range map[string]string{api.CompositeKind: "children", api.DecoratorKind: "attachments"} {
		for _, hook := range []string{"sync", "finalize"} {
			t.Run(kind+" "+hook+" "+answer, func(t *testing.T) {
				run(t, func(w *world) {
					w.answer("sync", `{"`+list+`": `+oneChild+`}`)
					if kind == api.CompositeKind {
						w.define(kind, "test", generated, childResources(configMaps("InPlace")), bothHooks)
					} else {
						w.define(kind, "test", allThings, attachments, bothHooks)
					}
					w.start()
					w.thing("a", "")
					w.answer(hook, strings.NewReplacer("LIST", list, "CAPITALS", strings.ToUpper(list), "CHILD", oneChild).Replace(answer))
					if w.forget(); hook == "sync" {
						w.set("k", "v")
					} else {
						ktest.Delete[thing](w.env, "a")
					}
					check(w)
				}, ktest.Retries(0))
			})
		}
	}
}

func TestAStrayAnswerThatWouldDeleteAChildIsRefused(t *testing.T) {
	t.Parallel()
	for answer, cause := range map[string]string{
		`{"error": "the database is down"}`:            `"error"`,
		`{"message": "Internal Server Error"}`:         `"message"`,
		`{"childs": CHILD}`:                            `"childs"`,
		`{"CAPITALS": null}`:                           "unknown field",
		`{"LIST": null, "reason": "timeout"}`:          `"reason"`,
		`{"LIST": [], "Errors": ["timeout"]}`:          `"Errors"`,
		`{"LIST": [], "childs": CHILD}`:                `"childs"`,
		`{"LIST": [], "body": {"LIST": CHILD}}`:        `"body"`,
		`{"LIST": CHILD, "LIST": []}`:                  "twice",
		`{"status": {"LIST": CHILD}}`:                  `"status"`,
		`{"finalized": true, "error": "backup fails"}`: `"error"`,
	} {
		forEachHook(t, answer, func(w *world) {
			equal(w, "requests", w.requests(), []string{})
			contains(w, "the Event", w.events("SyncError"), cause, "would delete ConfigMap child")
		})
	}
}

func TestAnAnswerThatMeansToDeleteAChildStillDoes(t *testing.T) {
	t.Parallel()
	for _, answer := range []string{
		`{}`,
		`{"LIST": null}`,
		`{"status": {"error": "the spec is wrong"}}`,
		`{"LIST": [], "debug": {"took": [3]}}`,
		`{"LIST": [], "error": null, "errors": []}`,
		`{"LIST": null, "error": ""}`,
	} {
		forEachHook(t, answer, func(w *world) {
			equal(w, "children", names[*corev1.ConfigMap](w), []string{})
			equal(w, "Events", w.events("SyncError"), "")
		})
	}
}

func TestAStrayAnswerThatDeletesNothingIsActedOn(t *testing.T) {
	t.Parallel()
	forEachHook(t, `{"LIST": CHILD, "error": "a warning", "status": {"k": "v"}}`, func(w *world) {
		equal(w, "status", ktest.Get[thing](w.env, "a").Status["k"], any("v"))
	})
}

func TestAnUnknownFieldDoesNotHoldUpAParentThatIsFinalized(t *testing.T) {
	t.Parallel()
	forEachHook(t, `{"finalized": true, "message": "done"}`, func(w *world) {
		equal(w, "the parent is gone", !ktest.Exists[thing](w.env, "a"), len(w.called("finalize")) > 0)
	})
}

func TestAStrayAnswerNeitherRecreatesAChildNorTakesAFieldFromIt(t *testing.T) {
	t.Parallel()
	for method, data := range map[string]object{"Recreate": {"k": "new"}, "InPlace": nil} {
		run(t, func(w *world) {
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps(method)), onlySync)
			w.thing("a", "data: {k: old}")
			w.answer("sync", object{"children": []any{configMap("child", data)}, "status": object{}, "error": "no data"})
			w.set("k", "v")
			equal(w, method, w.configMap("child").Data["k"], "old")
		}, ktest.Retries(0))
	}
}

func TestAStrayAnswerDoesNotEraseTheStatus(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", `{"ok": true}`)
		w.composite(versioned, childResources(parts("RollingInPlace")), onlySync)
		w.thing("a", "version: old")
		equal(w, "Events while the status is the host's own", w.events("SyncError"), "")
		w.answer("sync", `{"status": {"volume": "vol-1"}}`)
		w.set("k", "made")
		w.answer("sync", `{"error": "the database is down"}`)
		w.set("k", "down")
		equal(w, "status", ktest.Get[thing](w.env, "a").Status["volume"], any("vol-1"))
	}, ktest.Retries(0))
}

func TestAStrayAnswerForAnyRevisionStopsARollout(t *testing.T) {
	t.Parallel()
	for _, failing := range []string{"old", "new"} {
		run(t, func(w *world) {
			w.hook("sync", set)
			w.composite(versioned, childResources(parts("RollingRecreate")), onlySync)
			w.thing("a", "size: 3, version: old")
			w.hook("sync", func(c call) any {
				if c.spec("version") == failing {
					return `{"error": "unknown version"}`
				}
				return set(c)
			})
			w.set("version", "new")
			equal(w, "children while "+failing+" fails", w.versions(), "[old old old]")
			w.hook("sync", set)
			w.env.Advance(time.Minute)
			equal(w, "children afterwards", w.versions(), "[old old new]")
		}, ktest.Retries(0))
	}
}

func TestAStrayAnswerOfTheCustomizeHookDeletesNothingAndIsNotKept(t *testing.T) {
	t.Parallel()
	const rules = `[{"apiVersion": "v1", "resource": "configmaps", "names": ["source"]}]`
	for _, stray := range []string{`{"error": "down"}`, `{"relatedResources": [], "related": ` + rules + `}`} {
		run(t, func(w *world) {
			w.answer("customize", `{"relatedResources": `+rules+`}`)
			w.hook("sync", func(c call) any {
				if at(c.body, "related", "ConfigMap.v1", "source") == nil {
					return wanting()
				}
				return wanting(configMap("copy", nil))
			})
			w.composite(generated, childResources(configMaps("")), customized("v1", "v1"))
			w.create("%s", encode(configMap("source", nil)))
			w.thing("a", "")
			w.answer("customize", stray)
			w.set("k", "v")
			equal(w, "objects", names[*corev1.ConfigMap](w), []string{"copy", "source"})
			contains(w, "the Event", w.events("SyncError"), "the customize hook", "would delete ConfigMap copy")
			w.answer("customize", `{"relatedResources": `+rules+`}`)
			w.env.Advance(time.Minute)
			equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
		}, ktest.Retries(0))
	}
}
