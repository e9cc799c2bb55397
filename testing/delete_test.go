package ktest_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestDeleteTakesAGracePeriod(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "a"},
			Spec:       corev1.PodSpec{NodeName: "node", Containers: []corev1.Container{{Name: "main", Image: "nginx"}}},
		})
		ktest.Delete[*corev1.Pod](env, "a")
		if !ktest.Exists[*corev1.Pod](env, "a") {
			t.Fatal("the Pod did not wait for its kubelet")
		}
		ktest.Delete[*corev1.Pod](env, "a", controller.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		if ktest.Exists[*corev1.Pod](env, "a") {
			t.Error("the Pod outlived a grace period of 0")
		}
	})
}
