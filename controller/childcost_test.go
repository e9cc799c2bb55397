package controller_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// patchChild edits a ConfigMap as the given field manager, and does not settle.
func (r *rig) patchChild(name, manager, body string) {
	r.t.Helper()
	maps := r.Dynamic().Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(r.Namespace())
	if _, err := maps.Patch(r.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: manager}); err != nil {
		r.t.Errorf("patching %s: %v", name, err)
	}
}

// passesAfter returns how many passes an edit of the ConfigMap "child" causes.
func (r *rig) passesAfter(manager, body string) int {
	r.t.Helper()
	r.ClearHistory()
	r.patchChild("child", manager, body)
	r.Settle()
	return len(r.Passes())
}

func whenData(k *mapKind, key string) *mapKind {
	return k.When(func(before, after *corev1.ConfigMap) bool { return before.Data[key] != after.Data[key] })
}

func TestPruneAndOwnedKeepThePredicateOfTheirHandle(t *testing.T) {
	for name, use := range map[string]func(context.Context, *mapKind) error{
		"Prune":    func(ctx context.Context, k *mapKind) error { k.Prune(ctx); return nil },
		"PruneNow": func(ctx context.Context, k *mapKind) error { return k.PruneNow(ctx) },
		"Owned":    func(ctx context.Context, k *mapKind) error { _, err := k.Owned(ctx); return err },
		"two handles": func(ctx context.Context, k *mapKind) error {
			k.Prune(ctx)
			whenData(k.Live(), "never").Prune(ctx)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(Config{}, func(ctx context.Context, _ *Widget) error {
					if _, _, err := r.maps.Untracked().Apply(ctx, configMap("child", "ours", "1")); err != nil {
						return err
					}
					return use(ctx, whenData(r.maps, "matters"))
				})
				r.create("a")
				equal(t, "passes for an edit that is filtered", r.passesAfter("first", `{"data":{"other":"1"}}`), 0)
				equal(t, "passes for one that matters", r.passesAfter("second", `{"data":{"matters":"1"}}`), 1)
			})
		})
	}
}

func TestPruneAloneRequeuesOnlyIfWhatItWouldDeleteMayHaveChanged(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			r.maps.Prune(ctx)
			_, _, err := r.maps.Untracked().Apply(ctx, configMap("child", "ours", "1"))
			return err
		})
		r.create("a")
		equal(t, "passes for a new field manager", r.passesAfter("other", `{"data":{"theirs":"1"}}`), 1)
		equal(t, "passes for a new value", r.passesAfter("other", `{"data":{"theirs":"2"}}`), 0)
		r.ClearHistory()
		ktest.Delete[*corev1.ConfigMap](r.Env, "child")
		r.wantPasses("a", 1)
	})
}

func TestAChildThatIsEditedWhileItIsPrunedGoesInTheNextPass(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			whenData(r.maps, "never").Prune(ctx)
			return r.applySized(ctx, w)
		})
		r.create("a")
		release := r.HoldWatch("configmaps")
		r.patchChild("m0", "other", `{"data":{"theirs":"1"}}`)
		r.grow("a")
		release()
		r.Settle()
		r.wantMaps("after the conflict", "m1")
	})
}

func TestABurstOfChangesSharesTheLargePassesThatItCauses(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var passes atomic.Int64
		var seen atomic.Value
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			passes.Add(1)
			child, _, err := r.maps.Apply(ctx, configMap("child", "ours", "1"))
			if err != nil {
				return err
			}
			seen.Store(child.Data["theirs"])
			for i := 0; i < 999 && w.Spec.Size < 3 && err == nil; i++ { // The pause is 100 ms.
				_, err = r.maps.Owned(ctx)
			}
			return err
		})
		r.create("a")
		edit := func(value any) {
			r.patchChild("child", "other", fmt.Sprintf(`{"data":{"theirs":"%v"}}`, value))
			time.Sleep(10 * time.Millisecond)
		}
		r.Together(func() {
			edit("first")
			equal(t, "seen at once", seen.Load(), "first")
			passes.Store(0)
			for i := range 45 {
				edit(i)
			}
			time.Sleep(100 * time.Millisecond)
			equal(t, "passes for 45 edits in 450 ms", passes.Load(), 5)
			equal(t, "seen after the burst", seen.Load(), "44")

			time.Sleep(time.Second)
			edit("after a quiet time")
			equal(t, "seen at once", seen.Load(), "after a quiet time")
			edit("held")
			equal(t, "seen during the pause", seen.Load(), "after a quiet time")
			r.patch("a", `{"spec":{"size":2}}`)
			time.Sleep(time.Millisecond)
			equal(t, "seen after an edit of the owner", seen.Load(), "held")
			edit("again")
			edit("last")
		})
		equal(t, "seen once the fixture has settled", seen.Load(), "last")

		r.grow("a")
		passes.Store(0)
		r.Together(func() {
			for i := range 5 {
				edit(i)
			}
			equal(t, "small passes for 5 edits", passes.Load(), 5)
		})
	})
}

func TestAChangedChildWhoseContentsAreNotCachedCostsOneRequest(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var maps *mapKind
		data := [][]string{{"a", "1", "b", "1"}, {"a", "2", "b", "1"}, {"a", "2", "b", "1", "c", "1"}, {"a", "2", "c", "1"}, {"a", "2"}}
		r.Start(func(m *controller.Manager) error {
			maps = controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: controller.MetadataOnly})
			return r.setup(Config{}, func(ctx context.Context, w *Widget) error {
				_, _, err := maps.Apply(ctx, configMap("child", data[w.Spec.Size]...))
				return err
			})(m)
		})
		r.create("a")
		costs := func(what string, change func(), wantData, wantRequests string) {
			t.Helper()
			r.ClearHistory()
			change()
			var verbs []string
			for _, request := range r.Requests() {
				if request.Resource == "configmaps" {
					verbs = append(verbs, request.Verb)
				}
			}
			equal(t, "data after "+what, fmt.Sprint(ktest.Get[*corev1.ConfigMap](r.Env, "child").Data), wantData)
			if got := strings.Join(verbs, " "); !strings.HasPrefix(got+".", wantRequests) {
				t.Errorf("%s cost %q, want %q", what, got, wantRequests)
			}
		}
		grow := func() { r.grow("a") }
		edit := func(body string) func() {
			return func() {
				ktest.Edit(r.Env, "child", func(m *corev1.ConfigMap) { key, value, _ := strings.Cut(body, "="); m.Data[key] = value })
			}
		}
		costs("a new value", grow, "map[a:2 b:1]", "apply.")
		costs("a new key", grow, "map[a:2 b:1 c:1]", "apply.")
		costs("a key less", grow, "map[a:2 c:1]", "apply.")
		costs("drift", edit("a=9"), "map[a:2 c:1]", "apply.")
		costs("another writer's key", edit("z=1"), "map[a:2 c:1 z:1]", "get.")

		// An apply alone would leave a key that another manager shares.
		_, err := r.Dynamic().Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(r.Namespace()).Patch(r.Context(), "child", types.ApplyPatchType,
			[]byte(`{"apiVersion":"v1","kind":"ConfigMap","data":{"c":"1"}}`), metav1.PatchOptions{FieldManager: "sharer"})
		noError(t, err)
		r.Settle()
		costs("a shared key less", grow, "map[a:2 z:1]", "get ")
	})
}

func TestLiveListsCountTowardsALargePass(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Together(func() {
			for i := range 50 {
				ktest.Create(r.Env, configMap(fmt.Sprint("m", i)))
			}
		})
		r.start(Config{}, func(ctx context.Context, _ *Widget) (err error) {
			for i := 0; i < 10 && err == nil; i++ {
				_, err = r.maps.Live().List(ctx, controller.Query{})
			}
			return err
		})
		r.create("a")
		r.ClearHistory()
		r.Together(func() {
			for i := range 10 {
				r.patchChild(fmt.Sprint("m", i), "other", `{"data":{"theirs":"1"}}`)
				time.Sleep(time.Millisecond)
			}
		})
		r.wantPasses("a", 2)
	})
}

func TestRepairsWithoutAGetBackOffInAFight(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			maps := controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: controller.MetadataOnly})
			return r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
				_, _, err := maps.Apply(ctx, configMap("child", "ours", "1"))
				return err
			})(m)
		})
		r.create("a")
		r.ClearHistory()
		r.Together(func() {
			for range 12 {
				r.patchChild("child", "rival", `{"data":{"ours":"9"}}`)
				time.Sleep(time.Millisecond)
			}
			r.wantWrites(8)
		})
		equal(t, "the rival is named", r.logged("rival", "data.ours"), true)
		r.Advance(time.Second)
		equal(t, "the value after the pause", ktest.Get[*corev1.ConfigMap](r.Env, "child").Data["ours"], "1")
	})
}
