package controller_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestUpdateRetriesConflictsAndKeepsUnknownFields(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		w := r.create("a")
		defer r.HoldWatch("widgets")()
		r.patch("a", `{"spec":{"size":10,"newer":"x","parts":[{"name":"p","newer":"y"}]}}`)
		var writers sync.WaitGroup
		for range 4 {
			writers.Go(func() {
				if _, err := r.widgets.Update(r.Context(), w, func(w *Widget) error {
					w.Spec.Size++
					for i := range w.Spec.Parts {
						w.Spec.Parts[i].Count++
					}
					return nil
				}); err != nil {
					t.Error(err)
				}
			})
		}
		writers.Wait()
		equal(t, "spec", r.stored("a", "spec"), "map[newer:x parts:[map[count:5 name:p newer:y]] size:14]")
		equal(t, "the caller's object", w.Spec.Size, 0)
	})
}

func TestUpdateSendsNothingIfNothingChangesOrMutateFails(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		w := r.create("a")
		_, err := r.widgets.Update(r.Context(), w, func(*Widget) error { return nil })
		noError(t, err)
		_, err = r.widgets.UpdateStatus(r.Context(), w, func(w *Widget) error { w.Status.Size++; return errBoom })
		equal(t, "mutate's error", err, errBoom)
		_, err = r.widgets.Update(r.Context(), w, func(w *Widget) error { w.Name = "b"; return nil })
		wantError(t, err, "changed its name")
		r.wantWrites(0)
	})
}

func TestStatusSavedInTheMiddleOfAPassIsKeptAtItsEnd(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, err := r.widgets.UpdateStatus(ctx, w, func(w *Widget) error { w.Status.Note = "id-1"; return nil })
			w.Status.Phase = "Done"
			return errors.Permanent(errors.Join(err, errBoom))
		})
		w := r.create("a")
		equal(t, "status", w.Status.Note+w.Status.Phase, "id-1Done")
		r.wantWrites(2)
		r.wantPasses("a", 1)
	})
}

func TestEachPatchTypeWorksOnAStaleCache(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		m := ktest.Create(r.Env, configMap("m", "k", "v"))
		defer r.HoldWatch("configmaps")()
		for patchType, body := range map[types.PatchType]string{
			types.MergePatchType:          `{"data":{"merge":"1"}}`,
			types.StrategicMergePatchType: `{"data":{"strategic":"1"}}`,
			types.JSONPatchType:           `[{"op":"add","path":"/data/json","value":"1"}]`,
		} {
			ktest.Edit(r.Env, "m", func(m *corev1.ConfigMap) { m.Data["k"] += "v" })
			_, err := r.maps.Patch(r.Context(), m, patchType, []byte(body))
			noError(t, err)
		}
		equal(t, "data", fmt.Sprint(ktest.Get[*corev1.ConfigMap](r.Env, "m").Data), "map[json:1 k:vvvv merge:1 strategic:1]")

		_, err := r.maps.Patch(r.Context(), m, types.MergePatchType, []byte(`{"metadata":{"resourceVersion":"`+m.ResourceVersion+`"},"data":null}`))
		equal(t, "the caller's own precondition fails", apierrors.IsConflict(err), true)
		_, err = r.maps.Patch(r.Context(), m, types.JSONPatchType, []byte(`[{"op":"test","path":"/data/k","value":"no"}]`))
		wantError(t, err, "cannot patch ConfigMap")
		_, err = r.maps.Patch(r.Context(), m, types.MergePatchType, []byte(`[]`))
		wantError(t, err, "must be a JSON object")
	})
}

func TestPromise5NoWriteLandsOnANamesakeOrRevivesAnObject(t *testing.T) {
	writes := map[string]func(*rig, *Widget) error{
		"update": func(r *rig, w *Widget) error {
			_, err := r.widgets.Update(r.Context(), w, func(w *Widget) error { w.Spec.Size++; return nil })
			return err
		},
		"status": func(r *rig, w *Widget) error {
			_, err := r.widgets.UpdateStatus(r.Context(), w, func(w *Widget) error { w.Status.Size++; return nil })
			return err
		},
		"patch": func(r *rig, w *Widget) error {
			_, err := r.widgets.Patch(r.Context(), w, types.MergePatchType, []byte(`{"spec":{"size":1}}`))
			return err
		},
		"delete": func(r *rig, w *Widget) error { return r.widgets.Delete(r.Context(), w) },
	}
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		for name, write := range writes {
			replaced, deleted := r.create(name), r.create(name+"-gone")
			release := r.HoldWatch("widgets")
			ktest.Delete[*Widget](r.Env, replaced.Name)
			ktest.Delete[*Widget](r.Env, deleted.Name)
			namesake := r.create(name)
			for _, old := range []*Widget{replaced, deleted, replaced} { // The last on a cache that knows.
				if err := write(r, old); name == "delete" && err != nil || name != "delete" && !apierrors.IsNotFound(err) {
					t.Errorf("%s of %s: %v", name, old.Name, err)
				}
			}
			release()
			equal(t, name+": the namesake's version", r.get(name).ResourceVersion, namesake.ResourceVersion)
			equal(t, name+": revived", ktest.Exists[*Widget](r.Env, deleted.Name), false)
		}
	})
}

func TestDeleteTakesAPropagationPolicy(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap(w.Name))
			return err
		})
		noError(t, r.widgets.Delete(r.Context(), r.create("a")))
		noError(t, r.widgets.Delete(r.Context(), r.create("b"), controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan}))
		equal(t, "a's child exists", ktest.Exists[*corev1.ConfigMap](r.Env, "a"), false)
		equal(t, "b's child exists", ktest.Exists[*corev1.ConfigMap](r.Env, "b"), true)
	})
}

func TestDeletedPodsAreHiddenOnlyOnceTheyAreGone(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var pods *controller.Kind[*corev1.Pod]
		r.Start(func(m *controller.Manager) error {
			pods = controller.Watch[*corev1.Pod](m, corev1.AddToScheme)
			return nil
		})
		defer r.HoldWatch("pods")()
		for _, node := range []string{"", "node"} { // Only a Pod on a node has a grace period.
			pod := ktest.Create(r.Env, &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: "p" + node},
				Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
			})
			noError(t, pods.Delete(r.Context(), pod))
			_, err := pods.Get(r.Context(), pod.Namespace, pod.Name)
			equal(t, pod.Name+" is visible", err == nil, ktest.Exists[*corev1.Pod](r.Env, pod.Name))
		}
	})
}

func TestCreateKeepsAGeneratedNameValidAndCanLeaveTheObjectUnowned(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			_, err := r.maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: strings.Repeat("x", 100)}}, controller.Unowned)
			return err
		})
		r.create("a")
		m := ktest.List[*corev1.ConfigMap](r.Env)[0]
		equal(t, "length of the name", len(m.Name), 63)
		equal(t, "owners", len(m.OwnerReferences), 0)
	})
}

func TestMisuseIsAnErrorThatSaysWhatToDo(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap(""))
			wantError(t, err, "no name", "use Create")
			_, err = r.maps.Create(ctx, configMap("a/b"))
			wantError(t, err, "not a valid name")
			_, err = r.maps.Live().Get(ctx, "default", "../secrets/x")
			equal(t, "an impossible name is not found", apierrors.IsNotFound(err), true)
			return nil
		})
		r.create("a")
		r.wantPasses("a", 1)
		_, _, err := r.maps.Apply(r.Context(), configMap("m"))
		wantError(t, err, "needs an owner")
		_, err = r.maps.Owned(r.Context())
		wantError(t, err, "needs an owner")
		_, err = r.maps.Get(r.Context(), "", "m")
		wantError(t, err, "has no namespace")
		r.wantWrites(0)
	})
}
