package ktest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAStandInsPodHasTheDefaultServiceAccount(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		d := newDeployment("v1", 1)
		d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "token", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{
			Sources: []corev1.VolumeProjection{{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Path: "token"}}},
		}}}}
		equal(t, "available", ktest.Create(env, d).Status.AvailableReplicas, 1)
	}, ktest.StandIns())
}

func TestADeploymentWithALongNameRollsOut(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		d := newDeployment("v1", 1)
		d.Name = strings.Repeat("a", 250)
		equal(t, "available", ktest.Create(env, d).Status.AvailableReplicas, 1)
	}, ktest.StandIns())
}

func TestAWipedStatusIsRestored(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newDeployment("v1", 2))
		d := ktest.EditStatus(env, "web", func(d *Deployment) { d.Status = appsv1.DeploymentStatus{} })
		equal(t, "available", d.Status.AvailableReplicas, 2)
		d = ktest.EditStatus(env, "web", func(d *Deployment) { d.Status.AvailableReplicas = 0 })
		equal(t, "available in a status that is up to date", d.Status.AvailableReplicas, 0)
		ktest.Create(env, newStatefulSet("v1", 2))
		s := ktest.EditStatus(env, "db", func(s *StatefulSet) { s.Status = appsv1.StatefulSetStatus{CollisionCount: s.Status.CollisionCount} })
		equal(t, "ready", s.Status.ReadyReplicas, 2)
	}, ktest.StandIns())
}

func TestAPodsStatusFollowsItsImage(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, &Pod{ObjectMeta: metav1.ObjectMeta{Name: "solo"}, Spec: appTemplate("solo", "v1").Spec})
		pod := ktest.Edit(env, "solo", func(pod *Pod) { pod.Spec.Containers[0].Image = "v2" })
		equal(t, "image", pod.Status.ContainerStatuses[0].Image, "v2")
		equal(t, "ready", isUp(pod), true)
	}, ktest.StandIns())
}

func TestAStalledRolloutGetsAdvice(t *testing.T) {
	t.Parallel()
	adviceFor := func(edit func(*corev1.PodSpec)) string {
		logs := logsOf(t, func(env *ktest.Env) {
			d := newDeployment("v1", 2)
			edit(&d.Spec.Template.Spec)
			ktest.Create(env, d)
			env.Settle()
		}, ktest.StandIns())
		equal(t, "notes", strings.Count(logs, "ktest: note:"), 1)
		_, advice, _ := strings.Cut(logs, "ktest: note:")
		advice, _, _ = strings.Cut(advice, "\n")
		return advice
	}
	contains(t, adviceFor(func(s *corev1.PodSpec) { s.PriorityClassName = "high" }), "PriorityClass", "high", "create what is missing")
	contains(t, adviceFor(func(s *corev1.PodSpec) {
		s.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/balanced"}}
	}),
		"readiness gate example.com/balanced", "ktest.EditStatus")
}

func TestAChildThatFollowsALongRolloutIsNoHotLoop(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(func(m *controller.Manager) error {
			pods := controller.Watch[*Pod](m, corev1.AddToScheme)
			return widgets("count", func(ctx context.Context, w *Widget, maps *configMaps) error {
				list, err := pods.List(ctx, controller.Query{Namespace: w.Namespace})
				if err == nil {
					_, _, err = maps.Apply(ctx, configMap(w.Name, fmt.Sprint(len(list))))
				}
				return err
			})(m)
		})
		ktest.Create(env, colored("a", "red"))
		ktest.Create(env, newDeployment("v1", 102))
		equal(t, "Pods counted", colorOf(env, "a"), "102")
	}, ktest.StandIns())
}

func TestAControllerThatKeepsARolloutGoingIsAHotLoop(t *testing.T) {
	t.Parallel()
	caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(func(m *controller.Manager) error {
			deployments, pods := controller.Watch[*Deployment](m, appsv1.AddToScheme), controller.Watch[*Pod](m, corev1.AddToScheme)
			return widgets("grow", func(ctx context.Context, w *Widget, _ *configMaps) error {
				list, err := pods.List(ctx, controller.Query{Namespace: w.Namespace})
				if err == nil {
					_, _, err = deployments.Apply(ctx, newDeployment("v1", int32(len(list)+1)))
				}
				return err
			})(m)
		})
		ktest.Create(env, colored("a", "red"))
	}, ktest.CRDs(crds), ktest.StandIns())
	contains(t, caught.Failures, "deployments web was written 100 times")
}
