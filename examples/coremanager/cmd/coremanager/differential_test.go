package main

import (
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// Two control planes get the same requests. One has kube-controller-manager's
// controllers, and the other this program, as deploy/ would run it.
func TestTheResultsAreThoseOfKubeControllerManager(t *testing.T) {
	clusters := startClusters(t)
	play := func(group *sync.WaitGroup, name string, scenario func(*stage), resources ...string) {
		// Not t.Parallel: they mostly wait, and it would let only a few do so at once.
		group.Go(func() { t.Run(name, func(t *testing.T) { scenario(newStage(t, clusters, name, resources)) }) })
	}
	var slow, others sync.WaitGroup
	play(&slow, "deleted-node", aNodeIsDeleted, "pods")
	play(&others, "failing-node", aNodeFailsAndRecovers, "nodes", "pods")
	play(&others, "unhealthy-zone", mostOfAZoneIsDown, "nodes")
	play(&others, "scaling", replicasComeAndGo, "replicationcontrollers", "pods")
	play(&others, "scaling-down", replicasGoInOrder, "replicationcontrollers", "pods")
	play(&others, "refused-pods", podsAreRefused, "replicationcontrollers", "pods")
	play(&others, "services", servicesFollowPods, "endpoints", "endpointslices")
	play(&others, "tokens", accountsGetTokens, "serviceaccounts", "secrets")
	others.Wait()
	play(&others, "blackout", everyNodeFallsSilent, "nodes") // It would disturb the others.
	others.Wait()
	slow.Wait()

	requests, err := clusters[1].plane.Requests(serviceAccount)
	check(t, err)
	for _, r := range requests {
		byAdmission := r.Verb == "create" && (r.Namespace == "refused-pods" || r.Namespace == "tokens")
		if r.Code == http.StatusForbidden && !byAdmission {
			t.Errorf("deploy/ lacks a right: %+v", r)
		}
	}
}

// startClusters returns the cluster with kube-controller-manager, and the one with this program.
func startClusters(t *testing.T) (clusters [2]*cluster) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	keyFile, err := sample.KeyFile(t.TempDir(), "sa.key", key)
	check(t, err)
	apiServerFlags := []string{"--service-account-key-file=" + keyFile}
	for i, options := range []controlplane.Options{{
		APIServerFlags: apiServerFlags,
		Controllers: []string{
			"node-lifecycle-controller", "taint-eviction-controller", "pod-garbage-collector-controller", "replicationcontroller-controller",
			"endpoints-controller", "endpointslice-controller", "serviceaccount-controller", "serviceaccount-token-controller",
		},
		ControllerManagerFlags: []string{
			"--node-monitor-period=1s", "--node-monitor-grace-period=10s", "--node-startup-grace-period=1h", "--node-eviction-rate=2",
			"--service-account-private-key-file=" + keyFile,
		},
	}, {APIServerFlags: apiServerFlags}} {
		plane := &controlplane.Shared{Options: options}
		t.Cleanup(plane.Stop)
		clusters[i] = newCluster(t, plane.Get(t))
	}
	deploy(t, clusters[1].plane, strings.NewReplacer(
		"node-monitor-grace-period: 50s", "node-monitor-grace-period: 10s\n  node-startup-grace-period: 1h\n  node-eviction-delay: 1s",
		"node-eviction-rate: 0.1", "node-eviction-rate: 2",
		"# service-account-private-key-file: /etc/coremanager/key/sa.key", "service-account-private-key-file: "+keyFile,
	))
	// While one Node is up, neither side takes a failure for its own.
	st := newStage(t, clusters, "anchor", []string{"nodes"})
	st.do(func(s *side) { s.join("anchor") })
	st.expect("both have started, and have removed the taint that a new Node has", "^Node anchor", "!taints:")
	return clusters
}

// stage is one scenario's namespace and zone, in both clusters.
type stage struct {
	t         *testing.T
	sides     [2]*side
	resources []string
}

func newStage(t *testing.T, clusters [2]*cluster, name string, resources []string) *stage {
	st := &stage{t: t, resources: resources}
	for i, c := range clusters {
		st.sides[i] = &side{cluster: c, t: t, name: name}
	}
	st.do(func(s *side) { s.create("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}) })
	return st
}

func (st *stage) do(step func(*side)) {
	for _, s := range st.sides {
		step(s)
	}
}

// expect waits until both clusters hold the same objects. So that two which have
// done nothing yet do not pass, each pattern must match one of the objects, or
// none if it begins with "!".
func (st *stage) expect(what string, patterns ...string) {
	st.t.Helper()
	st.expectFor(0, what, patterns...)
}

// expectFor also wants it to stay so, for a claim that something does not happen.
func (st *stage) expectFor(hold time.Duration, what string, patterns ...string) {
	st.t.Helper()
	// kube-controller-manager takes up to 80 s over the Pods of a deleted Node, and has no flag for that.
	deadline := time.Now().Add(2 * time.Minute)
	poll := time.NewTicker(400 * time.Millisecond)
	defer poll.Stop()
	var since time.Time
	for ; ; <-poll.C {
		theirs, ours := st.sides[0].snapshot(st.resources), st.sides[1].snapshot(st.resources)
		failed := unmet(patterns, theirs)
		switch agree := slices.Equal(theirs, ours) && len(failed) == 0; {
		case !agree && (time.Now().After(deadline) || st.t.Failed()):
			st.t.Fatalf("%s: kube-controller-manager (-) and this program (+) differ in:\n%s\nand its objects fail the patterns %q:\n%s",
				what, cmp.Diff(words(theirs), words(ours)), failed, strings.Join(theirs, "\n"))
		case !agree:
			since = time.Time{}
		case since.IsZero(): // Look once more, in case both are in the middle of something.
			since = time.Now()
		case time.Since(since) >= hold:
			return
		}
	}
}

func words(lines []string) []string { return strings.Fields(strings.Join(lines, " ")) }
