package apiserver_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const release = "{metadata: {finalizers: null}}"

func terminating(r reply) bool { return r.at(".metadata.deletionTimestamp") != "" }

func TestDeleteChecksPreconditions(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		w := c.create(widgets, widget("name: w", ""))
		c.delete(widgets+"/w", "{preconditions: {uid: other}}").fails(409, metav1.StatusReasonConflict, "UID in the precondition (other)")
		c.delete(widgets+"/w", `{preconditions: {resourceVersion: "1"}}`).fails(409, metav1.StatusReasonConflict, "ResourceVersion in the precondition (1)")
		c.delete(widgets+"/w", fmt.Sprintf("{preconditions: {uid: %q, resourceVersion: %q}}", w.uid(), w.version())).is(200).
			has(".status", "Success").has(".details.uid", w.uid())
		c.delete(widgets+"/w", "").is(404)
	})
}

func TestFinalizersHoldADeletedObject(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: w, finalizers: [a.io/a, a.io/b]", ""))
		c.merge(widgets+"/w", `{metadata: {deletionTimestamp: "2020-01-01T00:00:00Z"}}`).invalid("metadata.deletionTimestamp")
		held := c.delete(widgets+"/w", "").is(200).has(".metadata.deletionGracePeriodSeconds", "0")
		c.delete(widgets+"/w", "").has(".metadata.resourceVersion", held.version())
		c.post(widgets, widget("name: w", "")).fails(409, metav1.StatusReasonAlreadyExists, "object is being deleted")
		c.merge(widgets+"/w", "{metadata: {finalizers: [a.io/a, a.io/c]}}").fails(422, metav1.StatusReasonInvalid, "no new finalizers")
		c.merge(widgets+"/w", "{metadata: {finalizers: [a.io/a], deletionTimestamp: null}}").has(".metadata.deletionTimestamp", held.at(".metadata.deletionTimestamp"))
		c.merge(widgets+"/w/status", release).is(200)
		c.get(widgets + "/w").is(200)
		c.merge(widgets+"/w", release).is(200)
		c.get(widgets + "/w").is(404)
	})
}

func TestDeleteCollectionTakesWhatIsSelected(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: a, labels: {old: x}", ""))
		c.create(widgets, widget("name: b, labels: {old: x}, finalizers: [a.io/a]", ""))
		c.create(widgets, widget("name: c", ""))
		c.delete(widgets+"?labelSelector=old", "").is(200).has(names, "a b")
		c.get(widgets).has(names, "b c").has(".items[?(@.metadata.deletionTimestamp)].metadata.name", "b")
	})
}

func TestDependentsGoWithTheirLastOwner(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		a, b := c.create(widgets, widget("name: a", "")), c.create(widgets, widget("name: b", ""))
		child := c.create(configMaps, configMap("name: child, ownerReferences: ["+a.reference()+", "+b.reference()+"]", ""))
		c.create(secrets, object("v1", "Secret", "name: grandchild, "+child.owner(), ""))
		c.delete(widgets+"/a", "").has(".status", "Success")
		c.await(configMaps+"/child", showing(".metadata.ownerReferences[*].name", "b"))
		c.delete(widgets+"/b", "").is(200)
		c.await(secrets+"/grandchild", gone)

		c.create(widgets, widget("name: a", ""))
		c.create(configMaps, configMap("name: of-a-namesake, "+a.owner(), ""))
		c.await(configMaps+"/of-a-namesake", gone)
	})
}

func TestOwnerOfAnUnknownKindKeepsItsDependent(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(configMaps, configMap("name: m, ownerReferences: [{apiVersion: nobody.io/v1, kind: Thing, name: x, uid: u}]", ""))
		c.collectorHasSeenAll()
		c.get(configMaps + "/m").is(200)
	})
}

func TestForegroundDeletionWaitsForDependents(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		owner := c.create(widgets, widget("name: owner", ""))
		child := c.create(configMaps, configMap("name: child, "+owner.owner(), ""))
		c.create(configMaps, configMap("name: grandchild, finalizers: [a.io/a], "+child.owner(), ""))
		c.collectorHasSeenAll()
		c.delete(widgets+"/owner", "{propagationPolicy: Foreground}").has(".metadata.finalizers[*]", "foregroundDeletion")
		c.await(configMaps+"/grandchild", terminating)
		c.get(configMaps+"/child").has(".metadata.finalizers[*]", "foregroundDeletion")
		c.get(widgets + "/owner").is(200)
		c.merge(configMaps+"/grandchild", release).is(200)
		c.await(widgets+"/owner", gone)
		c.get(configMaps + "/child").is(404)
	})
}

func TestForegroundDeletionBreaksACycle(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		a := c.create(configMaps, configMap("name: a", ""))
		b := c.create(configMaps, configMap("name: b, "+a.owner(), ""))
		c.merge(configMaps+"/a", "{metadata: {"+b.owner()+"}}").is(200)
		c.collectorHasSeenAll()
		c.delete(configMaps+"/a", "{propagationPolicy: Foreground}").is(200)
		c.await(configMaps+"/a", gone)
		c.await(configMaps+"/b", gone)
	})
}

func TestJobOrphansItsDependentsByDefault(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		j := c.create(jobs, job("name: j", ""))
		c.create(configMaps, configMap("name: m, "+j.owner(), ""))
		c.collectorHasSeenAll()
		c.delete(jobs+"/j", "").has(".metadata.finalizers[*]", "orphan")
		c.await(jobs+"/j", gone)
		c.get(configMaps+"/m").is(200).has(".metadata.ownerReferences", "")
	})
}

func TestOnlyAPodOnANodeHasAGracePeriod(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const grace = ".metadata.deletionGracePeriodSeconds"
		c.create(pods, pod("name: pending", ""))
		c.post(pods+"/pending/eviction", object("policy/v1", "Eviction", "name: pending", "")).is(201)
		c.get(pods + "/pending").is(404)

		c.create(pods, pod("name: p", ""))
		binding := object("v1", "Binding", "name: p", "target: {name: node}")
		c.post(pods+"/p/binding", binding).is(201)
		c.post(pods+"/p/binding", binding).is(409)
		c.delete(pods+"/p", "").has(grace, "30").has(".spec.nodeName", "node")
		c.delete(pods+"/p", "{gracePeriodSeconds: 60}").has(grace, "30")
		c.delete(pods+"/p", "{gracePeriodSeconds: 20}").has(grace, "20")
		c.delete(pods+"/p", "{gracePeriodSeconds: 0}").is(200)
		c.get(pods + "/p").is(404)
	})
}

func TestDeletedNamespaceIsEmptiedFirst(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.delete(namespaces+"/default", "").fails(403, metav1.StatusReasonForbidden, "may not be deleted")
		c.namespace = c.create(namespaces, object("v1", "Namespace", "generateName: doomed-", "")).
			has(".status.phase", "Active").has(".spec.finalizers[*]", "kubernetes").at(".metadata.name")
		c.get(namespaces+"/$NS").has(".metadata.labels.*", c.namespace)
		c.create(configMaps, configMap("name: m", ""))
		c.create(widgets, widget("name: w, finalizers: [a.io/a]", ""))
		c.delete(namespaces+"/$NS", "").is(200).has(".status.phase", "Terminating")
		c.await(configMaps+"/m", gone)
		c.await(widgets+"/w", terminating)
		c.post(configMaps, configMap("name: late", "")).is(403).has(".details.causes[0].reason", "NamespaceTerminating")
		c.delete(namespaces+"/$NS", "").is(200)
		c.merge(widgets+"/w", release).is(200)
		c.await(namespaces+"/$NS", gone)
	})
}
