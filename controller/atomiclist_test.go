package controller_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"testing/synctest"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// withAtomicConditions runs body with a CRD that has a status subresource, and does not key its conditions.
func withAtomicConditions(t *testing.T, body func(testing.TB, *rig)) {
	t.Helper()
	keyed, err := os.ReadFile(crds)
	noError(t, err)
	path := filepath.Join(t.TempDir(), "crds.yaml")
	noError(t, os.WriteFile(path, regexp.MustCompile(`(?m)^ *x-kubernetes-list-.*\n`).ReplaceAll(keyed, nil), 0o600))
	ktest.Run(t, func(t testing.TB, env *ktest.Env) { body(t, &rig{Env: env, t: t}) }, ktest.CRDs(path), ktest.Without(ktest.Idempotence))
}

// backUp adds a condition as another writer.
func (r *rig) backUp(name string) {
	const add = `[{"op":"add","path":"/status/conditions/-","value":{"type":"BackedUp","status":"True","reason":"Done","message":"","lastTransitionTime":"2000-01-01T00:00:00Z"}}]`
	if _, err := r.raw().Patch(r.Context(), name, types.JSONPatchType, []byte(add), metav1.PatchOptions{FieldManager: "backup"}, "status"); err != nil {
		r.t.Error(err)
	}
}

func TestWhatAPassDoesToOneObjectDropsNoConditionOfAnother(t *testing.T) {
	for name, other := range map[string]func(context.Context, *rig, *Widget){
		"a removal in place": func(_ context.Context, _ *rig, w *Widget) { meta.RemoveStatusCondition(&w.Status.Conditions, "Other") },
		"a refreshed copy": func(ctx context.Context, r *rig, w *Widget) {
			if w.Spec.Color == "" {
				r.backUp(w.Name)
				if updated, err := r.widgets.Update(ctx, w, func(w *Widget) error { w.Spec.Color = "red"; return nil }); err == nil {
					*w = *updated
				}
			}
		},
	} {
		withAtomicConditions(t, func(t testing.TB, r *rig) {
			r.start(withConditions(), func(ctx context.Context, w *Widget) error {
				if w.Name == "afresh" {
					w.Status = widget.Status{Size: w.Spec.Size}
				} else if w.Spec.Size > 0 {
					other(ctx, r, w)
				}
				return nil
			})
			r.create("afresh")
			r.create("other")
			r.backUp("afresh")
			if name == "a removal in place" {
				r.backUp("other")
				ktest.EditStatus(r.Env, "other", func(w *Widget) { conditions.Set(&w.Status.Conditions, conditions.True("Other", "Set", "")) })
			}
			r.grow("other")
			equal(t, "conditions after "+name, typesOf(r.grow("afresh").Status.Conditions), "BackedUp Degraded Progressing Ready")
		})
	}
}

func TestAConditionThatAPassChangesIsItsOwnAgain(t *testing.T) {
	withAtomicConditions(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(_ context.Context, w *Widget) error {
			if w.Spec.Size < 2 {
				conditions.Set(&w.Status.Conditions, conditions.True("Paused", fmt.Sprint("Step", w.Spec.Size), ""))
			} else {
				meta.RemoveStatusCondition(&w.Status.Conditions, "Paused")
			}
			return nil
		})
		r.create("a")
		r.backUp("a")
		r.Restart()
		r.grow("a")
		r.Restart()
		equal(t, "conditions", typesOf(r.grow("a").Status.Conditions), "BackedUp Degraded Progressing Ready")
	})
}

func TestUpdateStatusDoesNotForgetWhoseConditionsAreInAnAtomicList(t *testing.T) {
	withAtomicConditions(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) (err error) {
			switch w.Labels["step"] {
			case "save":
				_, err = r.widgets.UpdateStatus(ctx, w, func(w *Widget) error {
					conditions.Set(&w.Status.Conditions, conditions.True("Saved", "Early", ""))
					return nil
				})
			case "afresh":
				w.Status = widget.Status{}
			}
			return err
		})
		r.create("a")
		r.backUp("a")
		for _, step := range []string{"save", "afresh"} {
			r.Restart()
			ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = map[string]string{"step": step} })
		}
		equal(t, "conditions", typesOf(r.get("a").Status.Conditions), "BackedUp Degraded Progressing Ready")
	})
}

func TestAConditionThatReportSetsIsTheControllersOwn(t *testing.T) {
	withAtomicConditions(t, func(t testing.TB, r *rig) {
		config := withConditions()
		config.Report = func(w *Widget, _ error) {
			if w.Spec.Size == 0 {
				meta.SetStatusCondition(&w.Status.Conditions, conditions.True("Stalled", "Empty", ""))
			} else {
				meta.RemoveStatusCondition(&w.Status.Conditions, "Stalled")
			}
		}
		r.start(config, nothing)
		r.Together(func() {
			r.create("a")
			synctest.Wait()
			r.backUp("a")
		})
		equal(t, "conditions", typesOf(r.grow("a").Status.Conditions), "BackedUp Degraded Progressing Ready")
	})
}
