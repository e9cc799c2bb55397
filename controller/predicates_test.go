package controller_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type mapKind = controller.Kind[*corev1.ConfigMap]

func dataChanged(key string) func(before, after *corev1.ConfigMap) bool {
	return func(before, after *corev1.ConfigMap) bool { return before.Data[key] != after.Data[key] }
}

func setData(pairs ...string) func(*corev1.ConfigMap) {
	return func(m *corev1.ConfigMap) { m.Data = configMap("", pairs...).Data }
}

// following starts a controller whose Widget "a" notes key k of ConfigMap "m", read through a handle.
func (r *rig) following(options mapOptions, handle func(*mapKind) *mapKind) {
	r.t.Helper()
	ktest.Create(r.Env, configMap("m", "k", "old"))
	r.startWith(widgetOptions{}, options, Config{}, func(ctx context.Context, w *Widget) error {
		m, err := handle(r.maps).Get(ctx, w.Namespace, "m")
		if err == nil {
			w.Status.Note = m.Data["k"]
		}
		return err
	})
	r.create("a")
}

func TestAPredicateMayReadAnyKind(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var asked atomic.Int32
		r.Start(func(m *controller.Manager) (err error) {
			widgets, maps := controller.Watch[*Widget](m, widget.AddToScheme), controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			readsBoth := func() bool {
				asked.Add(1)
				_, first := widgets.Get(r.Context(), r.Namespace(), "a")
				_, second := maps.Live().Get(r.Context(), r.Namespace(), "m")
				return first == nil && second == nil
			}
			_, err = controller.New(m, Config{
				Name: "widget", For: widgets.When(func(_, _ *Widget) bool { return readsBoth() }),
				Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
					m, err := maps.When(func(_, _ *corev1.ConfigMap) bool { return readsBoth() }).Get(ctx, w.Namespace, "m")
					if err == nil {
						w.Status.Note = fmt.Sprint(m.Data["k"], w.Spec.Size)
					}
					return err
				}),
			})
			return err
		})
		ktest.Create(r.Env, configMap("m", "k", "old"))
		r.create("a")
		equal(t, "the note", r.grow("a").Status.Note, "old1")
		ktest.Edit(r.Env, "m", setData("k", "new"))
		equal(t, "the note", r.get("a").Status.Note, "new1")
		equal(t, "predicates ran", asked.Load() >= 2, true)
	})
}

func TestSettleWaitsForASlowPredicate(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.following(mapOptions{}, func(k *mapKind) *mapKind {
			return k.When(func(_, _ *corev1.ConfigMap) bool {
				<-time.After(300 * time.Millisecond)
				return true
			})
		})
		ktest.Edit(r.Env, "m", setData("k", "new"))
		equal(t, "the note", r.get("a").Status.Note, "new")
	})
}

func TestWakeUpsKeepTheirOrderBehindASlowPredicate(t *testing.T) {
	onMemorySite(t, func(s *site) {
		var passes notebook
		r, answer := s.replica(controller.Options{Workers: 1}), make(chan struct{})
		_, err := controller.New(r.Manager, Config{
			Name: "widget", Reconciler: noting(&passes, ""),
			For: r.widgets().When(func(_, _ *Widget) bool { <-answer; return true }),
		})
		noError(s, err)
		s.create("a", "b")
		r.start()
		s.resize("b", 2)
		s.create("c")
		s.resize("a", 2)
		elapse(time.Second)
		close(answer)
		elapse(time.Second)
		equal(s, "passes", passes.String(), "a; b; b; c; a")
	})
}

func TestAPassLearnsOfItsOwnWriteThoughThePredicateIsSlow(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		ktest.Create(r.Env, configMap("m"))
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			m, err := r.maps.When(func(_, _ *corev1.ConfigMap) bool { <-time.After(time.Second); return true }).Get(ctx, w.Namespace, "m")
			if err == nil {
				_, err = r.maps.Update(ctx, m, func(m *corev1.ConfigMap) error { setData("k", "mine")(m); return nil })
			}
			return err
		})
		r.create("a")
		r.wantPasses("a", 2)
	})
}

func TestEveryPredicateOfAHandleMustAgree(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.following(mapOptions{}, func(k *mapKind) *mapKind { return k.When(dataChanged("k")).When(dataChanged("l")) })
		equal(t, "passes for the second", r.wakes(r.editMap("m", setData("k", "old", "l", "1"))), 0)
		equal(t, "passes for the first", r.wakes(r.editMap("m", setData("k", "new", "l", "1"))), 0)
		equal(t, "passes for both", r.wakes(r.editMap("m", setData("k", "newer", "l", "2"))) > 0, true)
	})
}

func TestAPredicateSeesAsMuchAsTheReadDid(t *testing.T) {
	filtered := func(k *mapKind) *mapKind { return k.When(dataChanged("k")) }
	for name, c := range map[string]struct {
		options mapOptions
		handle  func(*mapKind) *mapKind
	}{
		"on demand":           {mapOptions{Mode: controller.OnDemand}, filtered},
		"live, metadata only": {mapOptions{Mode: controller.MetadataOnly}, func(k *mapKind) *mapKind { return filtered(k).Live() }},
		"live, transformed":   {mapOptions{Transform: setData()}, func(k *mapKind) *mapKind { return filtered(k.Live()) }},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				r.following(c.options, c.handle)
				for _, value := range []string{"new", "newer"} {
					ktest.Edit(r.Env, "m", setData("k", value))
					equal(t, "the note", r.get("a").Status.Note, value)
					equal(t, "passes for another key", r.wakes(r.editMap("m", setData("k", value, "other", "1"))), 0)
				}
			})
		})
	}
}

func TestAnOnDemandPredicateFetchesOnlyWhatIsFollowed(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.following(mapOptions{Mode: controller.OnDemand}, func(k *mapKind) *mapKind { return k.When(dataChanged("k")) })
		r.create("b")
		ktest.Create(r.Env, configMap("unused"))
		r.ClearHistory()
		ktest.Edit(r.Env, "unused", touch)
		ktest.Edit(r.Env, "m", setData("k", "new"))
		equal(t, "gets", r.mapRequests("get"), 1)

		r.Fail(ktest.Failure{Verb: "get", Resource: "configmaps", Times: 2, Err: apierrors.NewBadRequest("no")})
		ktest.Edit(r.Env, "m", setData("k", "newer"))
		equal(t, "the note after a failed fetch", r.get("a").Status.Note, "newer")
	})
}

func TestAnOnDemandPredicateOnTheControllersKindSeesTheSpec(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			widgets := controller.Watch(m, widget.AddToScheme, widgetOptions{Mode: controller.OnDemand})
			_, err := controller.New(m, Config{
				Name: "widget", Reconciler: reconcile.Func[*Widget](copySize),
				For: widgets.When(func(before, after *Widget) bool { return before.Spec.Size != after.Spec.Size }),
			})
			return err
		})
		r.create("a")
		r.Advance(5 * time.Minute)
		equal(t, "the size", r.grow("a").Status.Size, 1)
		equal(t, "passes for a label", r.wakes(func() { ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = teamA() }) }), 0)
	})
}

func TestAHandleThatCouldHaveNoEffectIsRefused(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		for part, handle := range map[string]*controller.Kind[*Widget]{"Live": r.widgets().Live(), "Untracked": r.widgets().Untracked()} {
			_, err := controller.New(r.Manager, Config{Name: "widget", For: handle, Reconciler: reconcile.Func[*Widget](nothing)})
			wantError(s, err, "Config.For", part)
		}
		uncached := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{Mode: controller.Uncached})
		for part, handle := range map[string]*mapKind{"uncached": uncached, "Untracked": r.maps().Untracked()} {
			_, err := handle.When(dataChanged("k")).Live().Get(s.Context(), s.namespace, "m")
			wantError(s, err, "When", part)
		}
	})
}

func TestNamespacesOnAClusterScopedKindAreRefused(t *testing.T) {
	type options = controller.WatchOptions[*corev1.Namespace]
	for _, o := range []options{{Namespaces: []string{"other"}}, {NamespaceLabels: teamA().AsSelector()}} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{Namespaces: []string{"default"}})
			controller.Watch[*corev1.Namespace](r.Manager, corev1.AddToScheme) // The Manager's default is no mistake.
			controller.Watch(r.Manager, corev1.AddToScheme, o)
			ctx, cancel := context.WithTimeout(s.Context(), time.Hour)
			defer cancel()
			wantError(s, r.Run(ctx), "Namespace is cluster-scoped", "WatchOptions")
		})
	}
}

func TestANamesakeThatComesWhileAPredicateRunsGetsAPass(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			slow := controller.Watch[*Widget](m, widget.AddToScheme).When(func(_, after *Widget) bool {
				time.Sleep(time.Duration(after.Spec.Size) * 50 * time.Millisecond)
				return true
			})
			_, err := controller.New(m, Config{
				Name: "widget", For: slow, Reconciler: reconcile.Func[*Widget](nothing), Conditions: widget.Conditions,
				OnGone: func(context.Context, *Widget) { time.Sleep(20 * time.Millisecond) },
			})
			return err
		})
		r.create("a")
		r.create("b")
		r.Together(func() {
			ktest.Delete[*Widget](r.Env, "a")
			time.Sleep(time.Millisecond)
			r.grow("b")
			r.create("a")
			time.Sleep(time.Second)
		})
		equal(t, "conditions of the namesake", triple(r.get("a").Status.Conditions), "TFF")
	})
}

func TestAPredicateOnALiveHandleJudgesEveryEdit(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		ktest.Create(r.Env, configMap("m"))
		var never *controller.Kind[*corev1.ConfigMap]
		r.Start(r.setup(Config{}, func(ctx context.Context, w *Widget) error { _, err := never.Get(ctx, w.Namespace, "m"); return err }), func(m *controller.Manager) error {
			metadata := controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{Mode: controller.MetadataOnly})
			never = metadata.Live().When(func(_, _ *corev1.ConfigMap) bool { return false })
			return nil
		})
		r.create("a")
		for i := range 4 {
			ktest.Edit(r.Env, "m", func(m *corev1.ConfigMap) { m.Data = map[string]string{"k": fmt.Sprint(i)} })
		}
		r.wantPasses("a", 1)
	})
}
