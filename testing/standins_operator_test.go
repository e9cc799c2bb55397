package ktest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// rolloutLogic picks the Pod to delete now, if any, from a StatefulSet's three.
type rolloutLogic func(s *StatefulSet, pods []*Pod) *Pod

// dbOperator keeps a StatefulSet with OnDelete, whose image is the Widget's color.
func dbOperator(next rolloutLogic) setup {
	return func(m *controller.Manager) error {
		sets, pods := controller.Watch[*StatefulSet](m, appsv1.AddToScheme), controller.Watch[*Pod](m, corev1.AddToScheme)
		_, err := controller.New(m, controller.Config[*Widget]{
			Name: "db", For: controller.Watch[*Widget](m, widget.AddToScheme),
			Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
				want := newStatefulSet(w.Spec.Color, 3)
				want.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
				s, _, err := sets.Apply(ctx, want)
				if err != nil || s.Status.ObservedGeneration < s.Generation {
					return err
				}
				var all []*Pod
				for ordinal := range 3 {
					pod, err := pods.Get(ctx, w.Namespace, fmt.Sprint("db-", ordinal))
					if apierrors.IsNotFound(err) {
						return nil
					} else if err != nil {
						return err
					}
					all = append(all, pod)
				}
				if pod := next(s, all); pod != nil && pod.DeletionTimestamp == nil {
					return pods.Delete(ctx, pod)
				}
				return nil
			}),
		})
		return err
	}
}

func noRollout(*StatefulSet, []*Pod) *Pod { return nil }

func firstOutdated(s *StatefulSet, pods []*Pod) *Pod {
	for _, pod := range pods {
		if pod.Labels[appsv1.StatefulSetRevisionLabel] != s.Status.UpdateRevision {
			return pod
		}
	}
	return nil
}

func lowestFirst(s *StatefulSet, pods []*Pod) *Pod {
	if slices.ContainsFunc(pods, func(pod *Pod) bool { return !isUp(pod) }) {
		return nil
	}
	return firstOutdated(s, pods)
}

func highestFirst(s *StatefulSet, pods []*Pod) *Pod {
	slices.Reverse(pods)
	return lowestFirst(s, pods)
}

// withoutWaiting goes on as soon as a Pod has been replaced, ready or not.
func withoutWaiting(s *StatefulSet, pods []*Pod) *Pod {
	slices.Reverse(pods)
	return firstOutdated(s, pods)
}

// byTheStatus trusts readyReplicas, which still counts a Pod that is stopping.
func byTheStatus(s *StatefulSet, pods []*Pod) *Pod {
	if s.Status.ReadyReplicas < 3 {
		return nil
	}
	return withoutWaiting(s, slices.DeleteFunc(pods, func(pod *Pod) bool { return pod.DeletionTimestamp != nil }))
}

func oneAtATimeFromTheTop(s ktest.Snapshot) error {
	up := slices.DeleteFunc(ktest.All[*Pod](s), func(pod *Pod) bool { return !isUp(pod) })
	if len(up) < 2 {
		return errors.New("two Pods are down")
	}
	if !slices.IsSortedFunc(up, func(a, b *Pod) int { return strings.Compare(imageOf(a), imageOf(b)) }) {
		return errors.New("a lower ordinal was upgraded first")
	}
	return nil
}

func upgradeBy(logic rolloutLogic) body {
	return func(t testing.TB, env *ktest.Env) {
		env.Start(dbOperator(logic))
		ktest.Create(env, colored("db", "v1"))
		env.Settle()
		env.Invariant(oneAtATimeFromTheTop)

		undo := env.FailPods(func(pod *Pod) bool { return imageOf(pod) == "v2" })
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Color = "v2" })
		equal(t, "images while v2 crashes", images(env), "v1 v1 (v2)")
		undo()
		equal(t, "images", images(env), "v2 v2 v2")
	}
}

func TestABadRolloutFailsItsUpgradeTest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		logic rolloutLogic
		want  string
	}{
		"no rollout logic":    {noRollout, "images = v1 v1 v1, want v2 v2 v2"},
		"the wrong order":     {lowestFirst, "a lower ordinal was upgraded first"},
		"no wait":             {withoutWaiting, "two Pods are down"},
		"trust in the status": {byTheStatus, "two Pods are down"},
	} {
		t.Run(name, func(t *testing.T) {
			caught := ktest.Catch(t, upgradeBy(c.logic), ktest.CRDs(crds), ktest.StandIns())
			contains(t, caught.Failures, c.want)
			contains(t, caught.Logs, "stand-in: Pod db-2 is ready")
		})
	}
}

func TestAGoodRolloutSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, upgradeBy(highestFirst), ktest.CRDs(crds), ktest.StandIns())
}

func TestAGoodRolloutOfSlowPodsSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		env.Start(dbOperator(highestFirst))
		ktest.Create(env, colored("db", "v1"))
		env.Advance(5 * time.Minute)
		env.Invariant(oneAtATimeFromTheTop)
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Color = "v2" })
		env.Advance(time.Minute + 15*time.Second)
		equal(t, "images", images(env), "v1 (v1) v2")
	}, ktest.CRDs(crds), ktest.StandIns(), ktest.PodsTake(30*time.Second), ktest.Combinations(5, 1))
}

// A new leader does not know which Pod the old one was waiting for.
func TestExploreFindsARolloutThatIsKeptInMemory(t *testing.T) {
	t.Parallel()
	caught := ktest.CatchExplore(t, "", func(t testing.TB, env *ktest.Env) {
		env.Start(func(m *controller.Manager) error {
			waitingFor := -1
			return dbOperator(func(s *StatefulSet, pods []*Pod) *Pod {
				if waitingFor >= 0 && !isUp(pods[waitingFor]) {
					return nil
				}
				pod := withoutWaiting(s, slices.Clone(pods))
				waitingFor = slices.Index(pods, pod)
				return pod
			})(m)
		})
		ktest.Create(env, colored("db", "v1"))
		env.FailPods(func(pod *Pod) bool { return imageOf(pod) == "v2" })
		env.Invariant(oneAtATimeFromTheTop)
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Color = "v2" })
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Size++ })
	}, append(only(ktest.LeaderChanges), ktest.CRDs(crds), ktest.StandIns())...)
	contains(t, caught.Failures, "handover", "two Pods are down")
}

// Early steps keep the first spec from the stand-ins, so the runs differ in their revisions, claims and conditions.
func TestWhatAnEarlierSpecLeftBehindIsNoFalseAlarm(t *testing.T) {
	t.Parallel()
	keep := func(m *controller.Manager) error {
		sets, deployments := controller.Watch[*StatefulSet](m, appsv1.AddToScheme), controller.Watch[*Deployment](m, appsv1.AddToScheme)
		jobs := controller.Watch[*Job](m, batchv1.AddToScheme)
		_, err := controller.New(m, controller.Config[*Widget]{
			Name: "all", For: controller.Watch[*Widget](m, widget.AddToScheme),
			Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
				replicas := int32(len(w.Spec.Color))
				_, _, setErr := sets.Apply(ctx, withStorage(newStatefulSet(w.Spec.Color, replicas), "1Gi"))
				_, _, err := deployments.Apply(ctx, newDeployment(w.Spec.Color, replicas))
				job := newJob("once", "v1", corev1.RestartPolicyNever)
				job.Spec.Suspend = new(replicas > 1)
				_, _, jobErr := jobs.Apply(ctx, job)
				return errors.Join(setErr, err, jobErr)
			}),
		})
		return err
	}
	ktest.Explore(t, func(_ testing.TB, env *ktest.Env) {
		env.Start(keep)
		ktest.Create(env, colored("db", "aa"))
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Color = "b" })
	}, append(only(ktest.EarlySteps), ktest.CRDs(crds), ktest.StandIns())...)
}

// growing expands the one claim to the Widget's size, and then replaces the StatefulSet, whose claim template is immutable.
func growing(m *controller.Manager) error {
	sets, claims := controller.Watch[*StatefulSet](m, appsv1.AddToScheme), controller.Watch[*Claim](m, corev1.AddToScheme)
	return widgets("grow", func(ctx context.Context, w *Widget, _ *configMaps) error {
		want := withStorage(newStatefulSet("v1", 1), fmt.Sprint(w.Spec.Size, "Gi"))
		want.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = new("growing")
		size := want.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests
		c, err := claims.Get(ctx, w.Namespace, "data-db-0")
		if err == nil && c.Status.Capacity.Storage().Cmp(*size.Storage()) < 0 {
			if c.Status.Phase == corev1.ClaimBound {
				_, err = claims.Update(ctx, c, func(c *Claim) error { c.Spec.Resources.Requests = size; return nil })
			}
			return err
		}
		if s, err := sets.Get(ctx, w.Namespace, "db"); err == nil && !s.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().Equal(*size.Storage()) {
			return sets.Delete(ctx, s, controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		}
		_, _, err = sets.Apply(ctx, want)
		return err
	})(m)
}

func TestReplacingAStatefulSetKeepsItsPodUnderEveryFault(t *testing.T) {
	t.Parallel()
	ktest.Explore(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, growingClass())
		env.Start(growing)
		w := widget.New("db")
		w.Spec.Size = 1
		ktest.Create(env, w)
		env.Settle()
		before := ktest.Get[*Pod](env, "db-0")
		ktest.Edit(env, "db", func(w *Widget) { w.Spec.Size = 2 })
		equal(t, "capacity", ktest.Get[*Claim](env, "data-db-0").Status.Capacity.Storage().String(), "2Gi")
		s := ktest.Get[*StatefulSet](env, "db")
		equal(t, "the template's size", s.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage().String(), "2Gi")
		equal(t, "ready", s.Status.ReadyReplicas, 1)
		equal(t, "the Pod's UID", ktest.Get[*Pod](env, "db-0").UID, before.UID)
	}, ktest.CRDs(crds), ktest.StandIns(), ktest.Combinations(5, 1))
}
