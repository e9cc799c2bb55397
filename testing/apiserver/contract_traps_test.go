package apiserver_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These are the surprises that a controller must survive. A kinder server
// would hide its bugs.

const strangerUID = "uid: 00000000-dead-beef-0000-000000000000"

func TestCustomStatusLandsOnANamesake(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		w := c.create(widgets, widget("name: w", ""))
		c.merge(widgets+"/w/status", "{metadata: {"+strangerUID+"}, status: {phase: New}}").is(200).
			has(".status.phase", "New").has(".metadata.uid", w.uid())
		c.apply(widgets+"/w/status", "a", widget("name: w, "+strangerUID, "status: {replicas: 2}")).is(200).
			has(".status.replicas", "2").has(".metadata.uid", w.uid())
		c.put(widgets+"/w/status", widget("name: w, "+strangerUID, "")).fails(409, metav1.StatusReasonConflict, "Precondition failed: UID")

		c.create(deployments, deployment("name: d", ""))
		c.merge(deployments+"/d/status", "{metadata: {"+strangerUID+"}, status: {replicas: 1}}").invalid("metadata.uid")
	})
}

func TestFailedJSONPatchTestIsNoConflict(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: w", "spec: {}"))
		refused := func(path, patch string) {
			c.t.Helper()
			c.patch(widgets+path, jsonPatch, patch).is(422).has(".reason", "Invalid").
				has(".message", "the server rejected our request due to an error in our request").has(".details.causes", "")
		}
		refused("/w", `[{op: test, path: /metadata/uid, value: other}]`)
		refused("/w/status", `[{op: add, path: /status/phase, value: New}]`)
		c.patch(widgets+"/w", jsonPatch, `[{op: test, path: /metadata/finalizers, value: null}, {op: add, path: /metadata/finalizers, value: [a.io/b]}]`).is(200)

		// A typed struct would read these as 0 and as a time in UTC.
		c.merge(widgets+"/w/status", `{status: {since: "2024-01-01T01:00:00+01:00"}}`).is(200)
		refused("/w/status", `[{op: test, path: /status/replicas, value: 0}]`)
		refused("/w/status", `[{op: test, path: /status/since, value: "2024-01-01T00:00:00Z"}]`)
	})
}

func TestRemovingTheLastFinalizerAnswersWithTheOldVersion(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		for path, body := range map[string]func(string, string) string{widgets: widget, configMaps: configMap} {
			c.create(path, body("name: x, finalizers: [a.io/b]", ""))
			held := c.delete(path+"/x", "").is(200)
			w := c.watch(path, "resourceVersion="+held.version())
			c.merge(path+"/x", "{metadata: {finalizers: null}}").is(200).
				has(".metadata.resourceVersion", held.version()).has(".metadata.finalizers", "")
			c.get(path + "/x").is(404)
			if w.next("DELETED", "x").has(".metadata.finalizers", `["a.io/b"]`).version() == held.version() {
				t.Error("the event has no version of its own")
			}
		}
	})
}

func TestApplyWithVersionOneOnlyCreates(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for path, body := range map[string]func(string, string) string{widgets: widget, configMaps: configMap} {
			c.apply(path+"/x", "a", body(`name: x, resourceVersion: "1"`, "")).is(201)
			c.apply(path+"/x", "a", body(`name: x, resourceVersion: "1"`, "")).fails(409, metav1.StatusReasonConflict, "the object has been modified")
		}
	})
}

func TestApplyWithAUIDNeitherCreatesNorHitsANamesake(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for path, body := range map[string]func(string, string) string{widgets: widget, configMaps: configMap} {
			c.apply(path+"/x", "a", body("name: x, "+strangerUID, "")).fails(409, metav1.StatusReasonConflict, "uid mismatch")
			c.get(path + "/x").is(404)
			c.create(path, body("name: x", ""))
			c.apply(path+"/x", "a", body("name: x, "+strangerUID, "")).fails(422, metav1.StatusReasonInvalid, "field is immutable")
		}
	})
}

func TestApplyAfterOrphaningPutsTheOwnerBack(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		owner := c.create(widgets, widget("name: owner", ""))
		child := c.apply(configMaps+"/child", "a", configMap("name: child, "+owner.owner(), "")).is(201)
		c.collectorHasSeenAll()
		c.delete(widgets+"/owner", "{propagationPolicy: Orphan}").is(200)
		c.await(widgets+"/owner", gone)
		c.get(configMaps+"/child").is(200).has(".metadata.ownerReferences", "")
		c.apply(configMaps+"/child", "a", configMap(fmt.Sprintf("name: child, uid: %q, %s", child.uid(), owner.owner()), "")).is(200).
			has(".metadata.ownerReferences[0].uid", owner.uid())
		c.await(configMaps+"/child", gone)
	})
}

// collectorHasSeenAll waits until the real garbage collector, which learns from
// watches, knows of the Widgets and ConfigMaps that exist.
func (c *cluster) collectorHasSeenAll() {
	c.t.Helper()
	metadata := "name: probe, ownerReferences: [{apiVersion: v1, kind: Secret, name: none, " + strangerUID + "}]"
	c.create(configMaps, configMap(metadata, ""))
	c.create(widgets, widget(metadata, ""))
	c.await(configMaps+"/probe", gone)
	c.await(widgets+"/probe", gone)
}

func TestApplyKeepsADroppedStringDataKey(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.apply(secrets+"/s", "a", object("v1", "Secret", "name: s", "stringData: {a: x, b: x}")).is(201)
		c.apply(secrets+"/s", "a", object("v1", "Secret", "name: s", "stringData: {a: x}")).is(200).
			has(".data", `{"a":"eA==","b":"eA=="}`).has(".stringData", "").
			has(".metadata.managedFields[0].fieldsV1", `{"f:stringData":{"f:a":{}}}`)
	})
}

func TestApplyReplacesAServiceSelectorWhole(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		service := object("v1", "Service", "name: s", "spec: {selector: {app: a}, ports: [{port: 80}]}")
		c.apply(services+"/s", "a", service).is(201)
		c.merge(services+"/s", "{spec: {selector: {tier: b}}}").is(200)
		c.apply(services+"/s", "a", service).fails(409, metav1.StatusReasonConflict, ".spec.selector")
		c.apply(services+"/s", "a&force=true", service).is(200).has(".spec.selector", `{"app":"a"}`)
	})
}

func TestApplyRefusesANullThatOtherWritesDrop(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: w", "spec: {color: null}")).has(".spec", `{"replicas":1}`)
		c.apply(widgets+"/w", "a", widget("name: w", "spec: {color: null}")).invalid("spec.color")
	})
}

func TestUnchangedApplyKeepsTheVersion(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		first := c.apply(deployments+"/d", "a", deployment("name: d", "replicas: 2")).is(201)
		c.apply(deployments+"/d", "a", deployment("name: d", "replicas: 2")).is(200).has(".metadata.resourceVersion", first.version())
	})
}
