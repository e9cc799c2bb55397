package apiserver_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func Example() {
	server := apiserver.New(apiserver.Options{Observe: func(c apiserver.Change) {
		if c.After == nil {
			fmt.Println(c.Before.GetName(), "deleted by", c.FieldManager)
		}
	}})
	defer server.Close()
	config := server.Config()
	config.UserAgent = "example"
	ctx, maps := context.Background(), kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps("default")
	must := func(m *corev1.ConfigMap, err error) *corev1.ConfigMap {
		if err != nil {
			log.Fatal(err)
		}
		return m
	}

	parent := must(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "parent"}}, metav1.CreateOptions{}))
	owner := metav1.NewControllerRef(parent, corev1.SchemeGroupVersion.WithKind("ConfigMap"))
	must(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Name: "child", OwnerReferences: []metav1.OwnerReference{*owner},
	}}, metav1.CreateOptions{}))

	parent.Data = map[string]string{"color": "red"}
	must(maps.Update(ctx, parent, metav1.UpdateOptions{}))
	_, err := maps.Update(ctx, parent, metav1.UpdateOptions{})
	fmt.Println("a stale update conflicts:", apierrors.IsConflict(err))

	must(nil, maps.Delete(ctx, "parent", metav1.DeleteOptions{}))
	// Output:
	// a stale update conflicts: true
	// parent deleted by example
	// child deleted by kube-controller-manager
}
