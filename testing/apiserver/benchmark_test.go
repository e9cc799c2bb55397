package apiserver_test

import (
	"fmt"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// BenchmarkServer starts a server, installs a CRD, makes a controller's five
// writes for each object under two watches, and closes the server.
func BenchmarkServer(b *testing.B) {
	for _, objects := range []int{0, 2, 1000} {
		b.Run(fmt.Sprint("objects=", objects), func(b *testing.B) {
			converge(b, 1) // fills the tables that a process builds once
			for b.Loop() {
				converge(b, objects)
			}
		})
	}
}

func converge(b *testing.B, objects int) {
	const namespace = "default"
	ctx, server := b.Context(), apiserver.New(apiserver.Options{})
	check(b, server.InstallCRDs(widgetCRD))
	typed := kubernetes.NewForConfigOrDie(server.Config())
	custom := dynamic.NewForConfigOrDie(server.Config()).Resource(widgetResource).Namespace(namespace)
	children := typed.AppsV1().Deployments(namespace)

	var watchers sync.WaitGroup
	parentWatch, err := custom.Watch(ctx, metav1.ListOptions{})
	check(b, err)
	childWatch, err := children.Watch(ctx, metav1.ListOptions{})
	check(b, err)
	watchers.Go(func() {
		for range 3 * objects {
			<-parentWatch.ResultChan()
		}
		parentWatch.Stop()
	})
	watchers.Go(func() {
		for range objects {
			<-childWatch.ResultChan()
		}
		childWatch.Stop()
	})

	for i := range objects {
		name := fmt.Sprint("w", i)
		w, err := custom.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "example.com/v1", "kind": "Widget", "metadata": map[string]any{"name": name}, "spec": map[string]any{"color": "red"},
		}}, metav1.CreateOptions{})
		check(b, err)
		_, err = custom.Patch(ctx, name, types.MergePatchType, []byte(`{"metadata":{"finalizers":["a.io/a"]}}`), metav1.PatchOptions{})
		check(b, err)
		_, err = children.Patch(ctx, name, types.ApplyPatchType, fmt.Appendf(nil, `{"apiVersion":"apps/v1","kind":"Deployment",
			"metadata":{"name":%q,"ownerReferences":[{"apiVersion":"example.com/v1","kind":"Widget","name":%[1]q,"uid":%q}]},
			"spec":{"selector":{"matchLabels":{"app":"a"}},"template":{"metadata":{"labels":{"app":"a"}},"spec":{"containers":[{"name":"main","image":"app:1"}]}}}}`,
			name, w.GetUID()), metav1.PatchOptions{FieldManager: "bench"})
		check(b, err)
		_, err = custom.Patch(ctx, name, types.MergePatchType, []byte(`{"status":{"conditions":[
			{"type":"Ready","status":"True"},{"type":"Progressing","status":"False"},{"type":"Degraded","status":"False"}]}}`), metav1.PatchOptions{}, "status")
		check(b, err)
		_, err = typed.CoreV1().Events(namespace).Create(ctx, &corev1.Event{
			ObjectMeta: metav1.ObjectMeta{Name: name}, InvolvedObject: corev1.ObjectReference{Namespace: namespace, Name: name}, Reason: "Synced",
		}, metav1.CreateOptions{})
		check(b, err)
	}
	watchers.Wait()
	server.Close()
}
