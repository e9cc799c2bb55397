package ktest_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// scenario changes objects, and calls agree with what to compare after each change.
type scenario func(t testing.TB, env *ktest.Env, agree func(step string, describe func() string))

// Each scenario runs on the stand-ins, and then on kube-controller-manager with only the kubelet and the volumes played.
func TestTheStandInsAgreeWithKubeControllerManager(t *testing.T) {
	t.Parallel()
	managed := &controlplane.Shared{Options: controlplane.Options{
		Controllers: []string{"statefulset", "deployment", "replicaset", "job", "disruption", "garbagecollector"},
	}}
	t.Cleanup(managed.Stop)
	for name, play := range map[string]scenario{"StatefulSet": statefulSetLife, "Parallel": parallelLife, "Deployment": deploymentLife, "Job": jobLives} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wanted := map[string]string{}
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				play(t, env, func(step string, describe func() string) { wanted[step] = describe() })
			}, ktest.StandIns())
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				play(t, env, func(step string, describe func() string) {
					var got string
					if wait.PollUntilContextTimeout(env.Context(), 20*time.Millisecond, 30*time.Second, true, func(context.Context) (bool, error) {
						got = describe()
						return got == wanted[step], nil
					}) != nil {
						t.Fatalf("after %q, the real controllers have\n%s\nand the stand-ins\n%s", step, got, wanted[step])
					}
				})
			}, ktest.OnCluster(managed), ktest.StandInsFor(ktest.Pods, ktest.Claims))
		})
	}
}

// podLog returns a function that tells, in order, which Pods have been created and deleted so far.
// So a real controller that goes on where a stand-in has stalled is noticed at the next step.
func podLog(t testing.TB, env *ktest.Env) func() string {
	w, err := env.Clientset().CoreV1().Pods(env.Namespace()).Watch(env.Context(), metav1.ListOptions{ResourceVersion: "0"})
	noError(t, err)
	var mu sync.Mutex
	var log []string
	go func() {
		defer w.Stop()
		deleted := map[types.UID]bool{}
		for event := range w.ResultChan() {
			mu.Lock()
			switch pod, ok := event.Object.(*Pod); {
			case !ok:
			case event.Type == watch.Added:
				log = append(log, "+"+pod.Name+":"+imageOf(pod))
			case pod.DeletionTimestamp != nil && !deleted[pod.UID]:
				log, deleted[pod.UID] = append(log, "-"+pod.Name), true
			}
			mu.Unlock()
		}
	}()
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(log, " ")
	}
}

// describeDB names each revision by its number, since the hashes differ.
func describeDB(env *ktest.Env) string {
	var text strings.Builder
	var numbers []string
	for _, r := range ktest.List[*appsv1.ControllerRevision](env) {
		numbers = append(numbers, r.Name, fmt.Sprint("revision ", r.Revision))
	}
	for _, s := range ktest.List[*StatefulSet](env) {
		s.Status.CollisionCount = nil
		fmt.Fprintf(&text, "%+v\n", s.Status)
	}
	for _, pod := range ktest.List[*Pod](env) {
		fmt.Fprintln(&text, pod.Name, imageOf(pod), isUp(pod), pod.Labels, len(pod.OwnerReferences), pod.Spec.Hostname, pod.Spec.Subdomain, pod.Spec.Volumes)
	}
	for _, c := range ktest.List[*Claim](env) {
		fmt.Fprintln(&text, c.Name, c.Labels, c.Status.Capacity.Storage(), len(c.OwnerReferences))
	}
	for _, b := range ktest.List[*policyv1.PodDisruptionBudget](env) {
		fmt.Fprintln(&text, "budget", b.Status.ExpectedPods, b.Status.DesiredHealthy, b.Status.CurrentHealthy, b.Status.DisruptionsAllowed)
	}
	return strings.NewReplacer(numbers...).Replace(text.String())
}

func statefulSetLife(t testing.TB, env *ktest.Env, agree func(string, func() string)) {
	log := podLog(t, env)
	after := func(step string) { agree(step, func() string { return describeDB(env) + log() }) }
	edit := func(step string, change func(*appsv1.StatefulSetSpec)) {
		ktest.Edit(env, "db", func(s *StatefulSet) { change(&s.Spec) })
		after(step)
	}
	deletePod := func(step, name string) {
		ktest.Delete[*Pod](env, name)
		after(step)
	}
	env.FailPods(isBad)
	ktest.Create(env, withStorage(newStatefulSet("v1", 3), "1Gi"))
	ktest.Create(env, newBudget("db"))
	after("create")
	edit("a partition", func(s *appsv1.StatefulSetSpec) {
		s.Template.Spec.Containers[0].Image, s.UpdateStrategy.RollingUpdate.Partition = "v2", new(int32(2))
	})
	deletePod("a delete below the partition", "db-0")
	edit("no partition", func(s *appsv1.StatefulSetSpec) { s.UpdateStrategy.RollingUpdate.Partition = new(int32(0)) })
	edit("a bad image", func(s *appsv1.StatefulSetSpec) { s.Template.Spec.Containers[0].Image = "bad" })
	edit("a rollback, which the bad Pod blocks", func(s *appsv1.StatefulSetSpec) { s.Template.Spec.Containers[0].Image = "v2" })
	deletePod("a delete of the bad Pod", "db-2")
	ktest.Delete[*policyv1.PodDisruptionBudget](env, "db")

	ktest.Delete[*StatefulSet](env, "db", controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
	after("an orphaning delete")
	ktest.Create(env, withStorage(newStatefulSet("v2", 4), "2Gi"))
	after("a replacement")

	edit("OnDelete", func(s *appsv1.StatefulSetSpec) {
		s.Template.Spec.Containers[0].Image, s.UpdateStrategy = "v3", appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	})
	deletePod("a delete with OnDelete", "db-0")
	edit("a scale-down", func(s *appsv1.StatefulSetSpec) { s.Replicas = new(int32(2)) })
	edit("one that deletes claims", func(s *appsv1.StatefulSetSpec) {
		s.Replicas, s.PersistentVolumeClaimRetentionPolicy.WhenScaled = new(int32(1)), appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	})
	edit("other ordinals", func(s *appsv1.StatefulSetSpec) { s.Ordinals = &appsv1.StatefulSetOrdinals{Start: 5} })
}

func parallelLife(_ testing.TB, env *ktest.Env, agree func(string, func() string)) {
	after := func(step string) { agree(step, func() string { return describeDB(env) }) }
	env.FailPods(isBad)
	s := newStatefulSet("bad", 3)
	s.Spec.PodManagementPolicy, s.Spec.Ordinals = appsv1.ParallelPodManagement, &appsv1.StatefulSetOrdinals{Start: 1}
	ktest.Create(env, s)
	after("create")
	upgradeDB(env, "v1")
	after("a good image")
	ktest.Edit(env, "db", func(s *StatefulSet) {
		s.Spec.Template.Spec.Containers[0].Image, s.Spec.UpdateStrategy.RollingUpdate.Partition = "v2", new(int32(2))
	})
	after("a partition")
	ktest.Delete[*Pod](env, "db-2")
	after("a delete at the partition")
}

func deploymentLife(_ testing.TB, env *ktest.Env, agree func(string, func() string)) {
	const revision = "deployment.kubernetes.io/revision"
	describe := func() string {
		var sets []string
		for _, rs := range ktest.List[*appsv1.ReplicaSet](env) {
			sets = append(sets, fmt.Sprintln(rs.Annotations[revision], rs.Annotations[revision+"-history"], *rs.Spec.Replicas, rs.Status.Replicas, rs.Status.AvailableReplicas))
		}
		slices.Sort(sets)
		d := ktest.Get[*Deployment](env, "web")
		s := d.Status
		return fmt.Sprintln(sets, sortedImages(env), reasonsOf(d), d.Annotations[revision], s.ObservedGeneration, s.Replicas, s.UpdatedReplicas, s.AvailableReplicas, s.UnavailableReplicas)
	}
	edit := func(step, image string, replicas int32, paused bool) {
		ktest.Edit(env, "web", func(d *Deployment) {
			d.Spec.Template.Spec.Containers[0].Image, d.Spec.Replicas, d.Spec.Paused = image, &replicas, paused
		})
		agree(step, describe)
	}
	env.FailPods(isBad)
	ktest.Create(env, newDeployment("v1", 4))
	agree("create", describe)
	edit("a bad image", "bad", 4, false)
	edit("a scale-up in the stalled rollout", "bad", 8, false)
	edit("a rollback", "v1", 8, false)
	edit("a scale-down while paused", "v2", 2, true)
	edit("the end of the pause", "v2", 2, false)
}

func jobLives(_ testing.TB, env *ktest.Env, agree func(string, func() string)) {
	env.FailPods(isBad)
	failing, indexed, suspended := newJob("a", "bad", corev1.RestartPolicyNever), newJob("b", "v1", corev1.RestartPolicyNever), newJob("c", "v1", corev1.RestartPolicyNever)
	crashing := newJob("d", "bad", corev1.RestartPolicyOnFailure)
	failing.Spec.BackoffLimit, crashing.Spec.BackoffLimit = new(int32(0)), new(int32(1)) // The real backoff is ten seconds.
	indexed.Spec.Parallelism, indexed.Spec.Completions, indexed.Spec.CompletionMode = new(int32(2)), new(int32(3)), new(batchv1.IndexedCompletion)
	suspended.Spec.Suspend = new(true)
	for _, job := range []*Job{failing, indexed, suspended, crashing} {
		ktest.Create(env, job)
	}
	agree("create", func() (text string) {
		for _, job := range ktest.List[*Job](env) {
			text += fmt.Sprintln(outcomeOf(job), job.Status.CompletedIndexes, job.Status.StartTime != nil, job.Status.CompletionTime != nil)
			for _, c := range job.Status.Conditions {
				text += fmt.Sprintln(c.Type, c.Message)
			}
		}
		return text + images(env)
	})
}
