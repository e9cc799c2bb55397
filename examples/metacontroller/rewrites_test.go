package metacontroller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func rule(apiVersion, resource, method string) string {
	return fmt.Sprintf(`{apiVersion: %s, resource: %s, updateStrategy: {method: %s}}`, apiVersion, resource, method)
}

// respelled has children that the server stores otherwise than they are sent.
const respelled = `{"children": [
	{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "child", "creationTimestamp": null, "labels": {}}, "spec": {
		"replicas": 1.0, "paused": false, "selector": {"matchLabels": {"app": "a"}}, "template": {"metadata": {"labels": {"app": "a"}}, "spec": {
			"volumes": [], "containers": [{"name": "app", "image": "app", "args": [], "resources": {"limits": {"cpu": "0.5", "memory": 1048576}}}]}}}},
	{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "child"}, "stringData": {"password": "hunter2"}},
	{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "child"}, "spec": {
		"tolerations": [{"key": "ours", "operator": "Exists"}], "containers": [{"name": "app", "image": "app", "imagePullPolicy": ""}]}}]}`

func TestWhatARealServerRewritesCausesNoUpdateAndNoRecreate(t *testing.T) {
	for _, c := range []struct {
		method     string
		serverSide bool
	}{{"InPlace", false}, {"Recreate", false}, {"Recreate", true}} {
		runReal(t, func(w *world) {
			w.options.Parents.ServerSide = c.serverSide
			w.answer("sync", respelled)
			w.composite(generated, childResources(rule("apps/v1", "deployments", c.method), rule("v1", "secrets", c.method), rule("v1", "pods", c.method)), onlySync)
			w.thing("a", "")
			create := map[bool]string{false: "create", true: "apply"}[c.serverSide]
			// Only admission, which no client can foresee, costs a second write.
			equal(w, "requests", w.requests(), []string{create + " deployments child", create + " secrets child", create + " pods child", "patch pods child", "patch things/status a"})
			equal(w, "tolerations, with the server's", len(ktest.Get[*corev1.Pod](w.env, "child").Spec.Tolerations), 3)
			w.silentAfterRestart()
		})
	}
}

// shout is admission that rewrites a value.
func shout(_ context.Context, change apiserver.Change) error {
	if change.After != nil && change.After.GetKind() == "ConfigMap" {
		value, _, _ := unstructured.NestedString(change.After.Object, "data", "k")
		return unstructured.SetNestedField(change.After.Object, strings.ToUpper(value), "data", "k")
	}
	return nil
}

func TestWhatAdmissionRewritesIsAcceptedUntilEitherSideChanges(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"InPlace", "RollingRecreate"} {
		run(t, func(w *world) {
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps(method)), onlySync)
			w.thing("a", "data: {k: old}")
			w.silentAfterRestart()
			ktest.Edit(w.env, "child", func(c *corev1.ConfigMap) { c.Data["k"] = "drift" })
			equal(w, "after drift", w.configMap("child").Data["k"], "OLD")
			w.set("data", object{"k": "new"})
			equal(w, "after an edit", w.configMap("child").Data["k"], "NEW")
			w.silentAfterRestart()
		}, ktest.Admit(shout))
	}
}

func TestAFieldThatTheServerDropsIsNoErrorAndNoLoop(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		w.answer("sync", wanting(merged(configMap("child", nil), "misspelled", "v")))
		w.composite(generated, childResources(configMaps("Recreate")), onlySync)
		w.thing("a", "")
		equal(w, "children", names[*corev1.ConfigMap](w), []string{"child"})
		w.silentAfterRestart()
	}, ktest.Without(ktest.UnknownFields))
}

func TestAHookThatEchoesItsChildrenChangesOnlyWhatItEdits(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"InPlace", "Recreate"} {
		run(t, func(w *world) {
			w.hook("sync", func(c call) any {
				child, seen := at(c.body, "children", "Deployment.apps/v1", "child").(object)
				if !seen {
					child = deployment("child", 0)
				}
				child["spec"].(object)["replicas"] = c.spec("replicas")
				return wanting(child)
			})
			w.composite(generated, childResources(rule("apps/v1", "deployments", method)), onlySync)
			w.thing("a", "replicas: 1")
			equal(w, "creates and deletes", strings.Count(fmt.Sprint(w.requests()), "te deployments"), 1)
			w.silentAfterRestart()
			w.set("replicas", int64(2))
			equal(w, "replicas", at(w.last("sync").body, "children", "Deployment.apps/v1", "child", "spec", "replicas"), any(int64(2)))
			w.silentAfterRestart()
		})
	}
}

func TestNoValueIsCopiedIntoMetadataSoAChildCanBeLarge(t *testing.T) {
	t.Parallel()
	run(t, func(w *world) {
		many := object{"large": strings.Repeat("x", 260<<10)}
		for i := range 1100 {
			many[fmt.Sprint(strings.Repeat("k", 240), i)] = ""
		}
		secret := func(password string) object {
			return parse(`{apiVersion: v1, kind: Secret, metadata: {name: child}, stringData: {password: %s}}`, password)
		}
		w.answer("sync", wanting(secret("old"), configMap("child", many)))
		w.composite(generated, childResources(rule("v1", "secrets", "InPlace"), configMaps("InPlace")), onlySync)
		w.thing("a", "")
		equal(w, "keys", len(w.configMap("child").Data), 1101)
		before := ktest.Get[*corev1.Secret](w.env, "child")

		w.answer("sync", wanting(secret("new"), configMap("child", object{"k": "v"})))
		w.set("k", "v")
		after := ktest.Get[*corev1.Secret](w.env, "child")
		equal(w, "password", string(after.Data["password"]), "new")
		equal(w, "annotations, which must not depend on the password", after.Annotations, before.Annotations)
		equal(w, "keys", len(w.configMap("child").Data), 1)
	})
}

func TestATakeoverOfServerSideChildrenRecreatesOnlyWhatAnApplyWouldChange(t *testing.T) {
	t.Parallel()
	for wanted, kept := range map[string]bool{"old": true, "new": false} {
		run(t, func(w *world) {
			uid := w.upstreamWrites("server-side-apply", "", w.thing("a", "data: {k: "+wanted+"}"), configMap("child", object{"k": "old"}))
			w.hook("sync", mirror)
			w.composite(generated, childResources(configMaps("Recreate")), onlySync)
			equal(w, wanted+": same object", w.configMap("child").UID == uid, kept)
			equal(w, "value", w.configMap("child").Data["k"], strings.ToUpper(wanted))
			w.silentAfterRestart()
		}, ktest.Admit(shout))
	}
}
