package metacontroller_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func explore(t *testing.T, body func(w *world)) {
	ktest.Explore(t, inWorld(body), append(schemaless(), ktest.Combinations(6, 1))...)
}

func TestACompositesLifeCycleSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	explore(t, func(w *world) {
		w.hook("sync", mirror)
		w.hook("finalize", tearDown)
		w.composite(generated, childResources(configMaps("InPlace")), bothHooks)
		w.thing("a", "data: {dropped: v}")
		w.set("data", object{"k": "v"})
		equal(w, "data", w.configMap("child").Data, map[string]string{"k": "v"})
		ktest.Delete[thing](w.env, "a")
		equal(w, "parents", names[thing](w), []string{})
	})
}

func TestADecoratorsLifeCycleSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	explore(t, func(w *world) {
		w.answer("sync", object{"labels": object{"decorated": "yes"}, "attachments": []any{configMap("attached", nil)}})
		w.hook("finalize", func(c call) any {
			return object{"labels": object{"decorated": nil}, "finalized": len(c.keys("attachments", "ConfigMap.v1")) == 0}
		})
		w.define(api.DecoratorKind, "test", `resources: [{apiVersion: test.example.com/v1, resource: things, annotationSelector: {matchAnnotations: {k: v}}}]`, attachments, bothHooks)
		w.start()
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, annotations: {k: v}}}`)
		equal(w, "attachments", names[*corev1.ConfigMap](w), []string{"attached"})
		ktest.Edit(w.env, "a", func(t thing) { t.Annotations = nil })
		target := ktest.Get[thing](w.env, "a")
		equal(w, "labels and finalizers", len(target.Labels)+len(target.Finalizers), 0)
		equal(w, "attachments", names[*corev1.ConfigMap](w), []string{})
	})
}

func TestNoFaultMakesARolloutJumpAhead(t *testing.T) {
	t.Parallel()
	explore(t, func(w *world) {
		w.hook("sync", set)
		parent := w.thing("a", "size: 2, version: old, note: v")
		w.upstreamWrites("", "", parent, parse(`{apiVersion: metacontroller.k8s.io/v1alpha1, kind: ControllerRevision, parentPatch: {spec: {version: old}},
			metadata: {name: old, labels: {metacontroller.k8s.io/resource: things}}, children: [{apiGroup: test.example.com, kind: Part, names: [p0, p1]}]}`))
		w.upstreamWrites("dynamic-apply", "", parent, partOf("p0", "old", "v"))
		w.upstreamWrites("dynamic-apply", "", parent, partOf("p1", "old", "v"))
		w.composite(versioned, childResources(parts("RollingRecreate")), onlySync)
		w.env.Settle()
		w.set("version", "new")
		equal(w, "versions", w.versions(), "[old new]")
	})
}
