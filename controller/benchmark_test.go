package controller_test

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func liveHeap() float64 {
	runtime.GC()
	runtime.GC() // The second empties sync.Pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

// BenchmarkHeapPerObject reports what a Manager's cache adds to the heap for
// each Pod, with the managedFields of its creator and of a kubelet.
func BenchmarkHeapPerObject(b *testing.B) {
	const objects = 2000
	server := apiserver.New(apiserver.Options{})
	defer server.Close()
	pods := kubernetes.NewForConfigOrDie(server.Config()).CoreV1().Pods("default")
	for i := range objects {
		template := podTemplate(0)
		template.Name = fmt.Sprint("pod-", i)
		pod, err := pods.Create(b.Context(), &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, metav1.CreateOptions{FieldManager: "creator"})
		noError(b, err)
		pod.Status.Phase, pod.Status.ContainerStatuses = corev1.PodRunning, []corev1.ContainerStatus{{Name: "c", Image: "i", Ready: true}}
		for _, condition := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady} {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
		}
		_, err = pods.UpdateStatus(b.Context(), pod, metav1.UpdateOptions{FieldManager: "kubelet"})
		noError(b, err)
	}
	for _, c := range []struct {
		name string
		opts controller.WatchOptions[*corev1.Pod]
	}{
		{"KeepManagedFields", controller.WatchOptions[*corev1.Pod]{KeepManagedFields: true}},
		{"default", controller.WatchOptions[*corev1.Pod]{}},
		{"MetadataOnly", controller.WatchOptions[*corev1.Pod]{Mode: controller.MetadataOnly}},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
				noError(b, err)
				controller.Watch(m, corev1.AddToScheme, c.opts)
				ctx, stop := context.WithCancel(b.Context())
				done := make(chan error)
				go func() { done <- m.Run(ctx) }()
				noError(b, m.WaitForSync(ctx))
				stop()
				noError(b, <-done)
				// After the stop, so that what the server keeps for a watch is not counted.
				withCache := liveHeap()
				runtime.KeepAlive(m)
				b.ReportMetric((withCache-liveHeap())/objects, "heap-B/object")
				b.ReportMetric(0, "ns/op")
			}
		})
	}
}
