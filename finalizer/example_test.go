package finalizer_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// A hand-written controller calls Reconcile from its sync function.
func Example() {
	ctx, server := context.Background(), apiserver.New(apiserver.Options{})
	defer server.Close()
	client := corev1client.NewForConfigOrDie(server.Config()).ConfigMaps("default")

	bucket := finalizer.New("example.com/bucket", func(_ context.Context, m *corev1.ConfigMap) error {
		fmt.Println("deleting the bucket of", m.Name)
		return nil
	})
	sync := func(name string) error {
		m, err := client.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		return bucket.Reconcile(ctx, client, m, func(_ context.Context, m *corev1.ConfigMap) error {
			fmt.Println("making the bucket of", m.Name, m.Finalizers)
			return nil
		})
	}

	if _, err := client.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "site"}}, metav1.CreateOptions{}); err != nil {
		log.Panic(err)
	}
	fmt.Println(sync("site"))
	if err := client.Delete(ctx, "site", metav1.DeleteOptions{}); err != nil {
		log.Panic(err)
	}
	fmt.Println(sync("site"))
	fmt.Println(sync("site"))
	// Output:
	// making the bucket of site [example.com/bucket]
	// <nil>
	// deleting the bucket of site
	// <nil>
	// configmaps "site" not found
}
