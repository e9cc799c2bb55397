// Command outside keeps a Secret with the data of each ConfigMap.
package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func main() { app.Main("outside", setup) }

func setup(m *controller.Manager) error {
	secrets := controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*corev1.ConfigMap]{
		Name: "copy",
		For:  controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme),
		Reconciler: reconcile.Func[*corev1.ConfigMap](func(ctx context.Context, cm *corev1.ConfigMap) error {
			_, _, err := secrets.Apply(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: cm.Name}, StringData: cm.Data})
			return err
		}),
	})
	return err
}
