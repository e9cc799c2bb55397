package metacontroller_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const otherSync = `hooks: {sync: {webhook: {url: "http://hook.test/other"}}}`

func TestTwoCompositesNeverTakeEachOthersChildren(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ ours, theirs, cause string }{
		"one kind":  {configMaps(""), configMaps(""), "both declare configmaps"},
		"both roll": {configMaps("RollingInPlace"), parts("RollingInPlace"), "both have a rolling method"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.hook("sync", mirror)
				w.answer("other", wanting())
				w.composite(generated, childResources(c.ours), onlySync)
				w.thing("a", "")
				w.forget()
				w.define(api.CompositeKind, "other", generated, childResources(c.theirs), otherSync)
				w.env.Restart()
				equal(w, "requests", w.requests(), []string{})
				contains(w, "the Event", w.events("SyncError"), "Controller test: CompositeController other serves this parent too", c.cause)
				equal(w, "reason", w.ready().Reason, "ParentShared")

				w.set("data", object{"k": "v"})
				ktest.Delete[*corev1.ConfigMap](w.env, "child")
				ktest.Delete[composite](w.env, "other")
				equal(w, "data once the other is gone", w.configMap("child").Data["k"], "v")
				equal(w, "reason", w.ready().Reason, "Reconciled")
			}, ktest.Retries(0))
		})
	}
}

func TestTwoCompositesWithOneKindOfChildMayDivideTheParents(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		for name, hooks := range map[string]string{"sync": onlySync, "other": otherSync} {
			w.answer(name, wanting(configMap(name, nil)))
			w.define(api.CompositeKind, name, "generateSelector: true", childResources(configMaps("")), hooks,
				`parentResource: {apiVersion: test.example.com/v1, resource: things, labelSelector: {matchLabels: {for: `+name+`}}}`)
			w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: %s, labels: {for: %[1]s}}}`, name)
		}
		w.start()
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"other", "sync"})
	})
}
