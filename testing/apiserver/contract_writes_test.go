package apiserver_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestCreateSetsWhatOnlyTheServerMay(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		w := c.create(widgets, widget(`generateName: w-, generation: 7, deletionTimestamp: "2020-01-01T00:00:00Z", `+strangerUID, "status: {phase: Done}")).
			has(".metadata.generation", "1").has(".metadata.deletionTimestamp", "").has(".status", "").has(".metadata.namespace", c.namespace)
		name := w.at(".metadata.name")
		if !strings.HasPrefix(name, "w-") || len(name) != 7 || strings.Contains(strangerUID, w.uid()) || w.at(".metadata.creationTimestamp") == "" {
			t.Errorf("created %s", w)
		}
		c.post(widgets, widget("name: "+name, "")).fails(409, metav1.StatusReasonAlreadyExists, `widgets.example.com "`+name+`" already exists`)
		c.create(configMaps, configMap("name: m", "")).has(".metadata.generation", "")
	})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(configMaps, configMap("name: m", ""))
		c.create(widgets, widget("name: w", ""))
		bad := metav1.StatusReasonBadRequest
		c.post(configMaps, configMap("", "")).invalid("metadata.name")
		c.post(widgets, widget("name: Upper", "")).invalid("metadata.name")
		c.post(widgets, widget("name: x, labels: {a: 'b c'}", "")).invalid("metadata.labels")
		c.post(configMaps, configMap("name: x, finalizers: [plain]", "")).invalid("metadata.finalizers[0]")
		c.post(configMaps, configMap("name: x, ownerReferences: [{apiVersion: v1, kind: Pod, name: p}]", "")).fails(422, metav1.StatusReasonInvalid, "uid")
		c.post(configMaps, configMap("name: x, namespace: other", "")).fails(400, bad, "does not match the namespace")
		c.post(configMaps, configMap("name: x", "data: {a: 1}")).fails(400, bad, "cannot unmarshal number")
		c.post(configMaps, configMap(`name: x, resourceVersion: "5"`, "")).fails(500, "", "resourceVersion should not be set")
		c.post(configMaps, object("v1", "Secret", "name: x", "")).is(400)
		c.post(widgets, "{metadata: {name: x}}").fails(400, bad, "'Kind' is missing")
		c.post(widgets, "[1]").is(400)
		c.post(namespaces+"/absent/configmaps", configMap("name: x", "")).fails(404, metav1.StatusReasonNotFound, `namespaces "absent" not found`)
		c.do(http.MethodPost, widgets, "text/plain", "{}").is(415)
		c.put(configMaps+"/m", configMap("name: x", "")).fails(400, bad, "does not match the name on the URL")
		c.put(configMaps+"/x", configMap("name: x", "")).fails(404, metav1.StatusReasonNotFound, `configmaps "x" not found`)
		c.merge(configMaps+"/m", "{metadata: {name: x}}").fails(400, bad, "does not match the name on the URL")
		c.merge(configMaps+"/m", "{data: {a: 1}}").invalid("patch")
		c.merge(configMaps+"/m/status", "{}").is(404)
		c.merge(configMaps+"/m?force=true", "{}").invalid("force")
		c.merge(configMaps+"/m?dryRun=Some", "{}").invalid("dryRun")
		c.patch(configMaps+"/m", jsonPatch, "{}").is(400)
		c.patch(widgets+"/w", strategicPatch, "{}").is(415)
		c.patch(widgets+"/w", applyPatch, widget("name: w", "")).invalid("fieldManager")
		c.apply(widgets+"/w", "a", widget("name: w", "spec: {typo: 1}")).fails(500, "", ".spec.typo: field not declared in schema")
		c.apply(widgets+"/w", "a", configMap("name: w", "")).is(400)
		c.apply(widgets+"/x/status", "a", widget("name: x", "")).is(404)
		c.delete(configMaps+"/m", "{propagationPolicy: Sideways}").invalid("propagationPolicy")
		c.post(configMaps+"/m", configMap("name: m", "")).is(405)
		c.post(configMaps, fmt.Sprintf(`{"data": {"a": %q}}`, strings.Repeat("x", 3<<20))).is(413)
	})
}

func TestUnknownFieldsWarnOrFailAsAsked(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		for path, body := range map[string]string{
			widgets: widget("generateName: x", "spec: {typo: 1}"), deployments: deployment("generateName: x", "typo: 1"),
		} {
			equal(t, "warnings", c.create(path, body).has(".spec.typo", "").warnings, []string{`299 - "unknown field \"spec.typo\""`})
			equal(t, "warnings", c.create(path+"?fieldValidation=Ignore", body).warnings, nil)
			c.post(path+"?fieldValidation=Strict", body).fails(400, metav1.StatusReasonBadRequest, `strict decoding error: unknown field "spec.typo"`)
		}
		c.post(widgets+"?fieldValidation=Strict", widget("name: x, label: {}", "")).fails(400, metav1.StatusReasonBadRequest, `unknown field "metadata.label"`)
	})
}

func TestUpdateChecksTheVersion(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		stale := c.create(widgets, widget("name: w", ""))
		c.merge(widgets+"/w", "{spec: {color: red}}").is(200)
		c.put(widgets+"/w", stale.String()).fails(409, metav1.StatusReasonConflict, "the object has been modified")
		c.merge(widgets+"/w", fmt.Sprintf("{metadata: {resourceVersion: %q}}", stale.version())).is(409)
		c.put(widgets+"/w", widget("name: w", "")).invalid("metadata.resourceVersion")

		c.create(configMaps, configMap("name: m", ""))
		c.put(configMaps+"/m", configMap("name: m", "data: {a: b}")).is(200)

		lease := object("coordination.k8s.io/v1", "Lease", "name: l", "spec: {holderIdentity: a}")
		held := c.put(leases+"/l", lease).is(201)
		c.put(leases+"/l", lease).invalid("metadata.resourceVersion")
		c.delete(leases+"/l", "").is(200)
		c.put(leases+"/l", held.String()).fails(409, metav1.StatusReasonConflict, "Precondition failed: UID")
	})
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		c.create(configMaps, configMap("name: m", ""))
		var writers sync.WaitGroup
		for i := range 16 {
			writers.Go(func() {
				patch := fmt.Appendf(nil, `{"data": {"k%d": "v"}}`, i)
				if _, err := c.typed.CoreV1().ConfigMaps(c.namespace).Patch(t.Context(), "m", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		equal(t, "keys", len(strings.Fields(c.get(configMaps+"/m").at(".data.*"))), 16)
	})
}

func TestWriteThatChangesNothingKeepsTheVersion(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for path, body := range map[string]string{widgets: widget("name: x", "spec: {}"), deployments: deployment("name: x", "")} {
			x := c.create(path, body)
			for _, r := range []reply{
				c.put(path+"/x", x.String()), c.put(path+"/x/status", x.String()), c.merge(path+"/x", "{spec: {replicas: null}}"),
				c.merge(path+"/x", "{status: {replicas: 3}}"), c.merge(path+"/x/status", "{spec: {replicas: 3}}"),
				c.merge(path+"/x", "{metadata: {labels: {}, generation: 9}}"),
			} {
				r.is(200).has(".metadata.resourceVersion", x.version())
			}
		}
	})
}

func TestGenerationCountsChangesOfTheSpec(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const generation = ".metadata.generation"
		for path, body := range map[string]string{widgets: widget("name: x, finalizers: [a.io/b]", ""), deployments: deployment("name: x, finalizers: [a.io/b]", "")} {
			c.create(path, body)
			c.merge(path+"/x", "{metadata: {labels: {a: b}}}").has(generation, "1")
			c.merge(path+"/x/status", "{status: {replicas: 1}}").has(generation, "1")
			c.merge(path+"/x", "{spec: {replicas: 2}}").has(generation, "2").has(".status.replicas", "1")
			c.delete(path+"/x", "").has(generation, "3")
		}
		c.merge(widgets+"/x", "{metadata: {annotations: {a: b}}}").has(generation, "3")
		c.merge(deployments+"/x", "{metadata: {annotations: {a: b}}}").has(generation, "4")
	})
}

func TestDryRunStoresNothing(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets+"?dryRun=All", widget("name: w", "spec: {}")).has(".spec.replicas", "1").has(".metadata.resourceVersion", "")
		c.get(widgets + "/w").is(404)
		w := c.create(widgets, widget("name: w", ""))
		c.post(widgets+"?dryRun=All", widget("name: w", "")).is(409)
		c.merge(widgets+"/w?dryRun=All", "{spec: {color: red}}").has(".spec.color", "red").has(".metadata.resourceVersion", w.version())
		c.delete(widgets+"/w", "{dryRun: [All]}").is(200)
		c.delete(widgets+"?dryRun=All", "").is(200)
		c.get(widgets+"/w").is(200).has(".metadata.resourceVersion", w.version())
	})
}

func TestStrategicPatchMergesListsByKey(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const patch, names = `{spec: {template: {spec: {containers: [{name: side, image: "side:1"}]}}}}`, ".spec.template.spec.containers[*].name"
		c.create(deployments, deployment("name: d", ""))
		c.patch(deployments+"/d", strategicPatch, patch).has(names, "side main")
		c.merge(deployments+"/d", patch).has(names, "side")
	})
}

func TestApplyTracksWhoOwnsEachField(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const w = widgets + "/w"
		c.apply(w, "a", widget("name: w, finalizers: [a.io/a]", "spec: {color: red, ports: [{name: a}], tags: [a], args: [a]}")).is(201)
		c.apply(w, "b", widget("name: w, finalizers: [a.io/b]", "spec: {color: red, ports: [{name: b}], tags: [b]}")).is(200).
			has(".spec.ports[*].name", "a b").has(".spec.tags[*]", "a b").has(".metadata.finalizers[*]", "a.io/a a.io/b")
		c.apply(w, "c", widget("name: w", "spec: {args: [c]}")).fails(409, metav1.StatusReasonConflict, `conflict with "a": .spec.args`)
		c.apply(w, "c&force=true", widget("name: w", "spec: {args: [c]}")).has(".spec.args[*]", "c")
		c.apply(w, "a", widget("name: w", "")).is(200).has(".metadata.finalizers[*]", "a.io/b").
			has(".spec", `{"args":["c"],"color":"red","ports":[{"name":"b","protocol":"TCP"}],"replicas":1,"tags":["b"]}`)

		c.apply(w+"/status", "a", widget("name: w", "spec: {color: blue}, status: {conditions: [{type: A, status: x}]}")).is(200)
		c.apply(w+"/status", "b", widget("name: w", "status: {conditions: [{type: B, status: x}]}")).
			has(".status.conditions[*].type", "A B").has(".spec.color", "red")
		c.merge(w, "{spec: {color: green}}").
			has(`.metadata.managedFields[?(@.manager=="tester")].fieldsV1`, `{"f:spec":{"f:color":{}}}`)
	})
}

func TestScaleChangesReplicasAndTheirOwner(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for path, body := range map[string]string{widgets: widget("name: x", "spec: {replicas: 2}"), deployments: deployment("name: x", "replicas: 2")} {
			c.apply(path+"/x", "a", body).is(201)
			c.merge(path+"/x/status", "{status: {replicas: 1, selector: app=a}}").is(200)
			stale := c.get(path+"/x/scale").has(".kind", "Scale").has(".spec.replicas", "2").has(".status", `{"replicas":1,"selector":"app=a"}`)
			c.merge(path+"/x/scale", "{spec: {replicas: 3}}").is(200).has(".spec.replicas", "3")
			c.put(path+"/x/scale", stale.String()).is(409)
			c.put(path+"/x/scale", object("autoscaling/v1", "Scale", "name: x", "spec: {replicas: 4}")).is(200)
			c.merge(path+"/x/scale", "{spec: {replicas: -1}}").is(422)
			c.get(path+"/x").has(".spec.replicas", "4").has(".metadata.generation", "3")
			c.apply(path+"/x", "a", body).fails(409, metav1.StatusReasonConflict, `"tester" with subresource "scale"`)
		}
		c.apply(deployments+"/x/scale", "b&force=true", object("autoscaling/v1", "Scale", "name: x", "spec: {replicas: 5}")).is(200).has(".spec.replicas", "5")
	})
}
