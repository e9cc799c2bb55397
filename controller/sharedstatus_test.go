package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func typesOf(list []metav1.Condition) string {
	var types []string
	for _, c := range list {
		types = append(types, c.Type)
	}
	slices.Sort(types)
	return strings.Join(types, " ")
}

func TestAStatusBuiltAfreshKeepsWhatAnotherManagerAloneOwns(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			switch w.Status = (widget.Status{}); w.Spec.Size {
			case 0:
				w.Status.Phase = "Up"
				conditions.Set(&w.Status.Conditions, conditions.True("Mine", "Fine", ""))
			case 2:
				w.Status.Parts = []widget.Part{{Name: "ours"}}
				conditions.Remove(&w.Status.Conditions, "BackedUp")
			}
			return nil
		})
		r.create("a")
		r.ClearHistory()
		ktest.EditStatus(r.Env, "a", func(w *Widget) {
			w.Status.Size, w.Status.Note, w.Status.Parts = 3, "theirs", []widget.Part{{Name: "theirs"}}
			conditions.Set(&w.Status.Conditions, conditions.True("BackedUp", "Done", ""))
		})
		r.Restart()
		r.wantWrites(0)
		show := func(w *Widget) string {
			return fmt.Sprintf("%d %q %q %v %s", w.Status.Size, w.Status.Phase, w.Status.Note, w.Status.Parts, typesOf(w.Status.Conditions))
		}
		equal(t, "without our own part", show(r.grow("a")), `3 "" "theirs" [{theirs 0}] BackedUp Degraded Progressing Ready`)
		equal(t, "with a list set and a condition removed", show(r.grow("a")), `3 "" "theirs" [{ours 0}] Degraded Progressing Ready`)
	})
}

func TestAStatusBuiltAfreshDropsWhatAnInheritedManagerWrote(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.create("a")
		_, err := r.raw().Patch(r.Context(), "a", types.MergePatchType, []byte(`{"status":{"size":3,"phase":"Old"}}`), metav1.PatchOptions{FieldManager: "old"}, "status")
		noError(t, err)
		r.patch("a", `{"status":{"note":"theirs"}}`, "status")
		r.start(Config{InheritFields: []string{"old"}}, func(_ context.Context, w *Widget) error {
			w.Status = widget.Status{}
			return nil
		})
		equal(t, "status", r.stored("a", "status"), "map[note:theirs size:0]")
	})
}

func TestAnAtomicListKeepsAnotherManagersConditionAndLosesOurOwn(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*widget.Gizmo]{
				Name: "gizmo", For: controller.Watch[*widget.Gizmo](m, widget.AddToScheme),
				Conditions: func(g *widget.Gizmo) *[]metav1.Condition { return &g.Status.Conditions },
				Reconciler: reconcile.Func[*widget.Gizmo](func(_ context.Context, g *widget.Gizmo) error {
					if g.Status = (widget.Status{Size: g.Spec.Size}); g.Spec.Size == 1 {
						conditions.Set(&g.Status.Conditions, conditions.True("Small", "OneItem", ""))
					}
					return nil
				}),
			})
			return err
		})
		name := ktest.Create(r.Env, &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace()}, Spec: widget.Spec{Size: 1}}).Name
		ktest.Edit(r.Env, name, func(g *widget.Gizmo) {
			g.Spec.Size++
			conditions.Set(&g.Status.Conditions, conditions.True("BackedUp", "Done", ""))
		})
		for _, when := range []string{"at first", "after a restart", "after another"} {
			g := ktest.Edit(r.Env, name, func(g *widget.Gizmo) { g.Spec.Size++ })
			equal(t, "conditions "+when, typesOf(g.Status.Conditions), "BackedUp Degraded Progressing Ready")
			r.Restart()
		}
		ktest.Delete[*widget.Gizmo](r.Env, name)
	})
}

func TestAStatusBuiltAfreshKeepsOthersItemsOfAKeyedList(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p"}, Spec: podTemplate(0).Spec}
		ktest.Create(r.Env, pod)
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*corev1.Pod]{
				Name: "addresses", For: controller.Watch[*corev1.Pod](m, corev1.AddToScheme),
				Reconciler: reconcile.Func[*corev1.Pod](func(_ context.Context, p *corev1.Pod) error {
					switch p.Labels["step"] {
					case "add":
						p.Status.PodIPs = []corev1.PodIP{{IP: "10.0.0.1"}, {IP: "fd00::1"}}
					case "empty":
						p.Status.PodIPs = nil
					}
					return nil
				}),
			})
			return err
		})
		ktest.EditStatus(r.Env, "p", func(p *corev1.Pod) { p.Status.PodIP, p.Status.PodIPs = "10.0.0.1", []corev1.PodIP{{IP: "10.0.0.1"}} })
		for _, c := range [][2]string{{"add", "[{10.0.0.1} {fd00::1}]"}, {"empty", "[{10.0.0.1}]"}} {
			pod = ktest.Edit(r.Env, "p", func(p *corev1.Pod) { p.Labels = map[string]string{"step": c[0]} })
			equal(t, "after step "+c[0], fmt.Sprint(pod.Status.PodIPs), c[1])
		}
	})
}

func TestAStatusThatCannotBeSavedForItsSizeShowsInTheConditions(t *testing.T) {
	for _, code := range []int{http.StatusRequestEntityTooLarge, http.StatusInternalServerError, http.StatusForbidden} {
		tooLarge := func(_ context.Context, c apiserver.Change) error {
			if note, _, _ := unstructured.NestedString(c.After.Object, "status", "note"); note != "" {
				return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: int32(code), Message: "request is too large"}}
			}
			return nil
		}
		inMemory(t, func(t testing.TB, r *rig) {
			r.start(withConditions(), func(_ context.Context, w *Widget) error {
				w.Status.Note = strings.Repeat("x", w.Spec.Size)
				return nil
			})
			r.create("a")
			wantError(t, errors.New(ready(r.grow("a")).Message), "saving status", "too large")
		}, ktest.Admit(tooLarge))
	}
}

func TestAPassThatChangesTheMetadataOfItsCopyFails(t *testing.T) {
	for field, change := range map[string]func(*Widget){
		`metadata.labels["new"]`:                 func(w *Widget) { w.Labels["new"] = "" },
		`metadata.labels["given"]`:               func(w *Widget) { w.Labels = nil },
		`metadata.annotations["id"]`:             func(w *Widget) { w.Annotations = map[string]string{"id": "i-123"} },
		`metadata.finalizers["example.com/own"]`: func(w *Widget) { finalizer.Add(w, "example.com/own") },
	} {
		t.Run(field, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(withConditions(), func(ctx context.Context, w *Widget) error {
					if r.maps.Prune(ctx); w.Spec.Size > 0 {
						change(w)
					}
					return r.applySized(ctx, w)
				})
				w := widget.New("a")
				w.Labels = map[string]string{"given": "1"}
				ktest.Create(r.Env, w)
				w = r.grow("a")
				equal(t, "conditions", triple(w.Status.Conditions), "FFT")
				wantError(t, errors.New(ready(w).Message), field, "Kind.Update")
				r.wantMaps("afterwards", "m0 m1")
			}, ktest.Without(ktest.UnsavedChanges))
		})
	}
}

func TestMetadataThatIsStoredIsNoUnsavedChange(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Finalizer = finalizer.New(finalizerName, func(_ context.Context, w *Widget) error {
			finalizer.Remove(w, finalizerName)
			return nil
		})
		r.start(config, func(ctx context.Context, w *Widget) error {
			if w.Status.Phase != "" {
				return nil
			}
			busy, err := r.widgets.Update(ctx, w, func(w *Widget) error { w.Labels = map[string]string{"busy": "yes"}; return nil })
			noError(t, err)
			*w = *busy
			_, err = r.widgets.Update(ctx, w, func(w *Widget) error { w.Labels = nil; return nil })
			r.patch("a", `{"metadata":{"annotations":{"by":"another client"}}}`)
			w.Annotations, w.Status.Phase = map[string]string{"by": "another client"}, "Done"
			return err
		})
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
		r.wantNoErrorLogged()
	}, ktest.Without(ktest.UnsavedChanges))
}

func TestAStatusBuiltAfreshKeepsConditionsThatWereAddedOneByOne(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error { w.Status = widget.Status{}; return nil })
		r.create("a")
		for _, theirs := range []string{"Audited", "Scanned"} {
			ktest.EditStatus(r.Env, "a", func(w *Widget) { conditions.Set(&w.Status.Conditions, conditions.True(theirs, "Done", "")) })
		}
		w := r.grow("a")
		equal(t, "conditions", typesOf(w.Status.Conditions), "Audited Degraded Progressing Ready Scanned")
		equal(t, "Ready", statement(ready(w)), "True Reconciled")
	})
}

// startGizmos runs f over a kind whose conditions are an atomic list, and creates one of size 0.
func (r *rig) startGizmos(f reconcile.Func[*widget.Gizmo]) (name string) {
	r.Start(func(m *controller.Manager) error {
		_, err := controller.New(m, controller.Config[*widget.Gizmo]{
			Name: "gizmo", For: controller.Watch[*widget.Gizmo](m, widget.AddToScheme), Reconciler: f,
			Conditions: func(g *widget.Gizmo) *[]metav1.Condition { return &g.Status.Conditions },
		})
		return err
	})
	return ktest.Create(r.Env, &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: r.Namespace()}}).Name
}

func TestAnAtomicListKeepsAnyNumberOfOthersConditionsThroughAPassThatLeftThemIn(t *testing.T) {
	for _, theirs := range []int{1, 40} {
		inMemory(t, func(t testing.TB, r *rig) {
			name := r.startGizmos(func(_ context.Context, g *widget.Gizmo) error {
				if g.Spec.Size == 0 {
					return errors.Waiting("Slow", "not yet")
				}
				g.Status = widget.Status{Size: g.Spec.Size}
				return nil
			})
			ktest.Edit(r.Env, name, func(g *widget.Gizmo) {
				for i := range theirs {
					conditions.Set(&g.Status.Conditions, conditions.True(fmt.Sprint("Theirs", i), "Done", ""))
				}
			})
			r.Restart()
			g := ktest.Edit(r.Env, name, func(g *widget.Gizmo) { g.Spec.Size++ })
			equal(t, "conditions", len(g.Status.Conditions), 3+theirs)
		})
	}
}

func TestOurConditionInAnAtomicListCanBeRemovedAfterARestart(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		name := r.startGizmos(func(_ context.Context, g *widget.Gizmo) error {
			if g.Spec.Size == 0 {
				meta.SetStatusCondition(&g.Status.Conditions, conditions.True("Paused", "Asked", ""))
			} else {
				meta.RemoveStatusCondition(&g.Status.Conditions, "Paused")
			}
			return nil
		})
		r.Restart()
		g := ktest.Edit(r.Env, name, func(g *widget.Gizmo) {
			g.Spec.Size++
			conditions.Set(&g.Status.Conditions, conditions.True("BackedUp", "Done", ""))
		})
		equal(t, "conditions", typesOf(g.Status.Conditions), "BackedUp Degraded Progressing Ready")
	})
}

// nested is a Widget whose status has structs of its own, which the schema keeps as unknown fields.
type nested struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Size   int     `json:"size"`
		Counts *counts `json:"counts,omitempty"`
		Backup struct {
			Conditions []metav1.Condition `json:"conditions,omitempty"`
		} `json:"backup"`
	} `json:"status"`
}

type counts struct {
	Ours   int `json:"ours"`
	Theirs int `json:"theirs"`
}

type nestedList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []nested `json:"items"`
}

func (n *nested) DeepCopyObject() runtime.Object     { return copyByJSON(n) }
func (n *nestedList) DeepCopyObject() runtime.Object { return copyByJSON(n) }

func TestOthersFieldsBehindAPointerAreKeptAndANestedConditionIsRemoved(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.create("a")
		r.patch("a", `{"status":{"size":0,"counts":{"theirs":7},"backup":{"conditions":[{"type":"Stale","status":"True"}]}}}`, "status")
		var stored *nested
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*nested]{
				Name: "nested", For: controller.Watch[*nested](m, func(s *runtime.Scheme) error {
					s.AddKnownTypeWithName(widget.GroupVersion.WithKind("Widget"), &nested{})
					s.AddKnownTypeWithName(widget.GroupVersion.WithKind("WidgetList"), &nestedList{})
					return nil
				}),
				Reconciler: reconcile.Func[*nested](func(_ context.Context, n *nested) error {
					stored = copyByJSON(n)
					n.Status.Counts = &counts{Ours: 1}
					conditions.Remove(&n.Status.Backup.Conditions, "Stale")
					return nil
				}),
			})
			return err
		})
		equal(t, "counts", *stored.Status.Counts, counts{Ours: 1, Theirs: 7})
		equal(t, "nested conditions", len(stored.Status.Backup.Conditions), 0)
	})
}
