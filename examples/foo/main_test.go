package foo_test

import (
	"slices"
	"testing"

	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// plane starts when a test first needs it. Without its binaries, those tests skip.
var plane = controlplane.Shared{Options: controlplane.Options{
	CRDs:        []string{"deploy/crd.yaml"},
	Controllers: []string{"garbagecollector"},
}}

// rights fails each test in which the controller does what deploy/rbac.yaml does not allow.
var rights = ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

// onBoth runs one test body in memory, and on a real API server.
func onBoth(t *testing.T, body func(testing.TB, *ktest.Env), opts ...ktest.Option) {
	t.Parallel()
	opts = append(opts, ktest.RBAC(&rights))
	t.Run("memory", func(t *testing.T) { ktest.Run(t, body, append(opts, ktest.CRDs("deploy/crd.yaml"))...) })
	t.Run("real", func(t *testing.T) { ktest.Run(t, body, append(opts, ktest.OnCluster(&plane))...) })
}

func newFoo(name string, replicas int32) *v1alpha1.Foo {
	return &v1alpha1.Foo{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1alpha1.FooSpec{DeploymentName: name, Replicas: &replicas},
	}
}

// foreignDeployment belongs to no Foo.
func foreignDeployment(name string) *appsv1.Deployment {
	labels := map[string]string{"app": "other"}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "other", Image: "httpd"}}},
			},
		},
	}
}

// wantState checks which of Ready, Progressing and Degraded are true.
func wantState(t testing.TB, f *v1alpha1.Foo, want ...string) {
	t.Helper()
	got := slices.DeleteFunc([]string{conditions.Ready, conditions.Progressing, conditions.Degraded}, func(c string) bool {
		return !conditions.IsTrue(f.Status.Conditions, c)
	})
	if !slices.Equal(got, want) {
		t.Errorf("%s is %v, want %v: %+v", f.Name, got, want, f.Status.Conditions)
	}
}

func ready(f *v1alpha1.Foo) metav1.Condition {
	c, _ := conditions.Get(f.Status.Conditions, conditions.Ready)
	return c
}

func countEvents(env *ktest.Env, eventType, reason string) (count int32) {
	for _, event := range env.Events() {
		if event.Type == eventType && event.Reason == reason {
			count += event.Count
		}
	}
	return count
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
