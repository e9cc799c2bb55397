package controller_test

import (
	"runtime"
	"slices"
	"testing"
	"weak"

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
				var copies []weak.Pointer[corev1.ConfigMap]
				held := 0
				env.Start(func(m *controller.Manager) error {
					maps = controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{
						Transform: func(m *corev1.ConfigMap) {
							runtime.GC()
							held = len(slices.DeleteFunc(slices.Clone(copies), func(p weak.Pointer[corev1.ConfigMap]) bool { return p.Value() == nil }))
							copies = append(copies, weak.Make(m))
						},
					})
					return nil
				})
				for _, name := range []string{"a", "b", "edited"} {
					ktest.Create(env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}})
				}
				restore := env.BreakWatch("configmaps")
				ktest.Edit(env, "edited", func(m *corev1.ConfigMap) { m.Data = map[string]string{"key": "value"} })
				copies = nil
				restore()
				all, err := maps.List(env.Context(), controller.Query{})
				if err != nil || len(all) != 3 || all[2].Data["key"] != "value" || held != 0 {
					t.Errorf("the relist held %d copies at its last object, and shows %v, %v", held, all, err)
				}
			})
		})
	}
}
