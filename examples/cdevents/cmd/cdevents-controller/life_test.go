//go:build unix

package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// collector notes each event as its predicate, its tag and any incident type. It
// ignores a repeat of the latest one, which a lost Lease can cause, but of no other.
type collector struct {
	down   atomic.Bool
	mu     sync.Mutex
	got    []string
	lastID string
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var e struct {
		Subject    struct{ Content struct{ ArtifactID string } }
		CustomData struct{ IncidentType string }
	}
	if c.down.Load() || r.Header.Get("Authorization") != "Bearer hunter2" || json.NewDecoder(r.Body).Decode(&e) != nil {
		http.Error(w, r.Header.Get("Authorization"), http.StatusServiceUnavailable)
		return
	}
	_, tag, _ := strings.Cut(e.Subject.Content.ArtifactID, "tag=")
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Header.Get("Ce-Id") == c.lastID {
		return
	}
	c.lastID = r.Header.Get("Ce-Id")
	c.got = append(c.got, strings.TrimSpace(strings.Split(r.Header.Get("Ce-Type"), ".")[3]+" "+tag+" "+e.CustomData.IncidentType))
}

func (c *collector) events() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.got)
}

// runPods is one round of a kubelet for which the tag "broken" crashes.
func (c *cluster) runPods(namespace string) {
	pods, err := c.client.CoreV1().Pods(namespace).List(c.t.Context(), metav1.ListOptions{FieldSelector: "status.phase=" + string(corev1.PodPending)})
	check(c.t, err)
	for _, pod := range pods.Items {
		running(&pod, metav1.Now())
		if strings.HasSuffix(pod.Spec.Containers[0].Image, ":broken") {
			restarted(&pod)
			waiting(&pod, "CrashLoopBackOff")
		}
		_, _ = c.client.CoreV1().Pods(namespace).UpdateStatus(c.t.Context(), &pod, metav1.UpdateOptions{}) // The next round tries again.
	}
}

func TestTheDeployedBinaryFollowsRealRolloutsThroughChangesOfLeaderOnEachRelease(t *testing.T) {
	cp := plane.Get(t)
	c, namespace, sink := deploy(t, cp), cp.Namespace(t), &collector{}
	server := httptest.NewServer(sink)
	defer server.Close()
	kubectl := func(args ...string) string { return c.kubectl(append(args, "--namespace", namespace)...) }
	until := func(what string, done func() bool) {
		t.Helper()
		await(t, what, time.Minute, func() bool { c.runPods(namespace); return done() })
	}
	seen := 0
	want := func(events ...string) {
		t.Helper()
		until(strings.Join(events, ", "), func() bool { return len(sink.events()) >= seen+len(events) })
		if got := sink.events()[seen:]; !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(events))) {
			t.Fatalf("the sink got %q, want %q", got, events)
		}
		seen += len(events)
	}
	rolledOut := func() {
		until("a rollout", func() bool {
			d, err := c.client.AppsV1().Deployments(namespace).Get(t.Context(), "books", metav1.GetOptions{})
			check(t, err)
			s, n := d.Status, *d.Spec.Replicas
			return s.ObservedGeneration == d.Generation && s.Replicas == n && s.UpdatedReplicas == n && s.AvailableReplicas == n
		})
	}
	config := write(t, "sink: "+server.URL+"\nnamespace: "+namespace+`
leader-elect: true
leader-elect-lease-duration: 4s
metrics-bind-address: 127.0.0.1:0
logging-format: json
v: 2
settings:
  headers: {Authorization: "Bearer ${TOKEN}"}
  thresholds: {stableFor: 0s}
`)
	var replicas []*process
	start := func() *process {
		replicas = append(replicas, c.start([]string{"TOKEN=hunter2"}, "--config", config))
		return replicas[len(replicas)-1]
	}

	kubectl("create", "deployment", "books", "--image=books:1", "--replicas=2")
	rolledOut()
	kubectl("set", "image", "deployment/books", "books=books:2")
	rolledOut()
	past := time.Now().Unix()
	until("the next second, which makes that history", func() bool { return time.Now().Unix() > past })
	first := start()
	until("a record", func() bool { return first.metric(`evenkeel_passes_total{controller="services",result="success"}`) > 0 })
	second := start()
	kubectl("rollout", "undo", "deployment/books")
	want("rolledback 1")

	kubectl("scale", "deployment/books", "--replicas=3")
	rolledOut()
	kubectl("patch", "deployment/books", "--patch", `{"spec":{"progressDeadlineSeconds":1,"template":{"spec":{"containers":[{"name":"books","image":"books:broken"}]}}}}`)
	want("detected broken crashLoop", "detected broken rolloutFailed")

	first.stop()
	sink.down.Store(true)
	kubectl("patch", "deployment/books", "--patch", `{"spec":{"progressDeadlineSeconds":600,"template":{"spec":{"containers":[{"name":"books","image":"books:3"}]}}}}`)
	until("three events to wait", func() bool {
		return second.metric("cdevents_pending_events") == 3 && strings.Contains(second.read("stderr"), "answered 503")
	})
	second.kill()
	sink.down.Store(false)
	third := start()
	want("resolved broken crashLoop", "upgraded 3", "resolved broken rolloutFailed")

	kubectl("delete", "deployment", "books")
	want("removed")
	until("the record to go", func() bool { return !strings.Contains(c.kubectl("get", "configmaps"), "books") })
	third.stop()
	want()

	requests, err := c.Requests(serviceAccount)
	check(t, err)
	for _, r := range requests {
		if r.Code == http.StatusForbidden || r.IsWrite() && r.Namespace != home {
			t.Errorf("the program sent %+v", r)
		}
	}
	for _, p := range replicas {
		if strings.Contains(p.read("stderr"), "hunter2") {
			t.Error("the token is in the log")
		}
	}
}

func TestTheShippedConfigPrintsEventsAndNothingElse(t *testing.T) {
	cp := plane.Get(t)
	c, namespace := deploy(t, cp), cp.Namespace(t)
	p := c.start(nil, "--config", deployDir+"/config.yaml", "--namespace", namespace, "--state-namespace", home)
	await(t, "the installation", time.Minute, func() bool { return strings.Contains(c.kubectl("get", "configmaps"), "cdevents.installation") })
	c.kubectl("create", "deployment", "films", "--image=nginx:1.27", "--replicas=0", "--namespace", namespace)
	await(t, "an event", time.Minute, func() bool { return p.read("stdout") != "" })
	p.stop()
	var e struct{ Context struct{ Type string } }
	if err := json.Unmarshal([]byte(p.read("stdout")), &e); err != nil || e.Context.Type != "dev.cdevents.service.deployed.0.3.0" {
		t.Errorf("the output is %s: %v", p.read("stdout"), err)
	}
}
