package apiserver_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const (
	disruptionBudgets = "/apis/policy/v1/namespaces/$NS/poddisruptionbudgets"
	volumeClaims      = core + "persistentvolumeclaims"
)

// runPod makes a Pod that is running on a node.
func (c *cluster) runPod(name, metadata, ready string) {
	c.create(pods, pod("name: "+name+", labels: {app: a}, "+metadata, "nodeName: node"))
	c.merge(pods+"/"+name+"/status", fmt.Sprintf("{status: {phase: Running, conditions: [{type: Ready, status: %q}]}}", ready)).is(200)
}

// limitDisruptions makes a budget for the Pods of runPod.
func (c *cluster) limitDisruptions(name, spec string) {
	c.create(disruptionBudgets, object("policy/v1", "PodDisruptionBudget", "name: "+name, "spec: {selector: {matchLabels: {app: a}}, "+spec+"}"))
}

// counted waits until a cluster's disruption controller has seen the healthy Pods. In memory nothing keeps the status.
func (c *cluster) counted(name string, healthy int) {
	if c.config.Transport == nil {
		c.await(disruptionBudgets+"/"+name, func(r reply) bool {
			return r.at(".status.observedGeneration") == r.at(".metadata.generation") && r.at(".status.currentHealthy") == fmt.Sprint(healthy)
		})
	}
}

// evict does not repeat a request that gets a 429.
func (c *cluster) evict(name, query string) reply {
	resp, err := c.http.Do(c.request(http.MethodPost, pods+"/"+name+"/eviction"+query, "application/json", object("policy/v1", "Eviction", "name: "+name, "")))
	check(c.t, err)
	defer resp.Body.Close()
	r := reply{t: c.t, code: resp.StatusCode}
	check(c.t, json.NewDecoder(resp.Body).Decode(&r.body))
	return r
}

func TestEvictionsStopAtTheBudget(t *testing.T) {
	for _, limit := range []string{"minAvailable: 2", "minAvailable: 50%", "maxUnavailable: 1", "maxUnavailable: 10%"} {
		t.Run(limit, func(t *testing.T) {
			onBoth(t, func(_ *testing.T, c *cluster) {
				d := c.create(deployments, deployment("name: d", "replicas: 3"))
				set := c.create("/apis/apps/v1/namespaces/$NS/replicasets", object("apps/v1", "ReplicaSet", "name: s, "+controlledBy(d),
					"spec: {replicas: 9, selector: {matchLabels: {app: a}}, "+podTemplate+"}"))
				for _, name := range []string{"a", "b", "c"} {
					c.runPod(name, controlledBy(set), "True")
				}
				c.limitDisruptions("b", limit)
				c.counted("b", 3)
				c.evict("a", "?dryRun=All").is(201)
				c.get(pods+"/a").has(".metadata.deletionTimestamp", "")
				c.evict("b", "").is(201)
				c.get(pods+"/b").has(".metadata.deletionGracePeriodSeconds", "30").has(`.status.conditions[?(@.type=="DisruptionTarget")].reason`, "EvictionByEvictionAPI")
				c.evict("b", "").is(201)
				c.evict("a", "?dryRun=All").is(429)
				c.evict("a", "").has(".details.causes[0].reason", string(policyv1.DisruptionBudgetCause)).fails(429, metav1.StatusReasonTooManyRequests, "disruption budget")
				c.runPod("d", controlledBy(set), "True")
				c.counted("b", 3)
				c.evict("a", "").is(201)
			})
		})
	}
}

func controlledBy(owner reply) string {
	return "ownerReferences: [" + strings.Replace(owner.reference(), "{", "{controller: true, ", 1) + "]"
}

func TestPodsThatAreNotHealthyFollowTheirOwnRules(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.runPod("ready", "", "True")
		c.runPod("unready", "", "False")
		c.create(pods, pod("name: pending, labels: {app: a}", ""))
		c.limitDisruptions("b", "minAvailable: 2")
		c.counted("b", 1)
		c.evict("pending", "").is(201)
		c.evict("unready", "?dryRun=All").is(429)
		for _, spec := range []string{"{minAvailable: 1}", "{minAvailable: 2, unhealthyPodEvictionPolicy: AlwaysAllow}"} {
			c.merge(disruptionBudgets+"/b", "{spec: "+spec+"}").is(200)
			c.counted("b", 1)
			c.evict("unready", "?dryRun=All").is(201)
			c.evict("ready", "").is(429)
		}
		c.merge(disruptionBudgets+"/b", "{spec: {minAvailable: null, maxUnavailable: 5}}").is(200)
		c.counted("b", 1)
		c.evict("ready", "").is(429) // It has no controller to say how many there should be.
		c.limitDisruptions("second", "minAvailable: 0")
		c.evict("ready", "").is(500)
	})
}

func TestEvictionsAtOnceShareABudget(t *testing.T) {
	for name, status := range map[string]string{"unkept": "", "written": "{observedGeneration: 1, disruptionsAllowed: 3}"} {
		t.Run(name, func(t *testing.T) {
			_, c := inMemory(t, apiserver.Options{})
			for i := range 20 {
				c.runPod(fmt.Sprint("p", i), "", "True")
			}
			c.limitDisruptions("b", "minAvailable: 17")
			if status != "" {
				c.merge(disruptionBudgets+"/b/status", "{status: "+status+"}").is(200)
			}
			var evicted atomic.Int32
			var all sync.WaitGroup
			for i := range 20 {
				all.Go(func() {
					if c.evict(fmt.Sprint("p", i), "").code == http.StatusCreated {
						evicted.Add(1)
					}
				})
			}
			all.Wait()
			equal(t, "evictions", evicted.Load(), 3)
		})
	}
}

func TestAClaimStaysWhileAPodUsesIt(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for name, node := range map[string]string{"used": "node", "wanted": ""} {
			c.create(volumeClaims, object("v1", "PersistentVolumeClaim", "name: "+name, "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}")).
				has(".metadata.finalizers[*]", "kubernetes.io/pvc-protection")
			c.create(pods, pod("name: "+name, fmt.Sprintf("nodeName: %q, volumes: [{name: v, persistentVolumeClaim: {claimName: %s}}]", node, name)))
		}
		c.merge(volumeClaims+"/used", "{metadata: {finalizers: null}}").is(200)
		c.await(volumeClaims+"/used", showing(".metadata.finalizers[*]", "kubernetes.io/pvc-protection"))
		c.delete(volumeClaims+"/used", "").is(200)
		c.delete(pods+"/used", "").is(200)
		c.delete(volumeClaims+"/wanted", "").is(200)
		c.await(volumeClaims+"/wanted", gone)
		c.get(volumeClaims + "/used").is(200)
		c.delete(pods+"/used", "{gracePeriodSeconds: 0}").is(200)
		c.await(volumeClaims+"/used", gone)
	})
}
