package controller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func byData(m *corev1.ConfigMap) []use { return []use{{m.Namespace, m.Data["for"]}} }

func TestAnOnDemandIndexSeesWholeObjectsAndFetchesOnlyWhatItFinds(t *testing.T) {
	for name, late := range map[string]bool{"made in Setup": false, "made later": true} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				ktest.Create(r.Env, configMap("early", "for", "a"))
				ktest.Create(r.Env, configMap("other", "for", "b"))
				var index *controller.Index[*corev1.ConfigMap, use]
				var maps *mapKind
				setup := r.setup(Config{}, func(ctx context.Context, w *Widget) error {
					w.Status.Note = namesOf(index.Lookup(ctx, use{w.Namespace, w.Name}))
					return nil
				})
				r.Start(func(m *controller.Manager) error {
					if maps = controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: controller.OnDemand}); !late {
						index = controller.NewIndex(maps, byData)
					}
					return setup(m)
				})
				if late {
					index = controller.NewIndex(maps, byData)
				}
				equal(t, "the answer", r.create("a").Status.Note, "early")
				equal(t, "gets", r.mapRequests("get"), 1)
				equal(t, "passes for another key", r.wakes(r.editMap("other", setData("for", "c"))), 0)
				equal(t, "gets for another key", r.mapRequests("get"), 0)
				ktest.Edit(r.Env, "other", setData("for", "a"))
				ktest.Edit(r.Env, "early", setData("for", "b"))
				equal(t, "the answer", r.get("a").Status.Note, "other")
				equal(t, "the live answer", namesOf(controller.NewIndex(maps.Live(), byData).Lookup(r.Context(), use{r.Namespace(), "b"})), "early")
			})
		})
	}
}

func TestAnOnDemandTransformSeesWholeObjectsAndShapesWhatReadsReturn(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Mode: controller.OnDemand, Transform: func(m *corev1.ConfigMap) {
			m.Labels = map[string]string{"for": m.Data["for"]}
			delete(m.Data, "bulk")
		}}, Config{}, nothing)
		ktest.Create(r.Env, configMap("m", "for", "a", "bulk", "x"))
		for range 2 {
			m, err := r.maps.Get(r.Context(), r.Namespace(), "m")
			noError(t, err)
			equal(t, "the data", fmt.Sprint(m.Data), "map[for:a]")
		}
		found, err := r.maps.List(r.Context(), controller.Query{Namespace: r.Namespace(), Labels: labels.Set{"for": "a"}.AsSelector()})
		if equal(t, "the list", namesOf(found, err), "m"); len(found) == 1 {
			m, err := r.maps.Update(r.Context(), found[0], func(m *corev1.ConfigMap) error { m.Data["for"] = "b"; return nil })
			noError(t, err)
			equal(t, "the stored data", fmt.Sprint(m.Data), "map[bulk:x for:b]")
		}
	})
}

func TestALookupThatMayHaveLeftAnObjectOutSaysSoUntilThatIsMendedOrGone(t *testing.T) {
	fussy := func(m *corev1.ConfigMap) {
		if m.Data["for"] == "" {
			panic("boom")
		}
	}
	fussyIndex := func(m *corev1.ConfigMap) []use { fussy(m); return byData(m) }
	for name, c := range map[string]struct {
		options mapOptions
		keys    func(*corev1.ConfigMap) []use
		live    bool
	}{
		"unreadable":            {options: mapOptions{Transform: fussy}, keys: byData},
		"unreadable, on demand": {options: mapOptions{Mode: controller.OnDemand, Transform: fussy}, keys: byData},
		"panic":                 {keys: fussyIndex},
		"panic, on demand":      {options: mapOptions{Mode: controller.OnDemand}, keys: fussyIndex},
		"panic, live":           {keys: fussyIndex, live: true},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				var index *controller.Index[*corev1.ConfigMap, use]
				var missed error
				r.startWith(widgetOptions{}, c.options, Config{}, func(ctx context.Context, w *Widget) error {
					_, err := index.Lookup(ctx, use{w.Namespace, w.Name})
					missed = pass.From(ctx).Incomplete()
					return err
				})
				ktest.Create(r.Env, configMap("first"))
				ktest.Create(r.Env, configMap("second"))
				if c.live {
					r.maps = r.maps.Live()
				}
				index = controller.NewIndex(r.maps, c.keys)
				r.create("a")
				wantError(t, missed, "/first")
				ktest.Edit(r.Env, "first", setData("for", "someone else"))
				wantError(t, missed, "/second")
				ktest.Delete[*corev1.ConfigMap](r.Env, "second")
				noError(t, missed)
			})
		})
	}
}

func TestAnIndexFunctionOrATransformThatReadsItsOwnKindDoesNotHangTheCache(t *testing.T) {
	for name, asIndex := range map[string]bool{"index": true, "transform": false} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				s.create("a")
				var widgets *controller.Kind[*Widget]
				read := func(*Widget) { _, _ = widgets.Get(context.Background(), s.namespace, "a") }
				var options widgetOptions
				if !asIndex {
					options.Transform = read
				}
				r := s.replica(controller.Options{})
				if widgets = controller.Watch(r.Manager, widget.AddToScheme, options); asIndex {
					controller.NewIndex(widgets, func(w *Widget) []int { read(w); return nil })
				}
				r.start()
				s.create("b")
				elapse(time.Minute)
				equal(s, "the list", namesOf(widgets.List(s.Context(), controller.Query{})), "a b")
				equal(s, "the delay is explained", r.logs.count("Transform or an index function", "default/a"), 1)
			})
		})
	}
}
