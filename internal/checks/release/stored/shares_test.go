package stored_test

import (
	"context"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// setUpSharer wrote v1-shares.yaml. It was stopped while it replaced both of its immutable children.
func setUpSharer(m *controller.Manager) error {
	configMaps, secrets := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme), controller.Watch[*corev1.Secret](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*widget.Widget]{
		Name: "sharer", For: controller.Watch[*widget.Widget](m, widget.AddToScheme), Conditions: widget.Conditions,
		Reconciler: reconcile.Func[*widget.Widget](func(ctx context.Context, w *widget.Widget) error {
			if w.Spec.Color == "paused" {
				return errors.Paused("its color says so")
			} else if w.Name != "site" {
				return nil
			}
			data := map[string]string{"color": w.Spec.Color}
			fixed := configMap("", "fixed", data)
			fixed.Immutable = new(true)
			_, _, shareErr := configMaps.Apply(ctx, configMap("", "shared", data), controller.Shared)
			_, _, mapErr := configMaps.Replacing(metav1.DeletePropagationBackground).Apply(ctx, fixed)
			_, _, secretErr := secrets.Replacing(metav1.DeletePropagationBackground).Apply(ctx, &corev1.Secret{ObjectMeta: fixed.ObjectMeta, Immutable: new(true), StringData: data})
			return errors.Join(shareErr, mapErr, secretErr)
		}),
	})
	return err
}

func TestStoredSharesReplacementsAndPausesAreTakenUp(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		restore(t, env, "v1-shares")
		shared := ktest.Get[*corev1.ConfigMap](env, "shared")
		env.Start(setUpSharer)
		equal(t, "the share's version", ktest.Get[*corev1.ConfigMap](env, "shared").ResourceVersion, shared.ResourceVersion)
		carried := map[string]string{"theirs": "kept"}
		equal(t, "the new ConfigMap's labels", ktest.Get[*corev1.ConfigMap](env, "fixed").Labels, carried)
		equal(t, "the new Secret's labels", ktest.Get[*corev1.Secret](env, "fixed").Labels, carried)
		equal(t, "records left", len(ktest.List[*appsv1.ControllerRevision](env))+len(ktest.List[*corev1.Secret](env))-1, 0)

		isPaused := func(w *widget.Widget) bool { return conditions.IsTrue(w.Status.Conditions, conditions.Paused) }
		env.Stop()
		equal(t, "paused", isPaused(ktest.Edit(env, "resting", func(w *widget.Widget) { w.Spec.Color = "red" })), true)
		env.Restart()
		equal(t, "paused after the change", isPaused(ktest.Get[*widget.Widget](env, "resting")), false)

		ktest.Delete[*widget.Widget](env, "site")
		equal(t, "the shared ConfigMap exists", ktest.Exists[*corev1.ConfigMap](env, "shared"), false)
		equal(t, "its owner exists", ktest.Exists[*widget.Widget](env, "site"), false)
	}, ktest.CRDs(crds))
}
