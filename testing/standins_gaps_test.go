package ktest_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// logsOf returns the timeline and the advice that b would print if it failed at its end.
func logsOf(t *testing.T, b func(*ktest.Env), opts ...ktest.Option) string {
	t.Helper()
	caught := ktest.Catch(t, func(t testing.TB, env *ktest.Env) {
		b(env)
		t.Fail()
	}, opts...)
	equal(t, "failures", caught.Failures, "")
	return caught.Logs
}

func TestAClaimHasItsOwnerFromTheStart(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.Invariant(func(s ktest.Snapshot) error {
			for _, c := range ktest.All[*Claim](s) {
				equal(t, "owners of "+c.Name, len(c.OwnerReferences), 1)
			}
			return nil
		})
		s := withStorage(newStatefulSet("v1", 2), "1Gi")
		s.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
		ktest.Create(env, s)
		equal(t, "claims", len(ktest.List[*Claim](env)), 2)
		ktest.Delete[*StatefulSet](env, "db")
		equal(t, "claims after the delete", len(ktest.List[*Claim](env)), 0)
	}, ktest.StandIns())
}

func TestAFailedJobSaysWhy(t *testing.T) {
	inMemory(t, func(t testing.TB, env *ktest.Env) {
		env.FailPods(isBad)
		conditions := ktest.Create(env, newJob("a", "bad", corev1.RestartPolicyNever)).Status.Conditions
		equal(t, "conditions", len(conditions), 2)
		for _, c := range conditions {
			equal(t, string(c.Type), c.Message, "Job has reached the specified backoff limit")
		}
	}, ktest.StandIns())
}

func TestTheStandInsAdviseOnceOfWhatTheyDoNotModel(t *testing.T) {
	t.Parallel()
	meetGaps := func(env *ktest.Env) {
		ktest.Create(env, configMap("present", "red"))
		named := func(name string) corev1.LocalObjectReference { return corev1.LocalObjectReference{Name: name} }
		for _, name := range []string{"a", "b"} {
			job := newJob(name, "v1", corev1.RestartPolicyNever)
			ktest.Create(env, &batchv1.CronJob{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec}},
			})
			job.Spec.TTLSecondsAfterFinished, job.Spec.Completions, job.Spec.CompletionMode = new(int32(1)), new(int32(2)), new(batchv1.IndexedCompletion)
			job.Spec.SuccessPolicy = &batchv1.SuccessPolicy{Rules: []batchv1.SuccessPolicyRule{{SucceededCount: new(int32(1))}}}
			spec := &job.Spec.Template.Spec
			spec.Volumes = []corev1.Volume{
				{Name: "a", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "tls"}}},
				{Name: "b", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}},
			}
			spec.Containers[0].EnvFrom = []corev1.EnvFromSource{
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("settings")}},
				{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: named("present")}},
				{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: named("extra"), Optional: new(true)}},
			}
			ktest.Create(env, job)
		}
	}
	logs := logsOf(t, meetGaps, ktest.StandIns())
	gaps := []string{"schedule a CronJob", "ttlSecondsAfterFinished", "successPolicy", "Secret tls is missing", "ConfigMap settings is missing", "PersistentVolumeClaim data is missing"}
	for _, gap := range gaps {
		equal(t, "notes with "+gap, strings.Count(logs, gap), 1)
	}
	equal(t, "notes", strings.Count(logs, "ktest: note:"), len(gaps))
	equal(t, "notes if accepted", strings.Count(logsOf(t, meetGaps, ktest.StandIns(), ktest.Accept(apiserver.Workloads)), "ktest: note:"), 0)
}

func TestTheTimelineSaysOnceWhatAStalledRolloutWaitsFor(t *testing.T) {
	t.Parallel()
	stored := func(env *ktest.Env) {
		ktest.Create(env, withStorage(newStatefulSet("v1", 2), "1Gi"))
		env.Settle()
	}
	logs := logsOf(t, stored, ktest.StandInsFor(ktest.StatefulSets, ktest.Pods))
	equal(t, "lines about the claim", strings.Count(logs, "Pod db-0 waits for claim data-db-0, which is not bound"), 1)
	equal(t, "lines about the Pod", strings.Count(logs, "StatefulSet db waits for Pod db-0, which is not ready"), 1)
	equal(t, "waits if nothing stalls", strings.Count(logsOf(t, stored, ktest.StandIns()), "waits for"), 0)

	for _, policy := range []appsv1.PodManagementPolicyType{appsv1.OrderedReadyPodManagement, appsv1.ParallelPodManagement} {
		logs := logsOf(t, func(env *ktest.Env) {
			s := newStatefulSet("v1", 2)
			s.Spec.PodManagementPolicy = policy
			ktest.Create(env, s)
			env.FailPods(isBad)
			upgradeDB(env, "bad")
		}, ktest.StandIns())
		equal(t, "lines with "+string(policy), strings.Count(logs, "StatefulSet db waits for Pod db-1, which is not ready"), 1)
	}
}
