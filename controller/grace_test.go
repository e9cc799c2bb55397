package controller_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestDeleteCanOnlyShortenAGracePeriod(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var pods *controller.Kind[*corev1.Pod]
		r.Start(func(m *controller.Manager) error {
			pods = controller.Watch[*corev1.Pod](m, corev1.AddToScheme)
			return nil
		})
		defer r.HoldWatch("pods")()
		pod := ktest.Create(r.Env, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "p"},
			Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "c", Image: "i"}}},
		})
		for _, step := range []struct{ ask, want int64 }{{900, 900}, {600, 600}, {600, 600}, {700, 600}} {
			noError(t, pods.Delete(r.Context(), pod, controller.DeleteOptions{GracePeriodSeconds: &step.ask}))
			equal(t, "grace period", *ktest.Get[*corev1.Pod](r.Env, "p").DeletionGracePeriodSeconds, step.want)
		}
		deletes := slices.DeleteFunc(r.Writes(), func(w ktest.Request) bool { return w.Verb != "delete" })
		equal(t, "requests", len(deletes), 2)

		noError(t, pods.Delete(r.Context(), pod, controller.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
		equal(t, "exists", ktest.Exists[*corev1.Pod](r.Env, "p"), false)
		_, err := pods.Get(r.Context(), pod.Namespace, "p")
		equal(t, "is visible with no news from the watch", err == nil, false)
	})
}
