package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// The cluster has 10,000 Pods. One in ten has been restarted, and one in a hundred is in a crash loop.
const (
	namespaces  = 20
	deployments = 2000
	replicas    = 5
	crashing    = deployments * replicas / 100
)

// BenchmarkMemory reports the binary's peak RSS, from its start until it has told all that there is.
func BenchmarkMemory(b *testing.B) {
	var bare controlplane.Shared // No controller may touch the Pods.
	b.Cleanup(bare.Stop)
	c := deploy(b, bare.Get(b))
	podBytes := c.populate()
	config := write(b, "sink: '-'\nstate-namespace: "+home+"\nsettings: {announceExisting: true}\n")

	for _, mode := range []struct {
		name          string
		first, relist bool
		env           []string
	}{
		{name: "FirstStart", first: true},
		{name: "Restart"},
		{name: "RestartWithoutStreamingLists", env: []string{"KUBE_FEATURE_WatchListClient=false"}},
		{name: "RestartThenRelist", relist: true},
	} {
		b.Run(mode.name, func(b *testing.B) {
			peak := 0.0
			for b.Loop() {
				events := 0
				if mode.first {
					events = deployments + crashing
					check(b, c.client.CoreV1().ConfigMaps(home).DeleteCollection(b.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
				}
				p := c.start(mode.env, "--config", config, "--metrics-bind-address=127.0.0.1:0", "--logging-format=json", "--startup-timeout=10m")
				await(b, "a pass over each service, and its events", 15*time.Minute, func() bool {
					return p.metric(`evenkeel_passes_total{controller="services",result="success"}`) >= deployments &&
						p.metric(`evenkeel_passes_total{controller="deployments",result="success"}`) >= deployments &&
						strings.Count(p.read("stdout"), "\n") >= events && p.metric("cdevents_pending_events") == 0
				})
				if mode.relist {
					c.forceRelist(b, p)
					events++
				}
				peak = max(peak, p.peakMiB())
				p.stop()
				if told := strings.Count(p.read("stdout"), "\n"); told != events {
					b.Fatalf("%d events, want %d", told, events)
				}
			}
			b.ReportMetric(peak, "peak-RSS-MiB")
			b.ReportMetric(float64(podBytes), "JSON-bytes/Pod")
		})
	}
}

// forceRelist restarts the API server, which ends every watch for good, and waits
// until p has told of a new Pod's incident.
func (c *cluster) forceRelist(b *testing.B, p *process) {
	namespace := c.Namespace(b) // A write that puts the watches behind.
	check(b, c.StopAPIServer())
	check(b, c.StartAPIServer(b.Context()))
	pod, err := c.client.CoreV1().Pods(namespace).Create(b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "late"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}, metav1.CreateOptions{})
	check(b, err)
	running(pod, metav1.Now())
	waiting(pod, "ImagePullBackOff")
	_, err = c.client.CoreV1().Pods(namespace).UpdateStatus(b.Context(), pod, metav1.UpdateOptions{})
	check(b, err)
	await(b, "the incident", 15*time.Minute, func() bool { return p.read("stdout") != "" })
}

func (p *process) peakMiB() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	check(p.t, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kiB float64
	_, err = fmt.Sscan(line, &kiB)
	check(p.t, err)
	return kiB / 1024
}

// populate returns the size of a Pod as the server has it.
func (c *cluster) populate() int64 {
	text, err := os.ReadFile("testdata/template.yaml")
	check(c.t, err)
	var template corev1.PodTemplateSpec
	check(c.t, yaml.UnmarshalStrict(text, &template))
	c.kubectl("delete", "deployment", "cdevents-controller")
	for i := range namespaces {
		c.kubectl("create", "namespace", fmt.Sprint("team-", i))
	}
	var size atomic.Int64
	workqueue.ParallelizeUntil(c.t.Context(), 8, deployments, func(i int) {
		if err := c.addService(i, template.DeepCopy(), &size); err != nil {
			c.t.Error(err)
		}
	})
	if c.t.Failed() {
		c.t.FailNow()
	}
	return size.Load()
}

func (c *cluster) addService(i int, template *corev1.PodTemplateSpec, size *atomic.Int64) error {
	ctx, name, namespace := c.t.Context(), fmt.Sprint("storefront-checkout-", i), fmt.Sprint("team-", i%namespaces)
	template.Labels["app.kubernetes.io/name"] = name
	d := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: template.Labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Template: *template,
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app.kubernetes.io/name": name}},
		},
	}
	applied, _ := json.Marshal(d)
	d.Annotations = map[string]string{"deployment.kubernetes.io/revision": "7", corev1.LastAppliedConfigAnnotation: string(applied)}
	d, err := c.client.AppsV1().Deployments(namespace).Create(ctx, d, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	yesterday := metav1.NewTime(time.Now().Add(-24 * time.Hour))
	d.Status = appsv1.DeploymentStatus{
		ObservedGeneration: d.Generation, Replicas: replicas, UpdatedReplicas: replicas, ReadyReplicas: replicas, AvailableReplicas: replicas,
		Conditions: []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentAvailable, Status: "True", Reason: "MinimumReplicasAvailable", Message: "Deployment has minimum availability.", LastUpdateTime: yesterday},
			{Type: appsv1.DeploymentProgressing, Status: "True", Reason: "NewReplicaSetAvailable", Message: "ReplicaSet " + name + " has successfully progressed.", LastUpdateTime: yesterday},
		},
	}
	if _, err := c.client.AppsV1().Deployments(namespace).UpdateStatus(ctx, d, metav1.UpdateOptions{}); err != nil {
		return err
	}

	const hash = "7c9f8d6b54"
	template.Labels[appsv1.DefaultDeploymentUniqueLabelKey], template.GenerateName = hash, name+"-"+hash+"-"
	template.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name + "-" + hash, UID: d.UID, Controller: new(true), BlockOwnerDeletion: new(true)}}
	template.Spec.NodeName = fmt.Sprint("node-", i%200)
	for n := i * replicas; n < (i+1)*replicas; n++ {
		pod, err := c.client.CoreV1().Pods(namespace).Create(ctx, &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		running(pod, yesterday)
		if n%10 == 0 {
			restarted(pod)
		}
		if n%100 == 0 {
			waiting(pod, "CrashLoopBackOff")
		}
		if pod, err = c.client.CoreV1().Pods(namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{FieldManager: "kubelet"}); err != nil {
			return err
		}
		if n == 1 {
			text, _ := json.Marshal(pod)
			size.Store(int64(len(text)))
		}
	}
	return nil
}
