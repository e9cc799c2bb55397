package ktest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// paintingUnderQuota has a controller make two ConfigMaps.
func paintingUnderQuota(limit string) body {
	return func(_ testing.TB, env *ktest.Env) {
		ktest.Create(env, &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "small"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"configmaps": resource.MustParse(limit)}},
		})
		env.Start(widgets("widget", paint))
		ktest.Create(env, colored("a", "red"))
		ktest.Create(env, colored("b", "red"))
	}
}

func TestAWriteThatAClusterWouldRefuseFailsTheTestOnce(t *testing.T) {
	t.Parallel()
	caught := fails(t, paintingUnderQuota("0"), "ResourceQuota default/small would refuse ConfigMap default/a", "ktest.Accept(apiserver.Quotas)")
	equal(t, "failures", strings.Count(caught.Failures, "would refuse"), 1)
	contains(t, caught.Logs, "note: kind ResourceQuota is not validated")
	contains(t, ktest.CatchExplore(t, "", paintingUnderQuota("0"), ktest.CRDs(crds)).Failures, "would refuse ConfigMap default/a")
}

func TestAQuotaThatIsKeptDoesNotFailTheTest(t *testing.T) { inMemory(t, paintingUnderQuota("2")) }

func TestAnAcceptedGapDoesNotFailTheTest(t *testing.T) {
	inMemory(t, paintingUnderQuota("0"), ktest.Accept(apiserver.Quotas))
}

func TestAKindWithNoCRDIsNotedUnlessThatIsAccepted(t *testing.T) {
	t.Parallel()
	failing := func(t testing.TB, env *ktest.Env) {
		env.Start(widgets("widget", paint))
		t.Fail()
	}
	contains(t, ktest.Catch(t, failing).Logs, "kind Widget.test.example.com has no CRD")
	equal(t, "noted", strings.Contains(ktest.Catch(t, failing, ktest.Accept(apiserver.Validation)).Logs, "has no CRD"), false)
}

func TestAPassingTestPrintsAdviceOncePerProcessWithoutV(t *testing.T) {
	t.Parallel()
	out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^TestAQuotaThatIsKept", "-test.count", "2").CombinedOutput()
	equal(t, "notes in "+string(out), strings.Count(string(out), "kind ResourceQuota is not validated"), 1)
	noError(t, err)
}

func TestAdmissionThatTheStandInsMeetIsAdvice(t *testing.T) {
	t.Parallel()
	meta := metav1.ObjectMeta{Name: "a"}
	for effect, obj := range map[string]reconcile.Object{
		"LimitRange default/a would change": &corev1.LimitRange{ObjectMeta: meta, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"cpu": resource.MustParse("1")},
		}}}},
		"ResourceQuota default/a would refuse": &corev1.ResourceQuota{ObjectMeta: meta, Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("2")}}},
		"MutatingWebhookConfiguration a would judge": &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{{
			Name: "inject.example.com", SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "default", Name: "web"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}}},
	} {
		caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) {
			ktest.Create(env, obj)
			ktest.Create(env, newDeployment("v1", 2))
			upgradeWeb(env, "v2")
			ktest.Create(env, &Pod{ObjectMeta: metav1.ObjectMeta{Name: "solo"}, Spec: appTemplate("solo", "v1").Spec})
		}, ktest.StandIns())
		contains(t, caught.Logs, effect, "Pod default/web-")
		contains(t, caught.Failures, effect, "Pod default/solo")
		equal(t, "failures with "+effect, strings.Count(caught.Failures, "in a cluster"), 1)
	}
}

func TestPodSecurityFailsATestForAStandInsPod(t *testing.T) {
	t.Parallel()
	caught := ktest.Catch(t, func(_ testing.TB, env *ktest.Env) {
		ktest.Edit(env, "default", func(n *corev1.Namespace) { n.Labels["pod-security.kubernetes.io/enforce"] = "restricted" })
		ktest.Create(env, newDeployment("v1", 1))
	}, ktest.StandIns())
	contains(t, caught.Failures, "would refuse Pod default/web-")
}
