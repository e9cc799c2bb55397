package ktest_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type record struct{ ID, Host string }

// publishing keeps an outside record, and then a ConfigMap, for a Widget that is
// then deleted. With the bug, cleanup takes a missing ConfigMap for no record.
func publishing(bug bool) body {
	return func(_ testing.TB, env *ktest.Env) {
		records := []record{{"0", "other"}}
		env.Outside("dns", func() any { return records })
		ours := func(r record) bool { return r.Host == "a" }
		var maps *configMaps
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, m *configMaps) error {
			if !slices.ContainsFunc(records, ours) {
				records = append(records, record{"1", w.Name})
			}
			return paint(ctx, w, m)
		}, func(c *controller.Config[*Widget]) {
			c.Finalizer = finalizer.New("example.com/dns", func(ctx context.Context, w *Widget) error {
				if _, err := maps.Get(ctx, w.Namespace, w.Name); err == nil || !bug {
					records = slices.DeleteFunc(records, ours)
				}
				return nil
			})
		}), func(m *controller.Manager) error {
			maps = controller.Watch[*ConfigMap](m, corev1.AddToScheme)
			return nil
		})
		ktest.Create(env, colored("a", "red"))
		ktest.Delete[*Widget](env, "a")
	}
}

func TestADeleteArrivesWhileTheControllerLiesCrashed(t *testing.T) {
	t.Parallel()
	const fault = "crash +1: " + firstApply
	caught := ktest.CatchExplore(t, "", publishing(true), only(ktest.Crashes, ktest.EarlySteps)...)
	contains(t, caught.Failures, "KTEST_REPLAY='"+fault+"'", "restarts only after the test's next step", `value[1] (absent) -> {"Host":"a","ID":"1"}`)
	survives(t, fault, publishing(false))
}

func TestTheStoryShowsMarksAndTheIgnoreThatExcusesASerialNumber(t *testing.T) {
	t.Parallel()
	test := func(t testing.TB, env *ktest.Env) {
		records, serial := []record{{}}, 0
		env.Outside("dns", func() any { return records })
		with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			serial++
			records[0].ID = fmt.Sprint(serial)
			env.CrashPoint("numbered")
			return paint(ctx, w, maps)
		})(t, env)
	}
	suffers(t, "fail: "+firstApply, test, `past "numbered"`, `pass ktest.Ignore("dns", "value.ID")`)
	for _, path := range []string{"value.ID", "value[0].ID", "ID"} {
		survives(t, "fail: "+firstApply, test, ktest.Ignore("dns", path))
	}
}

func TestOutsideStateThatIsEmptyEqualsNone(t *testing.T) {
	t.Parallel()
	survives(t, "fail: "+firstApply, func(t testing.TB, env *ktest.Env) {
		var state struct {
			Records []record
			Zones   map[string]bool
		}
		env.Outside("list", func() any { return state.Records })
		env.Outside("map", func() any { return state.Zones })
		env.Outside("both", func() any { return state })
		with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			err := paint(ctx, w, maps)
			if err != nil {
				state.Records, state.Zones = []record{}, map[string]bool{}
			}
			return err
		})(t, env)
	})
}
