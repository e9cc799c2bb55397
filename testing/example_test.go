package ktest_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// setupMirror adds a controller that keeps a Secret with each ConfigMap's data.
func setupMirror(m *controller.Manager) error {
	secrets := controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*corev1.ConfigMap]{
		Name: "mirror",
		For:  controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme),
		Reconciler: reconcile.Func[*corev1.ConfigMap](func(ctx context.Context, from *corev1.ConfigMap) error {
			_, _, err := secrets.Apply(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: from.Name}, StringData: from.Data})
			return err
		}),
	})
	return err
}

func mirrorIsRestored(t testing.TB, env *ktest.Env) {
	env.Start(setupMirror)
	ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Data: map[string]string{"user": "ada"}})
	ktest.Delete[*corev1.Secret](env, "db")
	if user := ktest.Get[*corev1.Secret](env, "db").Data["user"]; string(user) != "ada" {
		t.Errorf("user = %q, want ada", user)
	}
}

func Example() {
	var t *testing.T // The argument of your test function.
	ktest.Run(t, mirrorIsRestored)
}
