package conditions_test

import (
	"context"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// A hand-written controller saves the status only if Set changed it.
func ExampleSet() {
	ctx, server := context.Background(), apiserver.New(apiserver.Options{})
	defer server.Close()
	services := corev1client.NewForConfigOrDie(server.Config()).Services("default")
	service, err := services.Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: "site"},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}},
	}, metav1.CreateOptions{})
	if err != nil {
		log.Panic(err)
	}

	for range 2 {
		if !conditions.Set(&service.Status.Conditions, conditions.True("example.com/Published", "InDNS", "as %s.example.com", service.Name)) {
			fmt.Println("nothing to save")
			continue
		}
		if service, err = services.UpdateStatus(ctx, service, metav1.UpdateOptions{}); err != nil {
			log.Panic(err)
		}
		fmt.Println("saved:", service.Status.Conditions[0].Message)
	}
	// Output:
	// saved: as site.example.com
	// nothing to save
}
