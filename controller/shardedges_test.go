package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// withAndWithoutShards shows that a failure is that of the shards.
func withAndWithoutShards(t *testing.T, body func(*fleet)) {
	for _, n := range []int{0, 2} {
		t.Run(fmt.Sprint(n, " shards"), func(t *testing.T) { onFleet(t, n, body) })
	}
}

func TestAChildThatLeavesAFieldSelectorCrashesNothing(t *testing.T) {
	withAndWithoutShards(t, func(f *fleet) {
		m := f.prepare()
		pods := controller.Watch(m.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.Pod]{Fields: fields.ParseSelectorOrDie("status.phase!=Succeeded")})
		f.during = func(ctx context.Context, _ *member, w *Widget) error {
			_, _, err := pods.Apply(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: w.Name}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: "i"}}}})
			return err
		}
		m.launch()
		f.create("w")
		f.awaitSize("w", 1)
		elapse(time.Second)
		pod, err := f.core.Pods(f.namespace).Get(f.Context(), "w", metav1.GetOptions{})
		noError(f, err)
		pod.Status.Phase = corev1.PodSucceeded
		_, err = f.core.Pods(f.namespace).UpdateStatus(f.Context(), pod, metav1.UpdateOptions{})
		noError(f, err)
		f.resize("w", 2)
		f.awaitSize("w", 2)
	})
}

func TestOneTroubledKindKeepsNoShardFromStarting(t *testing.T) {
	for name, c := range map[string]struct {
		fault    mishap
		optional bool
	}{
		"500":          {refusing(http.StatusInternalServerError, "conversion webhook failed"), false},
		"optional 503": {refusing(http.StatusServiceUnavailable, "the aggregated server is down"), true},
		"optional 403": {forbidding("list"), true},
	} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutShards(t, func(f *fleet) {
				old := f.prepare().launch()
				elapse(time.Minute)
				heir := f.prepare()
				controller.Watch(heir.Manager, widget.AddToScheme, controller.WatchOptions[*widget.Gizmo]{Optional: c.optional}) // No pass reads it.
				heir.launch()
				elapse(time.Minute)
				heir.suffer(c.fault.at("/gizmos"))
				noError(f, old.stop())
				f.createMany(8)
				elapse(3 * time.Minute)
				served := 0
				for i := range 8 {
					served += f.get(fmt.Sprint("w", i)).Status.Size
				}
				equal(f, "objects served", served, 8)
			})
		})
	}
}

func TestAStopLetsAPassOfEveryReplicaFinishAndWrite(t *testing.T) {
	withAndWithoutShards(t, func(f *fleet) {
		var results notebook
		m := f.prepare()
		m.control("everywhere", Config{EveryReplica: true}, func(ctx context.Context, _ *Widget) error {
			time.Sleep(3 * time.Second)
			_, err := m.maps.Create(ctx, configMap("published"), controller.Unowned)
			results.add(err)
			return nil
		})
		m.launch()
		elapse(time.Minute)
		f.create("w")
		elapse(time.Second)
		noError(f, m.stop())
		equal(f, "the write", results.String(), "<nil>")
	})
}

func TestRunNamesAPassThatOutlivedAnEarlierTerm(t *testing.T) {
	withAndWithoutShards(t, func(f *fleet) {
		release := make(chan struct{})
		defer close(release)
		f.during = func(context.Context, *member, *Widget) error { <-release; return nil }
		m := f.prepare().launch()
		elapse(time.Minute)
		f.create("w")
		elapse(time.Second)
		m.suffer(unreachable)
		elapse(30 * time.Second)
		m.mend()
		elapse(time.Minute)
		wantError(f, m.stop(), "ignores its context")
	})
}

func TestAStopIsCleanOnceASlowPassHasReturned(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		first := f.grow(1)
		f.during = func(_ context.Context, m *member, _ *Widget) error {
			if m == first && len(f.members) == 1 {
				time.Sleep(50 * time.Second)
			}
			return nil
		}
		name := "w"
		for f.shardOf(name) != 1 { // The one that a join moves.
			name += "w"
		}
		f.create(name)
		elapse(time.Second)
		f.prepare().launch()
		elapse(3 * time.Minute)
		f.awaitSize(name, 1)
		noError(f, first.stop())
	})
}

func TestAJoinPutsNoObjectInTwoPasses(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		var inPass atomic.Int32
		var overlaps notebook
		first := f.grow(1)
		name := "w"
		for f.shardOf(name) != 1 { // The one that a join moves.
			name += "w"
		}
		f.during = func(_ context.Context, m *member, _ *Widget) error {
			defer inPass.Add(-1)
			if inPass.Add(1) > 1 {
				overlaps.add(m.name)
			}
			if m == first {
				time.Sleep(55 * time.Second)
			}
			return nil
		}
		f.create(name)
		elapse(time.Second)
		f.prepare().launch()
		elapse(2 * time.Minute)
		equal(f, "overlaps", overlaps.String(), "")
	})
}

func TestAJoinFreesTheObjectsThatHaveNoLabel(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		f.config = Config{}
		first := f.grow(1)
		first.suffer(refusing(http.StatusForbidden, "it may only read").at("/widgets/"))
		f.createMany(20)
		elapse(time.Second)
		second := f.prepare()
		second.suffer(refusing(http.StatusForbidden, "it may only read").at("/widgets/"))
		second.launch()
		elapse(time.Minute)
		equal(f, "objects in both caches", first.cached("Widget")+second.cached("Widget"), 20)
	})
}

func TestOnGoneTellsOfATenantThatLeavesTheScope(t *testing.T) {
	withAndWithoutShards(t, func(f *fleet) {
		var gone notebook
		tenant := f.tenant("tenant", "a")
		m := f.replicaOn(f.site.config, f.options)
		_, err := controller.New(m.Manager, Config{
			Name: "scoped", For: controller.Watch(m.Manager, widget.AddToScheme, widgetOptions{NamespaceLabels: teamA().AsSelector()}),
			Reconciler: reconcile.Func[*Widget](nothing), OnGone: func(_ context.Context, w *Widget) { gone.add(w.Name) },
		})
		noError(f, err)
		m.start()
		tenant.create("w")
		elapse(time.Minute)
		tenant.moveTo("b")
		elapse(time.Minute)
		equal(f, "OnGone", gone.String(), "w")
	})
}

func TestCopyingAChildsLabelsToAnotherNamespaceConverges(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		f.options.ShardByNamespace = true
		far := "far"
		for f.layout().Of(object.Key{Namespace: far, Name: "x"}) == f.shardOf("w") {
			far += "r"
		}
		f.tenant(far, "a")
		f.during = func(ctx context.Context, m *member, _ *Widget) error {
			time.Sleep(100 * time.Millisecond) // Or virtual time never moves.
			source, _, err := m.maps.Apply(ctx, configMap("source"))
			if err != nil {
				return err
			}
			equal(f, "the labels that a read shows", len(source.Labels), 0)
			mirror := configMap("mirror")
			mirror.Namespace, mirror.Labels = far, source.Labels
			_, _, err = m.maps.Apply(ctx, mirror, controller.Unowned)
			return err
		}
		m := f.grow(1)
		f.create("w")
		elapse(5 * time.Second)
		before := len(m.writes())
		elapse(10 * time.Second)
		equal(f, "writes in ten quiet seconds", len(m.writes())-before, 0)
	})
}

func (f *fleet) createMislabelled(name string) {
	copied := bareObject("Widget", name)
	copied.SetLabels(map[string]string{shardLabel: f.layout().Value(1 - f.shardOf(name))})
	_, err := f.widgets().Create(f.Context(), copied, metav1.CreateOptions{})
	noError(f, err)
}

func TestALabelThatCannotBeCorrectedHoldsUpNoOther(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		own := f.grow(2)
		f.members[0].suffer(refusing(http.StatusForbidden, "a webhook denies it").at("/widgets/poison"))
		f.createMislabelled(f.nameOn(own, "poison"))
		elapse(20 * time.Minute)
		name, began := f.nameOn(own, "copy"), time.Now()
		f.createMislabelled(name)
		for f.get(name).Status.Size == 0 && time.Since(began) < 10*time.Minute {
			elapse(time.Second)
		}
		if took := time.Since(began); took > 2*time.Second {
			f.Errorf("served after %v", took)
		}
	})
}

func TestGetFindsAnObjectOfTheOwnShardWithAWrongLabel(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		var answers notebook
		own := f.grow(2)
		peer := f.nameOn(own, "peer")
		f.create(peer)
		elapse(time.Second)
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			_, err := m.widgets.Get(ctx, w.Namespace, peer)
			answers.add(apierrors.IsNotFound(err))
			return nil
		}
		f.create(f.nameOn(own, "reader"))
		elapse(time.Second)
		defer f.members[0].lag()()
		f.label(peer, shardLabel, f.layout().Value(1-f.shardOf(peer)))
		elapse(time.Second)
		equal(f, "false answers", answers.count("true"), 0)
	})
}

func TestAFreshChangeGoesBeforeTheInitialList(t *testing.T) {
	for _, n := range []int{0, 16} {
		t.Run(fmt.Sprint(n, " shards"), func(t *testing.T) {
			onFleet(t, n, func(f *fleet) {
				f.config.Workers = 2
				f.during = func(context.Context, *member, *Widget) error { time.Sleep(time.Second); return nil }
				f.createMany(150)
				f.prepare().launch()
				f.await("the first pass", func() bool { return f.passes.count() > 0 })
				elapse(2 * time.Second)
				before := f.passes.count()
				f.create("fresh")
				f.await("its pass", func() bool { return f.passes.count("fresh") > 0 })
				if ahead := f.passes.count() - before; ahead > 6 {
					f.Errorf("%d passes went first", ahead)
				}
			})
		})
	}
}

func TestATenantThatRefusesCostsAListInAnotherNothing(t *testing.T) {
	withAndWithoutShards(t, func(f *fleet) {
		var results notebook
		good := f.tenant("good", "a")
		f.tenant("bad", "a")
		m := f.replicaOn(f.site.config, f.options)
		widgets := controller.Watch(m.Manager, widget.AddToScheme, widgetOptions{NamespaceLabels: teamA().AsSelector()})
		_, err := controller.New(m.Manager, Config{Name: "scoped", For: widgets, Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
			_, err := widgets.List(ctx, controller.Query{Namespace: w.Namespace})
			results.add(err)
			return err
		})})
		noError(f, err)
		m.start()
		elapse(time.Minute)
		m.suffer(refusing(http.StatusForbidden, "no").at("/bad/"))
		good.create("w")
		elapse(2 * time.Minute)
		all := results.with()
		equal(f, "the last list", all[len(all)-1], "<nil>")
	})
}

func TestARefusedLabelIsNotSentAtEveryPass(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		var refused notebook
		f.config = Config{}
		m := f.prepare()
		m.suffer(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPatch && strings.HasSuffix(req.URL.Path, "/widgets/w") {
				refused.add("patch")
				return refusing(http.StatusForbidden, "not allowed")(req)
			}
			return nil, nil
		})
		f.during = func(ctx context.Context, _ *member, _ *Widget) error { reconcile.Again(ctx, time.Second); return nil }
		m.launch()
		f.create("w")
		elapse(time.Minute)
		if refused.count() > 10 {
			f.Errorf("%d refused writes for a converged object", refused.count())
		}
	})
}
