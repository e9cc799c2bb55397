package metacontroller_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAControllerStartsChangesAndStopsWithItsObject(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.hook("sync", mirror)
		w.answer("second", wanting(configMap("second", nil)))
		w.start()
		w.thing("a", "")
		w.define(api.CompositeKind, "test", generated, childResources(configMaps("")), onlySync)
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
		equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)

		w.forget()
		ktest.Edit(w.env, "test", func(c composite) { c.Annotations = map[string]string{"k": "v"} })
		equal(w, "calls after an edit outside the spec", len(w.called("sync")), 0)
		w.redefine(generated, childResources(configMaps("")), `hooks: {sync: {webhook: {url: "http://hook.test/second"}}}`)
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"second"})
		for _, r := range w.env.Requests() {
			if r.Verb == "list" || r.Verb == "watch" {
				w.Errorf("the change cost a cache: %v", r)
			}
		}

		ktest.Delete[composite](w.env, "test")
		w.forget()
		w.set("k", "v")
		equal(w, "calls after the stop", len(w.called("second")), 0)
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"second"})
		for _, reason := range []string{"Starting", "Started", "Stopping", "Stopped"} {
			contains(w, "Event "+reason, w.events(reason), "CompositeController: "+reason+" controller test")
		}
	})
}

func TestTheStatusSaysWhileACRDIsMissing(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		install := func() {
			w.create(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: lates.test.example.com}, spec: {group: test.example.com, scope: Namespaced,
				names: {kind: Late, plural: lates}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
			w.env.Advance(time.Minute)
		}
		w.answer("sync", wanting(parse(`{apiVersion: test.example.com/v1, kind: Late, metadata: {name: child}}`)))
		w.composite(generated, childResources(`{apiVersion: test.example.com/v1, resource: lates}`), onlySync)
		w.thing("a", "")
		for range 2 {
			contains(w, "Ready", string(w.ready().Status)+" "+w.ready().Reason+" "+w.ready().Message, "False MissingResource", "lates in test.example.com/v1; install its CRD")
			w.forget()
			install()
			equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
			equal(w, "children", w.last("sync").keys("children", "Late.test.example.com/v1"), []string{"child"})

			crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
			if err := w.env.Dynamic().Resource(crds).Delete(w.env.Context(), "lates.test.example.com", metav1.DeleteOptions{}); err != nil {
				w.Fatal(err)
			}
			w.env.Advance(time.Minute)
		}
		contains(w, "the Event", w.events("CreateError"), "lates in test.example.com/v1")
	})
}

func TestASpecThatCannotRunStopsTheControllerAndSaysWhy(t *testing.T) {
	t.Parallel()
	hook := func(webhook string) string { return generated + ", hooks: {sync: {webhook: {" + webhook + "}}}" }
	const url, secret = `url: "http://hook.test/sync", `, `secretRef: {name: s, namespace: default, key: k}`
	specs := map[string]string{
		generated:                         "InvalidSpec it has no hook",
		generated + `, hooks: {sync: {}}`: "InvalidSpec it has no hook",
		`parentResource: {apiVersion: test.example.com/v1, resource: stubs}, ` + onlySync:                                          "NoStatusSubresource stubs in test.example.com/v1 has no status subresource",
		`parentResource: {apiVersion: test.example.com/v1, resource: Thing}, ` + onlySync:                                          "MissingResource",
		`parentResource: {apiVersion: ../v1, resource: things}, ` + onlySync:                                                       "MissingResource",
		`parentResource: {apiVersion: test.example.com/v1, resource: things, labelSelector: {matchLabels: {k: a b}}}, ` + onlySync: "InvalidSpec a selector of things",
		generated + ", " + childResources(configMaps("Inplace")) + ", " + onlySync:                                                 `InvalidSpec configmaps in v1 has the update method "Inplace"`,
		generated + `, hooks: {sync: {version: v3, webhook: {url: "http://hook.test"}}}`:                                           `the sync hook: the version is "v3"`,
		hook(`service: {name: s, namespace: ns}`):                                                                                  "it needs a url, or else a path",
		hook(`url: hook.test/sync`):                                "not an http or https URL",
		hook(url + `timeout: "10"`):                                `the timeout "10" is not a duration`,
		hook(url + `responseUnMarshallMode: lax`):                  "use loose or strict",
		hook(url + `caBundle: {}`):                                 "caBundle needs exactly one",
		hook(url + `caBundle: {inline: ""}`):                       "caBundle is empty",
		hook(url + `caBundle: {inline: text}`):                     "caBundle holds no PEM certificate",
		hook(url + `authorization: {type: basic, ` + secret + `}`): "use basicAuth",
		hook(url + `authorization: {` + secret + `}`):              "MissingCredentials the sync hook: cannot read Secret default/s",
		hook(url + `authorization: {` + secret + `}, basicAuth: {secretRef: {name: s, namespace: default}}`): "not both",
	}
	runWithCRDs(t, func(w *world) {
		w.answer("sync", "{}")
		w.composite(generated, onlySync)
		w.thing("a", "")
		for spec, want := range specs {
			w.redefine(generated, onlySync)
			w.last("sync")
			w.redefine(spec)
			w.forget()
			w.set("k", spec)
			contains(w, spec, w.ready().Reason+" "+w.ready().Message, want)
			equal(w, spec+": calls", len(w.called("sync")), 0)
		}
	})
}

func TestAControllerWithALongNameRuns(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", "{}")
		w.define(api.CompositeKind, strings.Repeat("n", 200), generated, onlySync)
		w.start()
		equal(w, "status", w.thing("a", "").Object["status"], any(object{"observedGeneration": int64(1)}))
	})
}

func TestOnlyTheSelectedControllerObjectsAreServed(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.options.Selector = labels.SelectorFromSet(labels.Set{"host": "ours"})
		w.answer("sync", "{}")
		w.composite(generated, onlySync)
		w.thing("a", "")
		equal(w, "calls", len(w.called("sync")), 0)
		ktest.Edit(w.env, "test", func(c composite) { c.Labels = map[string]string{"host": "ours"} })
		w.last("sync")
		ktest.Edit(w.env, "test", func(c composite) { c.Labels = nil })
		w.forget()
		w.set("k", "v")
		equal(w, "calls once it has left", len(w.called("sync")), 0)
	})
}

func TestAFailingParentThatGoesClearsTheStatus(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.composite(`parentResource: {apiVersion: test.example.com/v1, resource: things, labelSelector: {matchExpressions: [{key: "off", operator: DoesNotExist}]}}`, onlySync)
		w.thing("a", "")
		w.thing("b", "")
		ktest.Delete[thing](w.env, "a")
		contains(w, "Ready", w.ready().Message, "/b, the sync hook", "connection refused")
		ktest.Edit(w.env, "b", func(t thing) { t.Labels = map[string]string{"off": ""} })
		equal(w, "Ready", w.ready().Status, metav1.ConditionTrue)
	})
}

func TestAHookIsReachedByItsURLOrItsService(t *testing.T) {
	t.Parallel()
	for webhook, want := range map[string]string{
		`service: {name: s, namespace: ns}, path: /sync`:                                "http://s.ns:80/sync",
		`service: {name: s, namespace: ns, port: 8443, protocol: https}, path: /sync`:   "https://s.ns:8443/sync",
		`service: {name: s, namespace: ns}, path: /other, url: "http://hook.test/sync"`: "http://hook.test/sync",
	} {
		run(t, func(w *world) {
			w.answer("sync", "{}")
			w.composite(generated, "hooks: {sync: {webhook: {"+webhook+"}}}")
			w.thing("a", "")
			equal(w, "URL", w.last("sync").URL.String(), want)
		})
	}
}

func TestCredentialsAreSentAndFollowTheirSecret(t *testing.T) {
	t.Parallel()
	const token, basic = `authorization: {secretRef: {name: s, namespace: hooks, key: token}}`, `basicAuth: {secretRef: {name: s, namespace: hooks}}`
	pair := "Basic " + base64.StdEncoding.EncodeToString([]byte("user:old"))
	for _, c := range []struct{ webhook, endpoints, want string }{
		{token, "", "Bearer old"},
		{`authorization: {type: Token, secretRef: {name: s, namespace: hooks, key: token}}`, "", "Token old"},
		{basic, "", pair},
		{"", `{host: other.test, ` + basic + `}, {host: "HOOK.test:80", ` + token + `}, {host: hook.test, ` + basic + `}`, "Bearer old"},
		{"", `{host: "hook.test:8080", ` + token + `}`, ""},
		{basic, `{host: hook.test, ` + token + `}`, pair},
	} {
		run(t, func(w *world) {
			w.answer("sync", "{}")
			w.create(`{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: hooks}, stringData: {token: "\uFEFFold\r\n", username: " user", password: "old\n"}}`)
			w.composite(generated, `endpointConfigs: [`+c.endpoints+`], hooks: {sync: {webhook: {url: "http://hook.test/sync", `+c.webhook+`}}}`)
			w.thing("a", "")
			equal(w, "the header", w.last("sync").Header.Get("Authorization"), c.want)
			if c.webhook != token {
				return
			}
			ktest.Edit(w.env, "hooks/s", func(s *corev1.Secret) { s.Data["token"] = []byte("new") })
			w.env.Advance(time.Minute)
			equal(w, "the header after a rotation", w.last("sync").Header.Get("Authorization"), "Bearer new")
			ktest.Delete[*corev1.Secret](w.env, "hooks/s")
			w.env.Advance(time.Minute)
			w.forget()
			w.set("k", "v")
			equal(w, "the header once the Secret is gone", w.last("sync").Header.Get("Authorization"), "Bearer new")
			equal(w, "reason", w.ready().Reason, "MissingCredentials")
		})
	}
}

func TestNoMessageHoldsTheCredentialsInAURL(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.composite(generated, `hooks: {sync: {webhook: {url: "http://user:hunter2@hook.test/sync?token=hunter2"}}}`)
		w.thing("a", "")
		said := w.events("SyncError") + w.ready().Message + strings.Join(w.env.Logs(), "\n")
		if !strings.Contains(said, "http://hook.test/sync failed") || strings.Contains(said, "hunter2") {
			w.Error(said)
		}
	})
}
