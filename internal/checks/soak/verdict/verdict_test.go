package verdict

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

// want checks that there is one problem that says text, or none if text is empty.
func want(t *testing.T, problems []string, text string) {
	t.Helper()
	if text == "" && len(problems) > 0 || text != "" && (len(problems) != 1 || !strings.Contains(problems[0], text)) {
		t.Errorf("got the problems %q, want %q", problems, text)
	}
}

func converged() Cluster {
	foo := v1alpha1.Foo{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "living", Generation: 2, Finalizers: []string{Finalizer}},
		Spec:       v1alpha1.FooSpec{DeploymentName: "a-1", Replicas: new(int32(3))},
		Status: v1alpha1.FooStatus{AvailableReplicas: 3, ObservedGeneration: 2,
			Conditions: []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}},
	}
	d := appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "a-1", Labels: map[string]string{"app": "nginx"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Foo", Name: "a", UID: foo.UID, Controller: new(true)}}}}
	d.Spec.Replicas, d.Spec.Template.Spec.Containers = new(int32(3)), []corev1.Container{{Image: "nginx:latest"}}
	return Cluster{[]v1alpha1.Foo{foo}, []appsv1.Deployment{d}}
}

func TestEachFlawOfAFooOrItsDeploymentIsNamed(t *testing.T) {
	type (
		foo        = *v1alpha1.Foo
		deployment = *appsv1.Deployment
	)
	for _, test := range []struct {
		spoil               func(foo, deployment)
		unconverged, orphan string
	}{
		{func(foo, deployment) {}, "", ""},
		{func(f foo, _ deployment) { f.DeletionTimestamp = &metav1.Time{} }, "still being deleted", ""},
		{func(f foo, _ deployment) { f.Finalizers = nil }, "has the finalizers []", ""},
		{func(f foo, _ deployment) { f.Spec.DeploymentName = "a-2" }, "no Deployment a-2", "a-1 is left over"},
		{func(f foo, _ deployment) { f.UID = "namesake" }, "does not control", "no living owner"},
		{func(_ foo, d deployment) { d.OwnerReferences = nil }, "does not control", "no living owner"},
		{func(_ foo, d deployment) { *d.Spec.Replicas = 9 }, "a-1 has 9", ""},
		{func(_ foo, d deployment) { d.Spec.Template.Spec.Containers[0].Image = "httpd" }, "repaired", ""},
		{func(_ foo, d deployment) { d.Labels = nil }, "repaired", ""},
		{func(f foo, _ deployment) { f.Generation++ }, "a status for 2", ""},
		{func(f foo, _ deployment) { f.Status.AvailableReplicas = 1 }, "reports 1 of 3", ""},
		{func(f foo, _ deployment) { f.Status.Conditions[0].Status = metav1.ConditionFalse }, "not Ready", ""},
		{func(f foo, _ deployment) { f.Status.Conditions = nil }, "not Ready", ""},
	} {
		c := converged()
		test.spoil(&c.Foos[0], &c.Deployments[0])
		want(t, c.Unconverged(), test.unconverged)
		want(t, c.Orphans(), test.orphan)
	}
}

func TestOnlyASoundReferenceToADeadFooMakesGarbage(t *testing.T) {
	c := converged()
	d := &c.Deployments[0]
	if c.IsGarbage(d) {
		t.Error("a living Foo's Deployment is garbage")
	}
	if c.Foos[0].UID = "namesake"; !c.IsGarbage(d) {
		t.Error("a namesake keeps the Deployment alive")
	}
	if d.OwnerReferences[0].Kind = ""; c.IsGarbage(d) || c.IsGarbage(&appsv1.Deployment{}) {
		t.Error("an orphan would be collected, and so go unnoticed")
	}
}

func TestCleanupsAreMatchedByUID(t *testing.T) {
	owed := map[types.UID]string{"first": "a", "second": "a", "living": "a"}
	for _, test := range []struct {
		cleaned map[types.UID]bool
		proven  int
		problem string
	}{
		{map[types.UID]bool{"first": true, "second": true}, 2, ""},
		{map[types.UID]bool{"first": true}, 1, "(second) is gone, and no replica cleaned it up"},
		{map[types.UID]bool{"first": true, "second": true, "living": true}, 2, "(living) was cleaned up, and never deleted"},
	} {
		proven, problems := converged().Cleanups(owed, test.cleaned)
		if want(t, problems, test.problem); proven != test.proven {
			t.Errorf("%v proves %d cleanups, want %d", test.cleaned, proven, test.proven)
		}
	}
}

func TestAFaultThatNeverHappenedIsAFailure(t *testing.T) {
	want(t, Missing([]Count{{"restarts", 1}, {"kills", 0}}), "no kills")
	want(t, Missing([]Count{{"restarts", 1}}), "")
}

func TestOnlyLastingGrowthIsALeak(t *testing.T) {
	const n = 15
	for _, test := range []struct {
		change  func(i int, s *Sample)
		problem string
	}{
		{func(int, *Sample) {}, ""},
		{func(i int, s *Sample) { s.Heap += min(i, n/3) << 20 }, ""},                        // a warm-up
		{func(i int, s *Sample) { s.Heap += i / (n - 1) << 30; s.Goroutines += i % 2 }, ""}, // noise
		{func(i int, s *Sample) { s.Heap += i * 80 << 10 }, "live heap grew"},
		{func(i int, s *Sample) { s.Goroutines += i }, "goroutines grew from 57 to 62"},
		{func(i int, s *Sample) { s.Objects += i / 10 }, "as many objects"},
		{func(_ int, s *Sample) { s.Passes = 7 }, "did no work"},
	} {
		samples := make([]Sample, n)
		for i := range samples {
			samples[i] = Sample{Heap: 4 << 20, Goroutines: 50, Objects: 80, Passes: 1000 * i}
			test.change(i, &samples[i])
		}
		want(t, Growth(samples), test.problem)
	}
	want(t, Growth(make([]Sample, MinSamples-1)), "cannot show a trend")
}
