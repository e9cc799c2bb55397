package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAFightBacksOffAndNamesTheFieldAndTheRival(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "key", "ours", "size", fmt.Sprint(w.Spec.Size)))
			return err
		})
		r.create("a")
		for range 20 {
			r.grow("a")
		}
		r.wantNoErrorLogged()
		r.ClearHistory()
		for range 600 {
			r.editMap("m", func(m *corev1.ConfigMap) { m.Data["key"] = "theirs" })()
			r.Advance(time.Second)
		}
		applies := slices.DeleteFunc(r.Writes(), func(w ktest.Request) bool { return w.Resource != "configmaps" })
		if n := len(applies); n < 10 || n > 20 {
			t.Errorf("%d applies in ten minutes", n)
		}
		equal(t, "warned", r.logged("keeps undoing", "data.key", "ktest"), true)
		if got := ready(r.get("a")); got.Reason != "Contested" || !strings.Contains(got.Message, "data.key") {
			t.Errorf("Ready is %+v", got)
		}

		r.Advance(15 * time.Minute)
		equal(t, "Ready once the rival has stopped", triple(r.get("a").Status.Conditions), "TFF")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["key"] = "later" })()
		equal(t, "data after a later edit", r.data("m"), "map[key:ours size:20]")
	})
}

func TestAFightOverTheWholeChildBacksOffToo(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "key", "ours"))
			return err
		})
		r.create("a")
		deletions := 0
		for ; deletions < 20 && ktest.Exists[*corev1.ConfigMap](r.Env, "m"); deletions++ {
			ktest.Delete[*corev1.ConfigMap](r.Env, "m")
		}
		equal(t, "deletions until it stays away", deletions, 9)
		r.Advance(time.Second)
		equal(t, "data after the pause", r.data("m"), "map[key:ours]")
	})
}

func TestAControllersOwnChangesAreNoFight(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			values := [][2]string{{"0", "0"}, {"1", "0"}, {"1", "1"}}[w.Spec.Size%3]
			_, _, err := r.maps.Apply(ctx, configMap("cycling", "a", values[0], "b", values[1]))
			if err == nil && w.Spec.Size%2 == 0 {
				_, _, err = r.maps.Apply(ctx, configMap("toggled", "k", "v"))
			}
			return err
		})
		r.create("a")
		for range 40 {
			r.grow("a")
		}
		r.wantNoErrorLogged()
	})
}
