package controller_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func copySize(_ context.Context, w *Widget) error {
	w.Status.Size = w.Spec.Size
	return nil
}

func (r *rig) stored(name string, path ...string) string {
	r.t.Helper()
	obj, err := r.raw().Get(r.Context(), name, metav1.GetOptions{})
	noError(r.t, err)
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, path...)
	return fmt.Sprint(value)
}

func TestPromise3StatusIsSavedOnceOnlyIfChangedAlsoAfterAnError(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			w.Status.Phase = "Broken"
			return errors.Permanent(errBoom)
		})
		w := r.create("a")
		equal(t, "phase", w.Status.Phase, "Broken")
		equal(t, "observedGeneration", w.Status.ObservedGeneration, 1)
		equal(t, "message", ready(w).Message, "boom")
		equal(t, "the required zero", r.stored("a", "status", "size"), "0")
		r.enqueue("a")
		r.wantWrites(1)
	})
}

func TestPromise3AConcurrentEditLosesNeitherSide(t *testing.T) {
	for _, watch := range []string{"held", "working"} {
		t.Run(watch, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				var once sync.Once
				r.start(withConditions(), func(_ context.Context, w *Widget) error {
					if w.Spec.Size == 0 {
						return nil
					}
					once.Do(func() { // Later passes do not repeat this, so it must be saved now.
						r.patch("a", `{"spec":{"color":"red"}}`)
						r.patch("a", `{"status":{"note":"theirs","conditions":[{"type":"Theirs","status":"True","reason":"R","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`, "status")
						w.Status.Phase = "Ours"
						conditions.Set(&w.Status.Conditions, conditions.True("Ours", "R", ""))
					})
					return nil
				})
				r.create("a")
				if watch == "held" {
					release := r.HoldWatch("widgets")
					r.grow("a")
					r.showOnce("a")
					release()
				} else {
					r.grow("a")
				}
				w := r.get("a")
				equal(t, "fields", w.Spec.Color+w.Status.Note+w.Status.Phase, "redtheirsOurs")
				equal(t, "both conditions", conditions.IsTrue(w.Status.Conditions, "Theirs") && conditions.IsTrue(w.Status.Conditions, "Ours"), true)
				equal(t, "the loop's", triple(w.Status.Conditions), "TFF")
				r.wantNoErrorLogged()
			})
		})
	}
}

func TestPromise3FieldsThatTheGoTypeDoesNotKnowSurvive(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.create("a")
		r.patch("a", `{"status":{"size":0,"newer":"x","parts":[{"name":"old"},{"name":"kept","newer":"y"}],
			"conditions":[{"type":"Theirs","status":"True","reason":"R","message":"","lastTransitionTime":"2020-01-01T01:00:00+01:00","severity":"z"}]}}`, "status")
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Spec.Size > 0 {
				w.Status.Parts = []widget.Part{{Name: "kept", Count: 2}}
			}
			return nil
		})
		r.grow("a")
		equal(t, "status.newer", r.stored("a", "status", "newer"), "x")
		equal(t, "parts", r.stored("a", "status", "parts"), "[map[count:2 name:kept newer:y]]")
		equal(t, "their condition is as they wrote it", containsAll(r.stored("a", "status", "conditions"), "severity:z", "+01:00"), true)
		r.wantWrites(2)
	})
}

func TestPromise5StatusNeverLandsOnANamesake(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if w.Spec.Color != "doomed" {
				return nil
			}
			old, _ := r.raw().Get(ctx, "a", metav1.GetOptions{})
			if err := r.raw().Delete(ctx, "a", metav1.DeleteOptions{}); err != nil {
				return err
			}
			namesake := &unstructured.Unstructured{}
			namesake.SetGroupVersionKind(old.GroupVersionKind())
			namesake.SetName("a")
			_, err := r.raw().Create(ctx, namesake, metav1.CreateOptions{})
			w.Status.Phase = "OfTheOldOne"
			return err
		})
		r.create("a")
		release := r.HoldWatch("widgets")
		ktest.Edit(r.Env, "a", func(w *Widget) { w.Spec.Color = "doomed" })
		r.showOnce("a")
		release()
		w := r.get("a")
		equal(t, "the namesake's color and phase", w.Spec.Color+w.Status.Phase, "")
		r.wantNoErrorLogged()
	})
}

func TestNamesakeMadeWhileTheWatchIsDownInheritsNoBackoff(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var attempt int
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			attempt = reconcile.Attempt(ctx)
			return errBoom
		})
		r.create("a")
		r.Advance(time.Hour)
		restore := r.BreakWatch("widgets")
		ktest.Delete[*Widget](r.Env, "a")
		r.create("a")
		r.ClearHistory()
		restore()
		if next := r.Passes()[0].Next; next > 11*time.Millisecond || attempt != len(r.Passes()) {
			t.Errorf("the namesake's first retry is in %v, and pass %d is attempt %d", next, len(r.Passes()), attempt)
		}
	}, ktest.Retries(0))
}

func TestAnObjectRemovedDuringAPassIsNotRevivedAndNoErrorIsLogged(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if err := r.raw().Delete(ctx, w.Name, metav1.DeleteOptions{}); err != nil {
				t.Error(err)
			}
			if w.Name == "updates" {
				_, err := r.widgets.Update(ctx, w, func(w *Widget) error { w.Spec.Size++; return nil })
				return err
			}
			return nil
		})
		r.create("saves")
		r.create("updates")
		equal(t, "widgets", len(ktest.List[*Widget](r.Env)), 0)
		r.wantNoErrorLogged()
	})
}

func TestAHugeErrorIsStoredShortenedAndValid(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(context.Context, *Widget) error {
			return errors.WithReason(errors.Permanent(errors.New(strings.Repeat("错误é", 47*1024/8)+"\xff")), "not a reason!")
		})
		c := ready(r.create("a"))
		if len(c.Message) > 32768 || !utf8.ValidString(c.Message) || !strings.HasPrefix(c.Message, "错误é") {
			t.Errorf("the message has %d bytes and starts with %.20q", len(c.Message), c.Message)
		}
		equal(t, "reason", c.Reason, "NotAReason")
		r.enqueue("a")
		r.wantWrites(1)
	})
}

func TestNoVersionPairsTheNewReadyWithTheOldField(t *testing.T) {
	var versions []string
	record := func(_ context.Context, c apiserver.Change) error {
		if c.Subresource == "status" {
			size, _, _ := unstructured.NestedInt64(c.After.Object, "status", "size")
			list, _, _ := unstructured.NestedSlice(c.After.Object, "status", "conditions")
			versions = append(versions, fmt.Sprint(size, " ", list[0].(map[string]any)["status"]))
		}
		return nil
	}
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Status.Size = w.Spec.Size; w.Spec.Size == 0 {
				return errors.Waiting("Empty", "no size yet")
			}
			return nil
		})
		r.create("a")
		r.grow("a")
		equal(t, "stored versions", fmt.Sprint(versions), "[0 False 1 True]")
	}, ktest.Admit(record))
}

func TestSettingTheSameConditionInSlowPassesWritesNothing(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			time.Sleep(1500 * time.Millisecond)
			conditions.Remove(&w.Status.Conditions, "Mine")
			w.Status.Conditions = append([]metav1.Condition{{Type: "Mine", Status: "True", Reason: "R", LastTransitionTime: metav1.Now()}}, w.Status.Conditions...)
			return nil
		})
		r.create("a")
		r.enqueue("a")
		r.enqueue("a")
		r.wantWrites(1)
	})
}

func TestAStatusThatTheServerRefusesShowsInTheConditions(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			w.Status.Size = -1
			return nil
		})
		r.create("a")
		w := r.get("a")
		equal(t, "conditions", triple(w.Status.Conditions), "FTT")
		equal(t, "the message names the field", containsAll(ready(w).Message, "saving status", "status.size"), true)
	}, ktest.Retries(1))
}

func TestReportServesAStatusOfAnotherShape(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Report: func(w *Widget, err error) { w.Status.Note = fmt.Sprint(err) }},
			func(context.Context, *Widget) error { return errors.Permanent(errBoom) })
		w := r.create("a")
		equal(t, "note", w.Status.Note, "boom")
		equal(t, "conditions and observedGeneration", len(w.Status.Conditions)+int(w.Status.ObservedGeneration), 0)
		r.wantPasses("a", 1)
	})
}

func TestAClusterScopedKindWithNoStatusSubresourceConverges(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			maps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			_, err := controller.New(m, controller.Config[*widget.Gizmo]{
				Name: "gizmo", For: controller.Watch[*widget.Gizmo](m, widget.AddToScheme),
				Conditions: func(g *widget.Gizmo) *[]metav1.Condition { return &g.Status.Conditions },
				Reconciler: reconcile.Func[*widget.Gizmo](func(ctx context.Context, g *widget.Gizmo) error {
					g.Status.Size = g.Spec.Size
					child := configMap("child")
					child.Namespace = r.Namespace()
					_, _, err := maps.Apply(ctx, child)
					return err
				}),
			})
			return err
		})
		ktest.Create(r.Env, &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: "g"}})
		g := ktest.Edit(r.Env, "g", func(g *widget.Gizmo) { g.Spec.Size = 4 })
		equal(t, "status.size", g.Status.Size, 4)
		equal(t, "observedGeneration", g.Status.ObservedGeneration, g.Generation)
		equal(t, "the child's owner", ktest.Get[*corev1.ConfigMap](r.Env, "child").OwnerReferences[0].UID, g.UID)
		r.Restart()
		r.wantWrites(3)
	})
}

func TestABuiltInKindsStatusIsSavedAndOneWithNoStatusWorks(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*corev1.Service]{
				Name: "balancer", For: controller.Watch[*corev1.Service](m, corev1.AddToScheme),
				Conditions: func(s *corev1.Service) *[]metav1.Condition { return &s.Status.Conditions },
				Reconciler: reconcile.Func[*corev1.Service](func(_ context.Context, s *corev1.Service) error {
					s.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{Hostname: s.Labels["host"] + ".example.com"}}
					return nil
				}),
			})
			_, second := controller.New(m, controller.Config[*corev1.ConfigMap]{
				Name: "maps", For: controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme),
				Reconciler: reconcile.Func[*corev1.ConfigMap](func(context.Context, *corev1.ConfigMap) error { return nil }),
			})
			return errors.Join(err, second)
		})
		ktest.Create(r.Env, configMap("plain"))
		ktest.Create(r.Env, &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: "s", Labels: map[string]string{"host": "a"}},
			Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 80}}},
		})
		s := ktest.Edit(r.Env, "s", func(s *corev1.Service) { s.Labels["host"] = "b" })
		equal(t, "hostname", s.Status.LoadBalancer.Ingress[0].Hostname, "b.example.com")
		equal(t, "conditions", triple(s.Status.Conditions), "TFF")
		r.wantPasses("plain", 1)
		r.wantWrites(2)
	})
}
