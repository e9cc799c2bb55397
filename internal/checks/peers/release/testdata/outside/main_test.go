package main

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTheSecretFollowsItsConfigMap(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(setup)
		ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Data: map[string]string{"color": "red"}})
		ktest.Edit(env, "a", func(cm *corev1.ConfigMap) { cm.Data["color"] = "blue" })
		if got := string(ktest.Get[*corev1.Secret](env, "a").Data["color"]); got != "blue" {
			t.Errorf("color = %q, want blue", got)
		}
	})
}
