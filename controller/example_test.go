package controller_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// This controller keeps a ConfigMap in the default namespace.
func Example() {
	server := apiserver.New(apiserver.Options{}) // A real program loads a kubeconfig.
	defer server.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	if err != nil {
		log.Panic(err)
	}
	configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	_, err = controller.New(m, controller.Config[*corev1.Namespace]{
		Name:   "welcome",
		For:    controller.Watch[*corev1.Namespace](m, corev1.AddToScheme),
		Claims: func(ns *corev1.Namespace) bool { return ns.Name == "default" },
		Reconciler: reconcile.Func[*corev1.Namespace](func(ctx context.Context, ns *corev1.Namespace) error {
			defer stop() // One pass is enough for an example.
			child, outcome, err := configMaps.Apply(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: ns.Name, Name: "welcome"},
				Data:       map[string]string{"text": "Welcome to " + ns.Name},
			})
			if err != nil {
				return err
			}
			fmt.Printf("%s: %q, owned by a %s\n", outcome, child.Data["text"], child.OwnerReferences[0].Kind)
			return nil
		}),
	})
	if err != nil {
		log.Panic(err)
	}
	if err := m.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output: created: "Welcome to default", owned by a Namespace
}
