package metacontroller_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// blogs has no selector, no update strategy, and no observedGeneration in its schema.
const blogs = `parentResource: {apiVersion: test.example.com/v1, resource: blogs}, childResources: [{apiVersion: apps/v1, resource: deployments}, {apiVersion: v1, resource: services}]`

func deployment(name string, replicas any) object {
	return parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %v, selector: {matchLabels: {app: a}},
		template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: app}]}}}}`, name, replicas)
}

// plural is a sync hook in the tutorial's form.
func plural(c call) any {
	phase := "Pending"
	if seen, _ := at(c.body, "children", "deployments.apps/v1").([]any); len(seen) == 2 && at(seen[0], "metadata", "name") == "first" {
		phase = "Running"
	}
	return object{"status": object{"phase": phase}, "children": object{
		"deployments.apps/v1": []any{deployment("second", 1), deployment("first", c.spec("replicas"))},
		"services.v1":         []any{parse(`{apiVersion: v1, kind: Service, metadata: {name: first}, spec: {ports: [{port: 80}]}}`)},
	}}
}

func (w *world) blog() {
	w.Helper()
	w.create(`{apiVersion: test.example.com/v1, kind: Blog, metadata: {name: a}, spec: {replicas: 1}}`)
}

func TestAHookInTheTutorialsFormWorksUnchanged(t *testing.T) {
	body := func(w *world) {
		w.hook("sync", plural)
		w.answer("finalize", `{"finalized": true}`)
		w.create("%s", encode(deployment("stranger", 1)))
		w.composite(blogs, bothHooks)
		w.blog()
		equal(w, "status", ktest.Get[blog](w.env, "a").Status, object{"phase": "Running"})
		equal(w, "keys of the first request", w.called("sync")[0].keys("children"), []string{"Deployment.apps/v1", "Service.v1"})
		for _, c := range w.called("sync")[1:] {
			equal(w, "keys of later requests", c.keys("children"), []string{"deployments.apps/v1", "services.v1"})
		}
		equal(w, "owners of an object that is no child", len(ktest.Get[*appsv1.Deployment](w.env, "stranger").OwnerReferences), 0)

		w.forget()
		ktest.Edit(w.env, "a", func(b blog) { b.Spec["replicas"] = int64(3) })
		equal(w, "requests for an edit", w.requests(), []string{"patch deployments first"})
		equal(w, "replicas", *ktest.Get[*appsv1.Deployment](w.env, "first").Spec.Replicas, 3)
		// The first answer after the restart says Pending, and must not be acted on.
		w.silentAfterRestart()

		ktest.Delete[blog](w.env, "a")
		equal(w, "parents", names[blog](w), []string{})
	}
	t.Run("in memory", func(t *testing.T) { runWithCRDs(t, body, ktest.Without(ktest.UnknownFields)) })
	t.Run("real server", func(t *testing.T) { runReal(t, body, ktest.Without(ktest.UnknownFields)) })
}

func TestTheFormIsKnownForEachHookAndARealOneNeverActsOnTheOther(t *testing.T) {
	t.Parallel()
	runWithCRDs(t, func(w *world) {
		w.hook("sync", plural)
		w.hook("real", mirror)
		w.define(api.CompositeKind, "real", generated, childResources(configMaps("")), `hooks: {sync: {webhook: {url: "http://hook.test/real"}}}`)
		w.composite(blogs, onlySync)
		w.blog()
		w.thing("a", "data: {k: old}")
		w.set("data", object{"k": "new"})
		for _, c := range w.called("real") {
			equal(w, "keys", c.keys("children"), []string{"ConfigMap.v1"})
		}
		equal(w, "data, which stays OnDelete", w.configMap("child").Data["k"], "old")

		// A real hook takes the other's place. It keeps what it sees, which in the wrong form is nothing.
		w.hook("sync", func(c call) any {
			var kept []any
			for _, name := range c.keys("children", "Deployment.apps/v1") {
				kept = append(kept, deployment(name, 1))
			}
			return wanting(kept...)
		})
		ktest.Edit(w.env, "a", func(b blog) { b.Spec["edit"] = true })
		equal(w, "children", names[*appsv1.Deployment](w), []string{"first", "second"})
	}, ktest.Without(ktest.UnknownFields))
}

func TestAnETagOfTheDiscardedAnswerIsNotReused(t *testing.T) {
	t.Parallel()
	runWithCRDs(t, func(w *world) {
		w.hook("sync", plural)
		w.composite(blogs, `hooks: {sync: {webhook: {url: "http://hook.test/sync", etag: {enabled: true}}}}`)
		w.blog()
		w.hook("sync", func(c call) any {
			if c.Header.Get("If-None-Match") != "" {
				return reply{code: http.StatusNotModified}
			}
			return reply{200, http.Header{"Etag": {"same"}}, encode(plural(c))}
		})
		w.silentAfterRestart()
	}, ktest.Without(ktest.UnknownFields))
}

func TestAPrunedStatusFieldIsNotWrittenAtEveryPass(t *testing.T) {
	t.Parallel()
	runWithCRDs(t, func(w *world) {
		w.answer("sync", `{"status": {"phase": "Up", "unknown": 1}}`)
		w.composite(blogs, "resyncPeriodSeconds: 1", onlySync)
		w.blog()
		w.env.Advance(time.Minute)
		equal(w, "requests", w.requests(), []string{"patch blogs/status a"})
	}, ktest.Without(ktest.UnknownFields))
}

func TestAControllerWithOnlyACustomizeHookWritesNothingAndWarnsOnce(t *testing.T) {
	t.Parallel()
	const customize = `customize: {webhook: {url: "http://hook.test/customize"}}`
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.answer("customize", `{"children": [], "modified": true}`)
		w.answer("finalize", `{"finalized": true}`)
		w.define(api.CompositeKind, "idle", things, childResources(configMaps("")), "hooks: {"+customize+"}")
		w.define(api.CompositeKind, "last", things, "hooks: {"+customize+", "+lastHook+"}")
		w.composite(things, childResources(configMaps("")), onlySync)
		w.thing("a", "")
		w.env.Advance(time.Hour)
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
		equal(w, "seen", ktest.Get[thing](w.env, "a").Status["seen"], any(int64(1)))
		for _, e := range w.env.Events() {
			if e.Type == corev1.EventTypeWarning && (e.Reason != "NoSyncHook" || e.Count != 1) {
				w.Errorf("Event %s, %d times: %s", e.Reason, e.Count, e.Message)
			}
		}
		equal(w, "warnings", strings.Count(w.events("NoSyncHook"), "has no sync hook"), 2)

		ktest.Delete[thing](w.env, "a")
		equal(w, "related, by an answer with only unknown fields", encode(w.last("finalize").body["related"]), "{}")
		equal(w, "parents", names[thing](w), []string{})
	})
}

func TestAFinalizeHookThatNeedsAStatusIsRetried(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("finalize", func(c call) any {
			if at(c.body, "parent", "status") == nil {
				return reply{code: 500, body: "KeyError"}
			}
			return `{"finalized": true}`
		})
		w.composite(things, "hooks: {"+lastHook+"}")
		w.thing("a", "")
		ktest.Delete[thing](w.env, "a")
		contains(w, "the Event", w.events("SyncError"), "the finalize hook", "KeyError")
		ktest.EditStatus(w.env, "a", func(t thing) { t.Status = object{"phase": "Up"} })
		equal(w, "parents", names[thing](w), []string{})
	})
}

func TestStatusChecksMeanNothingUnderInPlace(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", set)
		w.composite(generated, childResources(parts("InPlace")), onlySync)
		w.thing("a", "size: 2, version: old")
		w.set("version", "new")
		equal(w, "versions", w.versions(), "[new new]")
	})
}

func TestThereIsNoKindCustomController(t *testing.T) {
	t.Parallel()
	runWithCRDs(t, func(w *world) {
		served, err := w.env.Clientset().Discovery().ServerResourcesForGroupVersion(api.GroupVersion.String())
		if err != nil {
			w.Fatal(err)
		}
		kinds := map[string]bool{}
		for _, r := range served.APIResources {
			kinds[r.Kind] = true
		}
		equal(w, "kinds", kinds, map[string]bool{api.CompositeKind: true, api.DecoratorKind: true, api.RevisionKind: true})
	})
}

func TestAnAnnotationDeclaresTheFormForHooksThatCannotShowIt(t *testing.T) {
	t.Parallel()
	runWithCRDs(t, func(w *world) {
		declare := func(form string) {
			ktest.Edit(w.env, "test", func(c composite) {
				c.Annotations = map[string]string{"metacontroller.evenkeel.dev/children-form": form}
			})
		}
		w.hook("sync", func(c call) any {
			if at(c.body, "children", "services.v1") == nil {
				return reply{code: 500, body: "KeyError"}
			}
			return plural(c)
		})
		w.hook("finalize", func(c call) any {
			left, _ := at(c.body, "children", "services.v1").([]any)
			return object{"finalized": len(left) == 0}
		})
		w.composite(blogs, bothHooks)
		w.blog()
		declare("list")
		contains(w, "Ready", w.ready().Reason+" "+w.ready().Message, "InvalidSpec", `is "list"; use lists`)
		declare("lists")
		equal(w, "status", ktest.Get[blog](w.env, "a").Status, object{"phase": "Running"})
		ktest.Delete[blog](w.env, "a")
		equal(w, "calls of finalize, the first of which saw the children", len(w.called("finalize")), 2)
	}, ktest.Without(ktest.UnknownFields))
}
