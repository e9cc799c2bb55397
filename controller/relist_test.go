package controller_test

import (
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// A second copy of each object, until the list ends, would double a cache's peak.
func TestARelistKeepsNoSecondCopyOfWhatHasNotChanged(t *testing.T) {
	for name, streamed := range map[string]bool{"streamed": true, "paged": false} {
		t.Run(name, func(t *testing.T) {
			featurestesting.SetFeatureDuringTest(t, features.WatchListClient, streamed)
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				var maps *controller.Kind[*corev1.ConfigMap]
				var copies atomic.Int32
				env.Start(func(m *controller.Manager) error {
					maps = controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{
						Transform: func(*corev1.ConfigMap) { copies.Add(1) },
					})
					return nil
				})
				for _, name := range []string{"a", "b", "edited"} {
					ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
				}
				restore := env.BreakWatch("configmaps")
				ktest.Edit(env, "edited", func(m *corev1.ConfigMap) { m.Data = map[string]string{"key": "value"} })
				copies.Store(0)
				restore()
				all, err := maps.List(env.Context(), controller.Query{})
				if err != nil || len(all) != 3 || all[2].Data["key"] != "value" || copies.Load() != 1 {
					t.Errorf("the relist kept %d copies, want 1, and shows %v, %v", copies.Load(), all, err)
				}
			})
		})
	}
}
