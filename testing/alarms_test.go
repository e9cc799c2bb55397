package ktest_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestTheOtherHelpersRaiseNoFalseAlarm(t *testing.T) {
	t.Parallel()
	start := func(env *ktest.Env) { env.Start(widgets("widget", paint)) }
	election := ktest.ManagerOptions(controller.Options{LeaderElection: &leader.Options{Namespace: "system", Name: "lock"}})
	for name, c := range map[string]struct {
		test   body
		option ktest.Option
	}{
		"Together": {test: func(_ testing.TB, env *ktest.Env) {
			start(env)
			env.Together(func() {
				ktest.Create(env, colored("a", "green"))
				recolor(env, "red")
			})
		}},
		"Together while a pass is blocked": {test: func(_ testing.TB, env *ktest.Env) {
			entered, release := make(chan struct{}), make(chan struct{})
			enter := sync.OnceFunc(func() { close(entered) })
			env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
				enter()
				<-release
				return paint(ctx, w, maps)
			}))
			env.Together(func() {
				ktest.Create(env, colored("a", "red"))
				<-entered
				close(release)
			})
		}},
		"Advance": {test: func(t testing.TB, env *ktest.Env) {
			with(func(ctx context.Context, w *Widget, maps *configMaps) error {
				if wait := time.Until(w.CreationTimestamp.Add(time.Hour)); wait > 0 {
					reconcile.Again(ctx, wait)
					return nil
				}
				return paint(ctx, w, maps)
			})(t, env)
			env.Advance(59 * time.Minute)
			equal(t, "painted early", ktest.Exists[*ConfigMap](env, "a"), false)
			env.Advance(time.Minute)
		}},
		"a period that a restart shifts": {test: func(t testing.TB, env *ktest.Env) {
			var color atomic.Value
			color.Store("grey")
			with(func(ctx context.Context, w *Widget, maps *configMaps) error {
				reconcile.Again(ctx, time.Minute)
				_, _, err := maps.Apply(ctx, configMap(w.Name, color.Load().(string)))
				return err
			})(t, env)
			env.Advance(30 * time.Second)
			env.Advance(20 * time.Second)
			color.Store("red")
			env.Advance(10 * time.Second)
		}},
		"RequeueAfter": {test: with(func(ctx context.Context, w *Widget, maps *configMaps) error {
			return errors.RequeueAfter(paint(ctx, w, maps), time.Hour)
		})},
		"Stop and Restart": {test: func(t testing.TB, env *ktest.Env) {
			start(env)
			env.Stop()
			ktest.Create(env, colored("a", "red"))
			equal(t, "painted while stopped", ktest.Exists[*ConfigMap](env, "a"), false)
			env.Restart()
		}},
		"HoldWatch": {test: func(t testing.TB, env *ktest.Env) {
			start(env)
			release := env.HoldWatch("widgets")
			ktest.Create(env, colored("a", "green"))
			equal(t, "painted while held", ktest.Exists[*ConfigMap](env, "a"), false)
			release()
			recolor(env, "red")
		}},
		"Fail": {test: func(t testing.TB, env *ktest.Env) {
			start(env)
			undo := env.Fail(ktest.Failure{Verb: "apply", Err: errors.New("down")})
			ktest.Create(env, colored("a", "red"))
			equal(t, "painted while down", ktest.Exists[*ConfigMap](env, "a"), false)
			undo()
		}},
		"Retries(0)": {option: ktest.Retries(0), test: func(t testing.TB, env *ktest.Env) {
			// Longer than a relist takes.
			env.Start(widgets("widget", paint, func(c *controller.Config[*Widget]) { c.Backoff.Base = 10 * time.Second }))
			env.Fail(ktest.Failure{Verb: "apply", Times: 1})
			ktest.Create(env, colored("a", "red"))
			equal(t, "painted before the backoff", ktest.Exists[*ConfigMap](env, "a"), false)
			env.Advance(15 * time.Second)
		}},
		"LeaderElection": {option: election, test: func(t testing.TB, env *ktest.Env) {
			painting(t, env)
			env.Advance(5 * time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := []ktest.Option{ktest.Combinations(3, 1)}
			if c.option != nil {
				options = append(options, c.option)
			}
			ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
				c.test(t, env)
				equal(t, "color", colorOf(env, "a"), "red")
			}, options...)
		})
	}
}
