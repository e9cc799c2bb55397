package ktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestHelpersReturnWhenTheLoopHasSettled(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", func(ctx context.Context, w *Widget, maps *configMaps) error {
			w.Status.Note = w.Spec.Color + w.Status.Phase
			return paint(ctx, w, maps)
		}))
		equal(t, "after Create", ktest.Create(env, colored("a", "red")).Status.Note, "red")
		equal(t, "after Edit", ktest.Edit(env, "a", func(w *Widget) { w.Spec.Color = "blue" }).Status.Note, "blue")
		equal(t, "after EditStatus", ktest.EditStatus(env, "a", func(w *Widget) { w.Status.Phase = "!" }).Status.Note, "blue!")

		ktest.Delete[*ConfigMap](env, "a")
		restored, err := env.Clientset().CoreV1().ConfigMaps(env.Namespace()).Get(env.Context(), "a", metav1.GetOptions{})
		noError(t, err)
		equal(t, "after Delete", restored.Data["color"], "blue")

		noError(t, env.Dynamic().Resource(widget.GroupVersion.WithResource("widgets")).Namespace(env.Namespace()).Delete(env.Context(), "a", metav1.DeleteOptions{}))
		equal(t, "exists", ktest.Exists[*Widget](env, "a"), false)
	})
}

func TestObjectsCanBeSeededBeforeAndAfterTheStart(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		seed := colored("early", "grey")
		seed.Status.Phase = "Old"
		ktest.Create(env, seed)
		env.Load("testdata/widgets.yaml")
		env.Start(widgets("widget", paint))
		env.Load("testdata/more")

		var got []string
		for _, w := range ktest.List[*Widget](env) {
			got = append(got, w.Name+":"+colorOf(env, w.Name)+":"+w.Status.Phase)
		}
		equal(t, "seeded", fmt.Sprint(got), "[early:grey:Old first:green: late:white: second:blue:Seeded]")
	})
}

func TestAMissingNamespaceIsMade(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		w := colored("a", "red")
		w.Namespace = "other"
		ktest.Create(env, w)
		equal(t, "color", colorOf(env, "other/a"), "red")
		equal(t, "in the test's namespace", ktest.Exists[*Widget](env, "a"), false)
	})
}

func TestDeleteTakesAPropagationPolicy(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		env.Load("testdata/widgets.yaml")
		ktest.Delete[*Widget](env, "first")
		ktest.Delete[*Widget](env, "second", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		equal(t, "child exists", ktest.Exists[*ConfigMap](env, "first"), false)
		equal(t, "orphan exists", ktest.Exists[*ConfigMap](env, "second"), true)
	})
}

func TestABadFileIsNamedWithItsLine(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		"syntax.yaml": {"testdata/bad/syntax.yaml:6"},
		"field.yaml":  {"testdata/bad/field.yaml:5", `unknown field "daat"`},
		"kind.yaml":   {"testdata/bad/kind.yaml:1", "no kind Sprocket", "ktest.CRDs"},
		"absent.yaml": {"testdata/bad/absent.yaml"},
	} {
		fails(t, func(_ testing.TB, env *ktest.Env) { env.Load("testdata/bad/" + file) }, want...)
	}
	caught := ktest.Catch(t, func(t testing.TB, _ *ktest.Env) { t.Log("ran") }, ktest.CRDs("testdata/bad/syntax.yaml"))
	contains(t, caught.Failures, "testdata/bad/syntax.yaml:6")
}

func TestMisuseEndsTheTestWithTheRemedy(t *testing.T) {
	t.Parallel()
	for want, misuse := range map[string]func(*ktest.Env){
		"Widget default/b does not exist": func(env *ktest.Env) { ktest.Get[*Widget](env, "b") },
		"already exists":                  func(env *ktest.Env) { ktest.Create(env, widget.New("a")) },
		"use EditStatus":                  func(env *ktest.Env) { ktest.Edit(env, "a", func(w *Widget) { w.Status.Size++ }) },
		"would ignore; use Edit":          func(env *ktest.Env) { ktest.EditStatus(env, "a", func(w *Widget) { w.Spec.Size++ }) },
		"plural in lower case":            func(env *ktest.Env) { env.HoldWatch("Widget") },
	} {
		fails(t, func(t testing.TB, env *ktest.Env) {
			ktest.Create(env, widget.New("a"))
			misuse(env)
			panic("the test went on")
		}, want)
	}
}

func TestAWatchedTypeNeedsNoCRD(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		ktest.Create(env, colored("a", "red"))
		equal(t, "color", colorOf(env, "a"), "red")
	})
}

func TestTypesMakesAKindKnownBeforeTheStart(t *testing.T) {
	t.Parallel()
	seed := func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, widget.New("a"))
		env.Load("testdata/widgets.yaml")
		equal(t, "Widgets", len(ktest.List[*Widget](env)), 3)
	}
	contains(t, ktest.Catch(t, seed).Failures, "widget.Widget", "ktest.Types")
	ktest.Run(t, seed, ktest.Types(widget.AddToScheme))
}

func TestResourceCorrectsThePluralAndScope(t *testing.T) {
	t.Parallel()
	gizmata := apiserver.Resource{Kind: widget.GroupVersion.WithKind("Gizmo"), Plural: "gizmata", ClusterScoped: true}
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: "g"}})
		_, err := env.Dynamic().Resource(widget.GroupVersion.WithResource("gizmata")).Get(env.Context(), "g", metav1.GetOptions{})
		noError(t, err)
	}, ktest.Resource(gizmata))
}

func TestAdmitChangesAndRefusesWrites(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		equal(t, "label", ktest.Create(env, widget.New("a")).Labels["admitted"], "yes")
		contains(t, fmt.Sprint(env.Passes()[0].Err), "no ConfigMaps here")
	}, ktest.Retries(0), ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if c.Resource.Resource == "configmaps" {
			return errors.New("no ConfigMaps here")
		}
		c.After.SetLabels(map[string]string{"admitted": "yes"})
		return nil
	}))
}

func TestStandInsMakeWorkloadsReady(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.Load("testdata/workloads.yaml")
		equal(t, "Deployment", ktest.Get[*appsv1.Deployment](env, "web").Status.AvailableReplicas, 2)
		equal(t, "StatefulSet", ktest.Get[*appsv1.StatefulSet](env, "db").Status.ReadyReplicas, 3)
		equal(t, "Job", ktest.Get[*batchv1.Job](env, "once").Status.Succeeded, 1)
		equal(t, "Pod", ktest.Get[*corev1.Pod](env, "solo").Status.Phase, corev1.PodRunning)

		scaled := ktest.Edit(env, "web", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(5)) })
		equal(t, "after scaling", scaled.Status.AvailableReplicas, 5)
		broken := ktest.EditStatus(env, "web", func(d *appsv1.Deployment) { d.Status.AvailableReplicas = 1 })
		equal(t, "what the test set", broken.Status.AvailableReplicas, 1)
	}, ktest.StandIns())
}

func TestWorkloadsStayUnreadyWithoutStandIns(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Load("testdata/workloads.yaml")
		equal(t, "Deployment", ktest.Get[*appsv1.Deployment](env, "web").Status.AvailableReplicas, 0)
	})
}
