package metacontroller_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const (
	allThings   = `resources: [{apiVersion: test.example.com/v1, resource: things}]`
	attachments = `attachments: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: RollingInPlace}}]`
)

func TestADecoratorMergesLabelsAndAnnotationsAndTouchesStatusOnlyIfAsked(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", `{"labels": {"added": "v", "removed": null}, "annotations": {"added": "v"}}`)
		w.define(api.DecoratorKind, "test", allThings, attachments, onlySync)
		w.start()
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, labels: {removed: v, theirs: v}}, status: {theirs: true}}`)
		equal(w, "fields", w.last("sync").keys(), []string{"attachments", "controller", "finalizing", "object", "related"})
		equal(w, "status", ktest.Get[thing](w.env, "a").Status, object{"theirs": true})

		w.answer("sync", `{"status": {"ours": true}}`)
		w.set("k", "v")
		target := ktest.Get[thing](w.env, "a")
		equal(w, "labels", target.Labels, map[string]string{"added": "v", "theirs": "v"})
		equal(w, "annotations", target.Annotations, map[string]string{"added": "v"})
		equal(w, "status", target.Status, object{"ours": true})
		w.silentAfterRestart()
	})
}

func TestADecoratorServesSeveralKindsWhereBothSelectorsOfTheLastRuleMatch(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", `{"labels": {"seen": "yes"}}`)
		w.define(api.DecoratorKind, "test", onlySync, `resources: [
			{apiVersion: v1, resource: secrets},
			{apiVersion: test.example.com/v1, resource: fleets},
			{apiVersion: v1, resource: secrets, labelSelector: {matchLabels: {l: v}}, annotationSelector: {matchExpressions: [{key: a, operator: Exists}]}}]`)
		w.start()
		for metadata, want := range map[string]string{"name: both, labels: {l: v}, annotations: {a: any text}": "yes", "name: label, labels: {l: v}": "", "name: annotation, annotations: {a: v}": ""} {
			equal(w, metadata, w.create(`{apiVersion: v1, kind: Secret, metadata: {%s}}`, metadata).GetLabels()["seen"], want)
		}
		equal(w, "a cluster-scoped target", w.create(`{apiVersion: test.example.com/v1, kind: Fleet, metadata: {name: a}}`).GetLabels()["seen"], "yes")
	})
}

func TestDecoratorsAndACompositeKeepOffEachOthersChildren(t *testing.T) {
	t.Parallel()
	for _, selector := range []string{"generateSelector: true", "generateSelector: false"} {
		run(t, func(w *world) {
			w.hook("sync", mirror)
			for _, name := range []string{"one", "two"} {
				w.hook(name, func(c call) any {
					return object{"attachments": []any{configMap(name, at(c.body, "object", "spec", "data"))}}
				})
				w.define(api.DecoratorKind, name, allThings, attachments, `hooks: {sync: {webhook: {url: "http://hook.test/`+name+`"}}}`)
			}
			w.composite(things, selector, childResources(configMaps("InPlace")), onlySync)
			w.thing("a", "data: {k: old}")
			w.set("data", object{"k": "new"})
			equal(w, "objects", names[*corev1.ConfigMap](w), []string{"child", "one", "two"})
			equal(w, "attachments of one", w.last("one").keys("attachments", "ConfigMap.v1"), []string{"one"})
			equal(w, "children", w.last("sync").keys("children", "ConfigMap.v1"), []string{"child"})
			equal(w, "annotation", w.configMap("two").Annotations["metacontroller.k8s.io/decorator-controller"], "two")
			equal(w, "data, under a rolling method's plain twin", w.configMap("two").Data["k"], "new")
			equal(w, "revisions", names[revision](w), []string{})
		})
	}
}

func TestADecoratorsBadLabelChangesNothing(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", object{"labels": object{"k": "not a label value"}, "attachments": []any{configMap("one", nil)}})
		w.define(api.DecoratorKind, "test", allThings, attachments, onlySync)
		w.start()
		w.thing("a", "")
		equal(w, "requests", w.requests(), []string{})
		contains(w, "the Event", w.events("SyncError"), "the sync hook", `labels["k"]: a valid label must`)
		equal(w, "reason", ktest.Get[decorator](w.env, "test").Status.Conditions[0].Reason, "HookFailing")
	})
}

func TestADecoratorDoesNotOverwriteAStatusThatItHasNotSeen(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", func(c call) any {
			status, _ := at(c.body, "object", "status").(object)
			note := at(c.body, "attachments", "ConfigMap.v1", "one", "data", "note")
			return object{"status": merged(status, "note", note), "attachments": []any{configMap("one", nil)}}
		})
		w.define(api.DecoratorKind, "test", allThings, attachments, onlySync)
		w.start()
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a}, status: {theirs: false}}`)
		defer w.env.HoldWatch("things")()
		ktest.EditStatus(w.env, "a", func(t thing) { t.Status["theirs"] = true })
		ktest.Edit(w.env, "one", func(c *corev1.ConfigMap) { c.Data = map[string]string{"note": "ours"} })
		equal(w, "status", ktest.Get[thing](w.env, "a").Status, object{"note": "ours", "theirs": true})
	})
}
