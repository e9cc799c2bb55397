package metacontroller_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func customized(syncVersion, customizeVersion string) string {
	return fmt.Sprintf(`hooks: {sync: {version: %s, webhook: {url: "http://hook.test/sync"}}, customize: {version: %s, webhook: {url: "http://hook.test/customize"}}}`, syncVersion, customizeVersion)
}

func TestAChangeToARelatedObjectStartsASync(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("customize", func(c call) any {
			return parse(`relatedResources: [{apiVersion: v1, resource: configmaps, names: [%s]}]`, c.spec("source"))
		})
		w.hook("sync", func(c call) any {
			return object{"status": object{"copy": at(c.body, "related", "ConfigMap.v1", c.spec("source").(string), "data", "k")}}
		})
		copied := func() any { return ktest.Get[thing](w.env, "a").Status["copy"] }
		w.composite(generated, customized("v1", "v1"))
		w.thing("a", "source: one")
		equal(w, "fields", w.last("customize").keys(), []string{"controller", "parent"})
		equal(w, "related", encode(w.last("sync").body["related"]), `{"ConfigMap.v1":{}}`)
		w.create("%s", encode(configMap("one", object{"k": "made"})))
		equal(w, "after a create", copied(), any("made"))
		ktest.Edit(w.env, "one", func(c *corev1.ConfigMap) { c.Data["k"] = "edited" })
		equal(w, "after an edit", copied(), any("edited"))
		equal(w, "calls of customize", len(w.called("customize")), 1)

		w.set("source", "two")
		w.forget()
		ktest.Delete[*corev1.ConfigMap](w.env, "one")
		equal(w, "calls for what is no longer related", len(w.called("sync")), 0)
		ktest.Edit(w.env, "a", func(t thing) { t.Labels = map[string]string{"k": "v"} })
		equal(w, "calls of customize after a label", len(w.called("customize")), 1)
		w.env.Advance(35 * time.Minute)
		equal(w, "calls of customize after its answer expired", len(w.called("customize")), 2)
	})
}

func TestRelatedRulesSelectAsTheirVersionSays(t *testing.T) {
	t.Parallel()
	const secrets, volumes = "apiVersion: v1, resource: secrets", "apiVersion: test.example.com/v1, resource: fleets"
	cases := []struct {
		sync, customize, rule string
		clusterParent         bool
		want, fails           string
	}{
		{sync: "v1", customize: "v1", rule: secrets, want: "[one two]"},
		{sync: "v1", customize: "v1", rule: secrets + ", labelSelector: {matchLabels: {k: v}}", want: "[one]"},
		{sync: "v1", customize: "v1", rule: secrets + ", namespace: home, names: [two, none]", want: "[two]"},
		{sync: "v1", customize: "v1", rule: volumes, want: "[]"},
		{sync: "v2", customize: "v1", rule: secrets, want: "[home/one home/two]"},
		{sync: "v1", customize: "v2", rule: secrets, want: "[one two]"},
		{sync: "v2", customize: "v2", rule: secrets + ", names: [one]", want: "[far/one home/one]"},
		{sync: "v2", customize: "v2", rule: secrets + ", namespace: far", want: "[far/one]"},
		{sync: "v2", customize: "v2", rule: secrets + ", namespaceSelector: {matchLabels: {k: v}}", want: "[far/one]"},
		{sync: "v2", customize: "v2", rule: volumes + ", names: [one]", want: "[one]"},
		{sync: "v1", customize: "v1", rule: secrets + ", labelSelector: {matchLabels: {k: v}}", clusterParent: true, want: "[far/one home/one]"},
		{sync: "v1", customize: "v1", rule: secrets + ", namespace: far", fails: "needs a hook of version v2"},
		{sync: "v1", customize: "v1", rule: secrets + ", namespaceSelector: {}", fails: "needs a hook of version v2"},
		{sync: "v2", customize: "v2", rule: secrets + ", names: [one], labelSelector: {}", fails: "names or selectors, not both"},
		{sync: "v2", customize: "v2", rule: secrets + ", namespace: far, namespaceSelector: {}", fails: "namespace or namespaceSelector, not both"},
		{sync: "v2", customize: "v2", rule: volumes + ", namespaceSelector: {}", fails: "has no namespaces"},
		{sync: "v2", customize: "v2", rule: "apiVersion: v1, resource: nothings", fails: "does not serve nothings in v1"},
		{sync: "v2", customize: "v2", rule: "", fails: "it needs apiVersion and resource"},
	}
	run(t, func(w *world) {
		w.answer("sync", "{}")
		w.create(`{apiVersion: v1, kind: Namespace, metadata: {name: far, labels: {k: v}}}`)
		for _, metadata := range []string{"namespace: home, name: one, labels: {k: v}", "namespace: home, name: two", "namespace: far, name: one, labels: {k: v}"} {
			w.create(`{apiVersion: v1, kind: Secret, metadata: {%s}}`, metadata)
		}
		w.create(`{apiVersion: test.example.com/v1, kind: Fleet, metadata: {name: one}}`)
		w.create(`{apiVersion: test.example.com/v1, kind: Thing, metadata: {name: a, namespace: home}}`)
		w.composite(things)
		for i, c := range cases {
			w.answer("customize", parse("relatedResources: [{%s}]", c.rule))
			w.forget()
			// The period makes each spec a new one, which restarts the controller.
			w.redefine(map[bool]string{false: things, true: fleets}[c.clusterParent], customized(c.sync, c.customize), fmt.Sprint("resyncPeriodSeconds: ", 600+i))
			if c.fails != "" {
				contains(w, c.rule, w.ready().Message, "the customize hook at http://hook.test/customize failed: relatedResources[0]", c.fails)
				contains(w, c.rule, w.events("SyncError"), c.fails)
				equal(w, "calls of sync", len(w.called("sync")), 0)
				continue
			}
			request := w.last("sync")
			equal(w, fmt.Sprint(c), fmt.Sprint(request.keys("related", request.keys("related")[0])), c.want)
		}
	}, ktest.Retries(0))
}
