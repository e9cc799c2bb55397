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
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// An index, like every read, sees the Manager's own writes at once. Here a Task
// uses it. In a pass, the look-up would also subscribe to its answer.
func ExampleNewIndex() {
	server := apiserver.New(apiserver.Options{})
	defer server.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	if err != nil {
		log.Panic(err)
	}
	configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	byTeam := controller.NewIndex(configMaps, func(c *corev1.ConfigMap) []string { return []string{c.Data["team"]} })

	err = m.AddTask(controller.Task{Name: "census", Run: func(ctx context.Context) error {
		defer stop()
		for name, team := range map[string]string{"cart": "shop", "search": "shop", "invoices": "billing"} {
			_, err := configMaps.Create(ctx, &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
				Data:       map[string]string{"team": team},
			})
			if err != nil {
				return err
			}
		}
		found, err := byTeam.Lookup(ctx, "shop")
		for _, c := range found {
			fmt.Println(c.Name)
		}
		return err
	}})
	if err != nil {
		log.Panic(err)
	}
	if err := m.Run(ctx); err != nil {
		log.Panic(err)
	}
	// Output:
	// cart
	// search
}
