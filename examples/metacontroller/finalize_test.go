package metacontroller_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const compositeFinalizer = "metacontroller.io/compositecontroller-test"

// tearDown is a finalize hook that removes the children, and is done when it sees none.
func tearDown(c call) any {
	return object{"finalized": len(c.keys("children", "ConfigMap.v1")) == 0, "status": object{"phase": "Leaving"}}
}

func TestAFinalizeAnswerIsActedOnUntilItSaysFinalized(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.hook("finalize", tearDown)
		w.composite(generated, childResources(configMaps("InPlace")), bothHooks)
		equal(w, "finalizers", w.thing("a", "").GetFinalizers(), []string{compositeFinalizer})
		ktest.Edit(w.env, "child", func(c *corev1.ConfigMap) { c.Finalizers = []string{"example.com/slow"} })
		w.forget()

		ktest.Delete[thing](w.env, "a")
		equal(w, "phase", ktest.Get[thing](w.env, "a").Status["phase"], any("Leaving"))
		contains(w, "the Event", w.events("Finalizing"), `waits for its finalize hook to answer "finalized": true`)
		equal(w, "finalizing", w.last("finalize").body["finalizing"], any(true))
		equal(w, "children that the hook sees", w.last("finalize").keys("children", "ConfigMap.v1"), []string{"child"})
		equal(w, "requests", w.requests(), []string{"delete configmaps child", "patch things/status a"})

		ktest.Edit(w.env, "child", func(c *corev1.ConfigMap) { c.Finalizers = nil })
		equal(w, "parents", names[thing](w), []string{})
		equal(w, "calls of sync", len(w.called("sync")), 0)
	})
}

func TestAParentThatStopsMatchingIsFinalizedOnlyWithAFinalizeHook(t *testing.T) {
	t.Parallel()
	for hooks, left := range map[string][]string{bothHooks: {}, onlySync: {"child"}} {
		run(t, func(w *world) {
			w.hook("sync", mirror)
			w.hook("finalize", tearDown)
			w.composite(`generateSelector: true, parentResource: {apiVersion: test.example.com/v1, resource: things, labelSelector: {matchExpressions: [{key: "off", operator: DoesNotExist}]}}`,
				childResources(configMaps("")), hooks)
			w.thing("a", "")
			parent := ktest.Edit(w.env, "a", func(t thing) { t.Labels = map[string]string{"off": ""} })
			equal(w, "finalizers", len(parent.Finalizers), 0)
			equal(w, "children", names[*corev1.ConfigMap](w), left)
		})
	}
}

func TestTheFinalizerFollowsTheFinalizeHookAndOutlivesTheController(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", "{}")
		w.composite(generated, bothHooks)
		w.thing("a", "")
		w.redefine(generated, onlySync)
		equal(w, "finalizers with no hook", len(ktest.Get[thing](w.env, "a").Finalizers), 0)
		w.redefine(generated, bothHooks)
		ktest.Delete[composite](w.env, "test")
		equal(w, "finalizers with no controller", ktest.Get[thing](w.env, "a").Finalizers, []string{compositeFinalizer})
	})
}

func TestALingeringParentGetsItsStatusAndNoChild(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.composite(generated, childResources(configMaps("InPlace")), onlySync)
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, finalizers: [example.com/theirs]}}`)
		ktest.Delete[thing](w.env, "a")
		ktest.Delete[*corev1.ConfigMap](w.env, "child")
		equal(w, "children", names[*corev1.ConfigMap](w), []string{})
		equal(w, "seen", ktest.Get[thing](w.env, "a").Status["seen"], any(int64(0)))
	})
}

func TestFinalizingDeletesNoChildOfAnOrphaningDelete(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", wanting(labelled("child")))
		w.hook("finalize", tearDown)
		w.composite(things, childResources(configMaps("InPlace")), bothHooks)
		w.thing("a", selecting)
		release := w.env.HoldWatch("configmaps")
		ktest.Delete[thing](w.env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		release()
		equal(w, "children that the hook saw, and could omit", len(w.called("finalize")[0].keys("children", "ConfigMap.v1")), 0)
		equal(w, "parents", names[thing](w), []string{})
		equal(w, "owners", len(w.configMap("child").OwnerReferences), 0)
	})
}

func TestFinalizingMakesNoChildDuringAForegroundDelete(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.answer("finalize", wanting(configMap("late", nil)))
		w.composite(generated, childResources(configMaps("InPlace")), bothHooks)
		w.thing("a", "")
		ktest.Edit(w.env, "child", func(c *corev1.ConfigMap) { c.Finalizers = []string{"example.com/slow"} })
		w.forget()
		ktest.Delete[thing](w.env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationForeground})
		equal(w, "requests", w.requests(), []string{"patch things/status a"})
	})
}

func TestTheAnswerThatFinalizesACompositeDeletesNoChild(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.answer("finalize", `{"finalized": true}`)
		w.composite(generated, childResources(configMaps("InPlace")), bothHooks)
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, finalizers: [example.com/backup]}}`)
		ktest.Delete[thing](w.env, "a")
		equal(w, "finalizers", ktest.Get[thing](w.env, "a").Finalizers, []string{"example.com/backup"})
		equal(w, "children, which the other finalizer may need", names[*corev1.ConfigMap](w), []string{"child"})
	})
}
