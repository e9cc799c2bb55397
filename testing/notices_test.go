package ktest_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
