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
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

type (
	Pod         = corev1.Pod
	Claim       = corev1.PersistentVolumeClaim
	Deployment  = appsv1.Deployment
	StatefulSet = appsv1.StatefulSet
	DaemonSet   = appsv1.DaemonSet
	Job         = batchv1.Job
)

func appSelector(app string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}
}

func appTemplate(app, image string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: image}}},
	}
}

func newStatefulSet(image string, replicas int32) *StatefulSet {
	return &StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Name: "db"},
		Spec:       appsv1.StatefulSetSpec{Replicas: &replicas, ServiceName: "db", Selector: appSelector("db"), Template: appTemplate("db", image)},
	}
}

func storageOf(size string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(size)}
}

func withStorage(s *StatefulSet, size string) *StatefulSet {
	s.Spec.VolumeClaimTemplates = []Claim{{
		ObjectMeta: metav1.ObjectMeta{Name: "data"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: storageOf(size)},
		},
	}}
	return s
}

func growingClass() *storagev1.StorageClass {
	return &storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "growing"}, Provisioner: "example.com/disk", AllowVolumeExpansion: new(true)}
}

func newDeployment(image string, replicas int32) *Deployment {
	return &Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: appSelector("web"), Template: appTemplate("web", image)},
	}
}

func newJob(name, image string, policy corev1.RestartPolicy) *Job {
	job := &Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{BackoffLimit: new(int32(2)), Template: appTemplate(name, image)}}
	job.Spec.Template.Spec.RestartPolicy = policy
	return job
}

func newBudget(app string) *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: appSelector(app), MaxUnavailable: new(intstr.FromInt32(1))},
	}
}

func imageOf(pod *Pod) string { return pod.Spec.Containers[0].Image }
func isBad(pod *Pod) bool     { return imageOf(pod) == "bad" }

func isUp(pod *Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// images lists the Pods' images by the Pods' names. One that is not up is in brackets.
func images(env *ktest.Env) string {
	var all []string
	for _, pod := range ktest.List[*Pod](env) {
		if all = append(all, imageOf(pod)); !isUp(pod) {
			all[len(all)-1] = "(" + imageOf(pod) + ")"
		}
	}
	return strings.Join(all, " ")
}

func sortedImages(env *ktest.Env) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(images(env))), " ")
}

func upgradeDB(env *ktest.Env, image string) *StatefulSet {
	return ktest.Edit(env, "db", func(s *StatefulSet) { s.Spec.Template.Spec.Containers[0].Image = image })
}

func upgradeWeb(env *ktest.Env, image string) *Deployment {
	return ktest.Edit(env, "web", func(d *Deployment) { d.Spec.Template.Spec.Containers[0].Image = image })
}

func reasonsOf(d *Deployment) string {
	var reasons []string
	for _, c := range d.Status.Conditions {
		reasons = append(reasons, c.Reason)
	}
	slices.Sort(reasons)
	return strings.Join(reasons, " ")
}

func outcomeOf(job *Job) string {
	text := fmt.Sprintf("%d active, %d succeeded, %d failed", job.Status.Active, job.Status.Succeeded, job.Status.Failed)
	for _, c := range job.Status.Conditions {
		if c.Status == corev1.ConditionTrue {
			text += fmt.Sprintf("; %s %s", c.Type, c.Reason)
		}
	}
	return text
}

func TestWithOnDeleteOnlyADeletedPodIsUpdated(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		s := newStatefulSet("v1", 1)
		s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		first := ktest.Create(env, s).Status.UpdateRevision
		s = ktest.Edit(env, "db", func(s *StatefulSet) { s.Spec.Replicas = new(int32(3)) })
		equal(t, "the revision after scaling", s.Status.UpdateRevision, first)
		equal(t, "updated", upgradeDB(env, "v2").Status.UpdatedReplicas, 0)

		ktest.Delete[*Pod](env, "db-1")
		equal(t, "images", images(env), "v1 v2 v1")
		s = ktest.Get[*StatefulSet](env, "db")
		equal(t, "updated", s.Status.UpdatedReplicas, 1)
		equal(t, "the new Pod's revision", ktest.Get[*Pod](env, "db-1").Labels[appsv1.StatefulSetRevisionLabel], s.Status.UpdateRevision)
		equal(t, "the revision after a rollback", upgradeDB(env, "v1").Status.UpdateRevision, first)
	}, ktest.StandIns())
}

func TestARecreatedStatefulSetNeedsNoGarbageCollector(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newStatefulSet("v1", 2))
		ktest.Delete[*StatefulSet](env, "db")
		ktest.Create(env, newStatefulSet("v2", 2))
		equal(t, "images", images(env), "v2 v2")
	}, ktest.StandIns())
}

func TestClaimsAreBoundExpandedAndReleased(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		class := ktest.Create(env, growingClass())
		s := withStorage(newStatefulSet("v1", 2), "1Gi")
		s.Spec.VolumeClaimTemplates[0].Spec.StorageClassName = &class.Name
		ktest.Create(env, s)
		c := ktest.Edit(env, "data-db-1", func(c *Claim) { c.Spec.Resources.Requests = storageOf("2Gi") })
		equal(t, "phase", c.Status.Phase, corev1.ClaimBound)
		equal(t, "capacity", c.Status.Capacity.Storage().String(), "2Gi")
		equal(t, "conditions", len(c.Status.Conditions), 0)

		ktest.Edit(env, "db", func(s *StatefulSet) { s.Spec.Replicas = new(int32(1)) })
		equal(t, "claims after scaling down", len(ktest.List[*Claim](env)), 2)
		ktest.Delete[*Claim](env, "data-db-1")
		equal(t, "claims after a delete", len(ktest.List[*Claim](env)), 1)
	}, ktest.StandIns())
}

func TestPodsTakeVirtualTime(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		s := newStatefulSet("v1", 2)
		s.Spec.MinReadySeconds = 5
		ktest.Create(env, s)
		for _, step := range []struct {
			seconds time.Duration
			want    string
		}{{9, "(v1)"}, {1, "v1"}, {4, "v1"}, {1, "v1 (v1)"}, {15, "v1 v1"}} {
			env.Advance(step.seconds * time.Second)
			equal(t, "images", images(env), step.want)
		}
		equal(t, "ready while a Pod stops", upgradeDB(env, "v2").Status.ReadyReplicas, 2)
		equal(t, "images", images(env), "v1 (v1)")
		env.Advance(44 * time.Second)
		equal(t, "images", images(env), "(v2) v2")
		env.Advance(time.Second)
		equal(t, "images", images(env), "v2 v2")
	}, ktest.StandIns(), ktest.PodsTake(10*time.Second))
}

func TestByDefaultNothingWaitsForTheClock(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		began, d := time.Now(), newDeployment("v1", 2)
		d.Spec.MinReadySeconds = 30
		equal(t, "available", ktest.Create(env, d).Status.AvailableReplicas, 2)
		equal(t, "time taken", time.Since(began), 0)
	}, ktest.StandIns())
}

func TestAStalledDeploymentPassesItsDeadlineAndCanRecover(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newDeployment("v1", 4))
		undo := env.FailPods(isBad)
		equal(t, "reasons", reasonsOf(upgradeWeb(env, "bad")), "MinimumReplicasAvailable ReplicaSetUpdated")
		equal(t, "images", sortedImages(env), "(bad) (bad) v1 v1 v1")
		env.Advance(10 * time.Minute)
		equal(t, "reasons", reasonsOf(ktest.Get[*Deployment](env, "web")), "MinimumReplicasAvailable ProgressDeadlineExceeded")
		undo()
		equal(t, "images", images(env), "bad bad bad bad")
		equal(t, "reasons", reasonsOf(ktest.Get[*Deployment](env, "web")), "MinimumReplicasAvailable NewReplicaSetAvailable")
	}, ktest.StandIns())
}

func TestRecreateNeverRunsTwoVersionsAtOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		d := newDeployment("v1", 2)
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		ktest.Create(env, d)
		env.Advance(time.Second)
		upgradeWeb(env, "v2")
		for _, want := range []string{"(v1) (v1)", "(v2) (v2)", "v2 v2"} {
			equal(t, "images", images(env), want)
			env.Advance(time.Second)
		}
	}, ktest.StandIns(), ktest.PodsTake(time.Second))
}

func TestARefusedPodShowsInTheDeploymentAndIsTriedAgain(t *testing.T) {
	full := true
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		contains(t, reasonsOf(ktest.Create(env, newDeployment("v1", 1))), "FailedCreate", "MinimumReplicasUnavailable")
		full = false
		equal(t, "reasons", reasonsOf(ktest.Get[*Deployment](env, "web")), "MinimumReplicasAvailable NewReplicaSetAvailable")
	}, ktest.StandIns(), ktest.Admit(func(_ context.Context, c apiserver.Change) error {
		if c.Resource.Resource == "pods" && full {
			return errors.New("over quota")
		}
		return nil
	}))
}

func TestADaemonSetFollowsTheNodesAndItsStrategy(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ds := &DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent"}, Spec: appsv1.DaemonSetSpec{Selector: appSelector("agent"), Template: appTemplate("agent", "v1")}}
		ds.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "work"}
		equal(t, "with no Nodes", ktest.Create(env, ds).Status.NumberAvailable, 1)
		for name, pool := range map[string]string{"a": "work", "b": "work", "c": "work", "d": "other"} {
			ktest.Create(env, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"pool": pool}}})
		}
		ktest.Create(env, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "e", Labels: map[string]string{"pool": "work"}},
			Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "reserved", Effect: corev1.TaintEffectNoSchedule}}},
		})
		equal(t, "images", images(env), "v1 v1 v1")

		env.FailPods(isBad)
		upgrade := func(image string, strategy appsv1.DaemonSetUpdateStrategy) string {
			ktest.Edit(env, "agent", func(ds *DaemonSet) {
				ds.Spec.Template.Spec.Containers[0].Image, ds.Spec.UpdateStrategy = image, strategy
			})
			return sortedImages(env)
		}
		surge := appsv1.DaemonSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(2)), MaxUnavailable: new(intstr.FromInt32(0))}}
		equal(t, "a bad image", upgrade("bad", appsv1.DaemonSetUpdateStrategy{}), "(bad) v1 v1")
		equal(t, "a good one", upgrade("v2", appsv1.DaemonSetUpdateStrategy{}), "v2 v2 v2")
		equal(t, "a bad one, with a surge", upgrade("bad", surge), "(bad) (bad) v2 v2 v2")
		equal(t, "a good one, with a surge", upgrade("v3", surge), "v3 v3 v3")
		equal(t, "OnDelete", upgrade("v4", appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType}), "v3 v3 v3")
		equal(t, "updated", ktest.Get[*DaemonSet](env, "agent").Status.UpdatedNumberScheduled, 0)
	}, ktest.StandIns())
}

func TestAJobFailsAtItsBackoffLimit(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		env.FailPods(isBad)
		const why = "; FailureTarget BackoffLimitExceeded; Failed BackoffLimitExceeded"
		equal(t, "Never", outcomeOf(ktest.Create(env, newJob("a", "bad", corev1.RestartPolicyNever))), "0 active, 0 succeeded, 3 failed"+why)
		equal(t, "OnFailure", outcomeOf(ktest.Create(env, newJob("b", "bad", corev1.RestartPolicyOnFailure))), "0 active, 0 succeeded, 1 failed"+why)
	}, ktest.StandIns())
}

func TestAJobIsSuspendedAndResumed(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		suspend := func(to bool) *Job { return ktest.Edit(env, "a", func(j *Job) { j.Spec.Suspend = &to }) }
		job := newJob("a", "v1", corev1.RestartPolicyNever)
		job.Spec.Parallelism, job.Spec.Completions, job.Spec.CompletionMode = new(int32(2)), new(int32(2)), new(batchv1.IndexedCompletion)
		equal(t, "at first", outcomeOf(ktest.Create(env, job)), "2 active, 0 succeeded, 0 failed")
		equal(t, "suspended", outcomeOf(suspend(true)), "0 active, 0 succeeded, 0 failed; Suspended JobSuspended")
		equal(t, "resumed", outcomeOf(suspend(false)), "2 active, 0 succeeded, 0 failed")
		for _, pod := range ktest.List[*Pod](env) {
			ktest.EditStatus(env, pod.Name, func(pod *Pod) { pod.Status.Phase = corev1.PodSucceeded })
		}
		job = ktest.Get[*Job](env, "a")
		contains(t, outcomeOf(job), "0 active, 2 succeeded, 0 failed", "Complete")
		equal(t, "indexes", job.Status.CompletedIndexes, "0-1")
	}, ktest.StandInsFor(ktest.Jobs))
}

func TestAJobBacksOffAndHasADeadline(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		undo := env.FailPods(isBad)
		ktest.Create(env, newJob("flaky", "bad", corev1.RestartPolicyNever))
		late := newJob("late", "v1", corev1.RestartPolicyNever)
		late.Spec.ActiveDeadlineSeconds = new(int64(3))
		ktest.Create(env, late)
		env.Advance(11 * time.Second)
		equal(t, "in its backoff", outcomeOf(ktest.Get[*Job](env, "flaky")), "0 active, 0 succeeded, 1 failed")
		contains(t, outcomeOf(ktest.Get[*Job](env, "late")), "Failed DeadlineExceeded")
		undo()
		env.Advance(5 * time.Second)
		contains(t, outcomeOf(ktest.Get[*Job](env, "flaky")), "1 succeeded, 1 failed", "Complete")
	}, ktest.StandIns(), ktest.PodsTake(2*time.Second))
}

func TestABarePodWaitsForItsGatesAndStopsGracefully(t *testing.T) {
	onBoth(t, func(t testing.TB, env *ktest.Env) {
		pod := &Pod{ObjectMeta: metav1.ObjectMeta{Name: "solo"}, Spec: appTemplate("", "v1").Spec}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/quota"}}
		pod.Spec.ReadinessGates = []corev1.PodReadinessGate{{ConditionType: "example.com/balanced"}}
		equal(t, "phase", ktest.Create(env, pod).Status.Phase, corev1.PodPending)
		pod = ktest.Edit(env, "solo", func(pod *Pod) { pod.Spec.SchedulingGates = nil })
		equal(t, "phase", pod.Status.Phase, corev1.PodRunning)
		equal(t, "images", images(env), "(v1)")
		ktest.EditStatus(env, "solo", func(pod *Pod) {
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: "example.com/balanced", Status: corev1.ConditionTrue})
		})
		equal(t, "images", images(env), "v1")
		env.Together(func() {
			ktest.Delete[*Pod](env, "solo")
			equal(t, "images while it stops", images(env), "(v1)")
		})
		equal(t, "images at the end", images(env), "")
	}, ktest.StandIns())
}

func TestAStatusOfTheTestsStays(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		d := newDeployment("v1", 2)
		d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 2}
		equal(t, "a seeded Deployment", ktest.Create(env, d).Status.AvailableReplicas, 0)

		ktest.Create(env, newStatefulSet("v1", 2))
		ktest.EditStatus(env, "db-0", func(pod *Pod) { pod.Status.Conditions = nil })
		equal(t, "images", images(env), "(v1) v1")
		equal(t, "ready", ktest.Get[*StatefulSet](env, "db").Status.ReadyReplicas, 1)
		equal(t, "after a new spec", upgradeWeb(env, "v2").Status.AvailableReplicas, 2)
	}, ktest.StandIns())
}

func TestOnlyTheChosenStandInsRun(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, newDeployment("web", 1))
		ktest.Create(env, withStorage(newStatefulSet("v1", 2), "1Gi"))
		equal(t, "images while the claim is unbound", images(env), "(v1)")
		ktest.EditStatus(env, "data-db-0", func(c *Claim) { c.Status.Phase = corev1.ClaimBound })
		equal(t, "images", images(env), "v1 (v1)")
	}, ktest.StandInsFor(ktest.StatefulSets, ktest.Pods))
}

func TestAStatusThatFollowsALongRolloutIsNoHotLoop(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Start(func(m *controller.Manager) error {
			sets := controller.Watch[*StatefulSet](m, appsv1.AddToScheme)
			return widgets("count", func(ctx context.Context, w *Widget, _ *configMaps) error {
				s, _, err := sets.Apply(ctx, newStatefulSet("v1", 102))
				if err == nil {
					w.Status.Note = fmt.Sprint(s.Status.ReadyReplicas, " of ", s.Status.Replicas)
				}
				return err
			})(m)
		})
		equal(t, "note", ktest.Create(env, colored("db", "v1")).Status.Note, "102 of 102")
		equal(t, "more than 100 writes", len(env.Writes()) > 100, true)
	}, ktest.StandIns())
}

func TestMistakesWithStandInsAreNamed(t *testing.T) {
	t.Parallel()
	all := []ktest.Option{ktest.StandIns(), ktest.CRDs(crds)}
	nothing := func(testing.TB, *ktest.Env) {}
	failBad := func(_ testing.TB, env *ktest.Env) { env.FailPods(isBad) }
	for want, c := range map[string]struct {
		body body
		opts []ktest.Option
	}{
		"FailPods matched no Pod":              {failBad, all},
		"FailPods needs the stand-in for Pods": {failBad, nil},
		"PodsTake needs StandIns":              {nothing, []ktest.Option{ktest.PodsTake(time.Second)}},
		`no stand-in for "CronJobs"`:           {nothing, []ktest.Option{ktest.StandInsFor("CronJobs")}},
		"podFailurePolicy and backoffLimitPerIndex are not modelled": {func(_ testing.TB, env *ktest.Env) {
			env.FailPods(isBad)
			job := newJob("a", "bad", corev1.RestartPolicyNever)
			job.Spec.CompletionMode, job.Spec.Completions, job.Spec.BackoffLimitPerIndex = new(batchv1.IndexedCompletion), new(int32(1)), new(int32(1))
			ktest.Create(env, job)
		}, all},
		"pods db-2 was written 100 times": {func(_ testing.TB, env *ktest.Env) {
			env.Start(dbOperator(func(_ *StatefulSet, pods []*Pod) *Pod { return pods[2] }))
			ktest.Create(env, colored("db", "v1"))
		}, all},
	} {
		contains(t, ktest.Catch(t, c.body, c.opts...).Failures, want)
	}
}

func TestAnOrphanedPodIsAdoptedWithNoRestart(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		ktest.Create(env, withStorage(newStatefulSet("v1", 2), "1Gi"))
		before := ktest.Get[*Pod](env, "db-1")
		ktest.Delete[*StatefulSet](env, "db", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
		s := ktest.Create(env, withStorage(newStatefulSet("v1", 3), "2Gi"))
		after := ktest.Get[*Pod](env, "db-1")
		equal(t, "the Pod's UID", after.UID, before.UID)
		equal(t, "adopted", metav1.IsControlledBy(after, s), true)
		equal(t, "updated", s.Status.UpdatedReplicas, 3)
		equal(t, "an old claim", ktest.Get[*Claim](env, "data-db-1").Status.Capacity.Storage().String(), "1Gi")
		equal(t, "the new claim", ktest.Get[*Claim](env, "data-db-2").Status.Capacity.Storage().String(), "2Gi")
	}, ktest.StandIns())
}

func TestABudgetAllowsOneEvictionAtATime(t *testing.T) {
	t.Parallel()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		evict := func(name string) error {
			return env.Clientset().CoreV1().Pods(env.Namespace()).EvictV1(env.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: name}})
		}
		ktest.Create(env, newStatefulSet("v1", 2))
		ktest.Create(env, newBudget("db"))
		noError(t, evict("db-1"))
		equal(t, "a second eviction is refused", apierrors.IsTooManyRequests(evict("db-0")), true)
		env.Settle()
		noError(t, evict("db-0"))
		equal(t, "images", images(env), "v1 v1")
	}, ktest.StandIns(), ktest.OnCluster(&plane))
}
