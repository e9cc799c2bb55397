package metacontroller_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestANewParentCostsItsCreatesAndStatusWritesAndAConvergedOneNothing(t *testing.T) {
	t.Parallel()
	for _, serverSide := range []bool{false, true} {
		run(t, func(w *world) {
			w.options.Parents.ServerSide = serverSide
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps("InPlace")), onlySync)
			w.forget()
			parent := w.thing("a", "data: {k: v}")

			create := map[bool]string{false: "create configmaps child", true: "apply configmaps child"}[serverSide]
			equal(w, "requests", w.requests(), []string{create, "patch things/status a", "patch things/status a"})
			equal(w, "status", parent.Object["status"], any(object{"seen": int64(1), "observedGeneration": int64(1)}))
			child := w.configMap("child")
			equal(w, "labels", child.Labels, map[string]string{"controller-uid": string(parent.GetUID())})
			equal(w, "owners", child.OwnerReferences, []metav1.OwnerReference{*metav1.NewControllerRef(parent, parent.GroupVersionKind())})
			equal(w, "field manager", child.ManagedFields[0].Manager, "metacontroller")
			w.silentAfterRestart()
			equal(w, "writes after a restart", len(w.env.Writes()), 0)
			equal(w, "calls after a restart", len(w.called("sync")), 1)
		})
	}
}

func TestARequestHasEveryFieldAndWholeObjects(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.composite(generated, childResources(configMaps(""), `{apiVersion: apps/v1, resource: deployments}`), onlySync)
		w.thing("a", "data: {k: v}")
		c := w.last("sync")
		equal(w, "method and type", c.Method+" "+c.Header.Get("Content-Type"), http.MethodPost+" application/json")
		equal(w, "fields", c.keys(), []string{"children", "controller", "finalizing", "parent", "related"})
		equal(w, "empty fields", encode([]any{c.body["related"], at(c.body, "children", "Deployment.apps/v1"), c.body["finalizing"]}), "[{},{},false]")
		equal(w, "the controller's spec", at(c.body, "controller", "spec", "generateSelector"), any(true))
		for kind, obj := range map[string]any{"CompositeController": c.body["controller"], "Thing": c.body["parent"], "ConfigMap": at(c.body, "children", "ConfigMap.v1", "child")} {
			if at(obj, "kind") != kind || at(obj, "apiVersion") == nil || at(obj, "metadata", "managedFields") == nil {
				w.Errorf("the %s is not whole: %v", kind, obj)
			}
		}
	})
}

func TestChildrenAreKeyedAsTheVersionAndTheScopesSay(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"v1", "v2"} {
		hooks := fmt.Sprintf(`hooks: {sync: {version: %s, webhook: {url: "http://hook.test/sync"}}}`, version)
		run(t, func(w *world) {
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps("")), hooks)
			w.thing("a", "")
			want := map[string]string{"v1": "child", "v2": w.env.Namespace() + "/child"}[version]
			equal(w, version+", namespaced", w.last("sync").keys("children", "ConfigMap.v1"), []string{want})
		})
		run(t, func(w *world) {
			w.answer("sync", wanting(
				parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: child, namespace: %s}}`, w.env.Namespace()),
				parse(`{apiVersion: v1, kind: Namespace, metadata: {name: made, namespace: ignored}}`)))
			w.composite(fleets, "generateSelector: true", childResources(configMaps(""), `{apiVersion: v1, resource: namespaces}`), hooks)
			w.create(`{apiVersion: test.example.com/v1, kind: Fleet, metadata: {name: a}}`)
			equal(w, version+", namespaced child", w.last("sync").keys("children", "ConfigMap.v1"), []string{w.env.Namespace() + "/child"})
			equal(w, version+", cluster-scoped child", w.last("sync").keys("children", "Namespace.v1"), []string{"made"})
		})
	}
}

func TestEachMethodTreatsAChildThatDiffersInItsOwnWay(t *testing.T) {
	t.Parallel()
	for method, want := range map[string]struct {
		value   string
		sameOne bool
	}{"": {"old", true}, "OnDelete": {"old", true}, "InPlace": {"new", true}, "Recreate": {"new", false}, "RollingInPlace": {"new", true}, "RollingRecreate": {"new", false}} {
		t.Run(method, func(t *testing.T) {
			run(t, func(w *world) {
				w.hook("sync", mirror)
				w.composite(generated, childResources(configMaps(method)), onlySync)
				w.thing("a", "data: {k: old}")
				before := w.configMap("child")
				w.set("data", object{"k": "new"})
				after := w.configMap("child")
				equal(w, "value", after.Data["k"], want.value)
				equal(w, "same object", after.UID == before.UID, want.sameOne)

				ktest.Delete[*corev1.ConfigMap](w.env, "child")
				equal(w, "value after a delete", w.configMap("child").Data["k"], "new")
				w.answer("sync", "{}")
				w.set("other", "edit")
				equal(w, "children after an answer with none", names[*corev1.ConfigMap](w), []string{})
			})
		})
	}
}

func TestDriftIsRepairedDroppedFieldsGoAndOthersStay(t *testing.T) {
	t.Parallel()
	for _, serverSide := range []bool{false, true} {
		run(t, func(w *world) {
			w.options.Parents.ServerSide = serverSide
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps("InPlace")), onlySync)
			w.thing("a", "data: {kept: v, dropped: v, removed: v}")
			ktest.Edit(w.env, "child", func(c *corev1.ConfigMap) { c.Data = map[string]string{"kept": "drift", "dropped": "v", "theirs": "v"} })
			equal(w, "data", w.configMap("child").Data, map[string]string{"kept": "v", "dropped": "v", "removed": "v", "theirs": "v"})
			w.env.Restart()
			w.set("data", object{"kept": "v"})
			equal(w, "data", w.configMap("child").Data, map[string]string{"kept": "v", "theirs": "v"})
		})
	}
}

const selecting = `selector: {matchLabels: {app: a}, matchExpressions: [{key: tier, operator: NotIn, values: [other]}]}`

func labelled(name string) object {
	return parse(`{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {app: a}}, data: {k: v}}`, name)
}

func TestAParentAdoptsAndReleasesByItsSelector(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", wanting(labelled("early"), labelled("leaves")))
		w.composite(things, childResources(configMaps("Recreate")), onlySync)
		other := w.create(`{apiVersion: v1, kind: Secret, metadata: {name: other}}`)
		early := w.create("%s", encode(labelled("early")))
		w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: theirs, labels: {app: a}, ownerReferences: [{apiVersion: v1, kind: Secret, name: other, uid: %s, controller: true}]}}`, other.GetUID())
		w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: unmatched, labels: {app: a, tier: other}}}`)
		w.create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: far, namespace: far, labels: {app: a}}}`)
		parent := w.thing("a", selecting)

		adopted := w.configMap("early")
		if !metav1.IsControlledBy(adopted, parent) || adopted.UID != early.GetUID() {
			w.Errorf("the orphan was not adopted as it is, though it equals what the hook wants: %v", adopted)
		}
		equal(w, "children", w.last("sync").keys("children", "ConfigMap.v1"), []string{"early", "leaves"})
		w.create("%s", encode(labelled("unwanted")))
		if ktest.Exists[*corev1.ConfigMap](w.env, "unwanted") {
			w.Error("a new orphan that the hook omits was not adopted and deleted")
		}

		released := ktest.Edit(w.env, "leaves", func(c *corev1.ConfigMap) { c.Labels = nil })
		equal(w, "owners of a released child", len(released.OwnerReferences), 0)
		contains(w, "the Event", w.events("NameTaken"), "cannot create ConfigMap leaves: ")
		equal(w, "objects", names[*corev1.ConfigMap](w), []string{"early", "leaves", "theirs", "unmatched", "far"})
		ktest.Delete[*corev1.ConfigMap](w.env, "leaves")
		if !metav1.IsControlledBy(w.configMap("leaves"), parent) {
			w.Error("the child was not made when its name came free")
		}
	})
}

func TestAParentThatIsGoneButStillCachedAdoptsNothing(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", wanting(labelled("child")))
		w.composite(things, childResources(configMaps("InPlace")), onlySync)
		w.thing("a", selecting)
		release := w.env.HoldWatch("things")
		ktest.Delete[thing](w.env, "a", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		release()
		equal(w, "owners", len(w.configMap("child").OwnerReferences), 0)
		equal(w, "Events", w.events("SyncError"), "")
	})
}

func TestStatusIsReplacedWholeAndStepsAHookThroughPhases(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			if at(c.body, "parent", "status", "phase") == nil {
				return `{"status": {"phase": "First", "gone": 1, "observedGeneration": 99}}`
			}
			return `{"status": {"phase": "Second", "whole": 1.0, "none": null}}`
		})
		w.composite(generated, onlySync)
		equal(w, "status", w.thing("a", "").Object["status"], any(object{"phase": "Second", "whole": int64(1), "observedGeneration": int64(1)}))
		w.silentAfterRestart()
		w.answer("sync", "{}")
		w.set("k", "v")
		equal(w, "status", ktest.Get[thing](w.env, "a").Status, object{"observedGeneration": int64(2)})
	})
}

func TestOnlySelectedParentsAreServedAndStatusChangesCanBeIgnored(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", "{}")
		w.composite(`parentResource: {apiVersion: test.example.com/v1, resource: things, ignoreStatusChanges: true, labelSelector: {matchLabels: {served: "yes"}}}`, onlySync)
		w.thing("a", "")
		equal(w, "calls for a parent that does not match", len(w.called("sync")), 0)
		ktest.Edit(w.env, "a", func(t thing) { t.Labels = map[string]string{"served": "yes"} })
		ktest.EditStatus(w.env, "a", func(t thing) { t.Status["theirs"] = true })
		equal(w, "calls after a label and two status changes", len(w.called("sync")), 1)
		ktest.Edit(w.env, "a", func(t thing) { t.Annotations = map[string]string{"k": "v"} })
		equal(w, "calls after an annotation", len(w.called("sync")), 2)
	})
}

func TestResyncsComeByThePeriod(t *testing.T) {
	t.Parallel()
	for period, want := range map[string]time.Duration{"resyncPeriodSeconds: 60": time.Minute, "resyncPeriodSeconds: 0": time.Second, "generateSelector: false": 30 * time.Minute} {
		run(t, func(w *world) {
			w.answer("sync", "{}")
			w.composite(things, period, onlySync)
			w.thing("a", "")
			w.forget()
			w.env.Advance(want * 35 / 10)
			equal(w, period+": calls in three and a half periods", len(w.called("sync")), 3)
			equal(w, "requests", w.requests(), []string{})
		})
	}
}

func TestTheEarliestResyncAfterWinsAndOtherPassesDoNotCancelIt(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any { return object{"resyncAfterSeconds": c.spec("after")} })
		w.composite(generated, onlySync)
		w.thing("a", "after: 2.5")
		w.set("after", 1e300)
		w.set("after", int64(-1))
		w.forget()
		w.env.Advance(2400 * time.Millisecond)
		equal(w, "calls before it is due", len(w.called("sync")), 0)
		w.env.Advance(200 * time.Millisecond)
		equal(w, "calls when it is due", len(w.called("sync")), 1)
		w.env.Advance(time.Minute)
		equal(w, "calls afterwards", len(w.called("sync")), 1)
	})
}

func TestOneFailingChildStopsNeitherTheOthersNorTheStatus(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", object{"status": object{"phase": "Trying"}, "children": []any{configMap("NOT_VALID", nil), configMap("fine", nil)}})
		w.composite(generated, childResources(configMaps("")), onlySync)
		equal(w, "phase", at(w.thing("a", "").Object, "status", "phase"), any("Trying"))
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"fine"})
		contains(w, "the Event", w.events("SyncError"), "Controller test: cannot create ConfigMap "+w.env.Namespace()+"/NOT_VALID")
	})
}

func TestAHookSeesTheHostsOwnWritesThoughTheWatchLags(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.composite(generated, childResources(configMaps("InPlace")), onlySync)
		defer w.env.HoldWatch("configmaps")()
		w.thing("a", "data: {k: old}")
		w.set("data", object{"k": "new"})
		equal(w, "what the hook saw", at(w.last("sync").body, "children", "ConfigMap.v1", "child", "data", "k"), any("new"))
	})
}

func TestAFreshChangeGoesBeforeTheResyncAfterARestart(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", "{}")
		w.define(api.CompositeKind, "test", generated, onlySync)
		for i := range 40 {
			w.thing(fmt.Sprint("old-", i), "")
		}
		gate := make(chan struct{})
		w.hook("sync", func(call) any { <-gate; time.Sleep(time.Second); return "{}" })
		w.env.Together(func() {
			w.start()
			time.Sleep(time.Second)
			w.thing("zz-fresh", "")
			time.Sleep(time.Second)
			close(gate)
		})
		for i, c := range w.called("sync") {
			if at(c.body, "parent", "metadata", "name") == "zz-fresh" {
				if i > 20 {
					w.Errorf("the fresh parent was call %d", i)
				}
				return
			}
		}
		w.Error("the fresh parent got no call")
	})
}
