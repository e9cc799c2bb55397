package migration_test

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

// This is the part of the operator that no move changes.

const (
	leaseName    = "4f1c2a9b.example.com"
	oldFinalizer = "example.com/legacy"
	// legacy is an annotation that only the old controllers set.
	legacy = "example.com/legacy"
)

func deployment(foo *v1alpha1.Foo) *appsv1.Deployment {
	labels := map[string]string{"app": foo.Name}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: foo.Namespace, Name: foo.Spec.DeploymentName},
		Spec: appsv1.DeploymentSpec{
			Replicas: foo.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "nginx", Image: "nginx:1.29"}}},
			},
		},
	}
}

// mutate brings d, which may be empty, in line with foo.
func mutate(d *appsv1.Deployment, foo *v1alpha1.Foo) {
	want := deployment(foo)
	if d.ResourceVersion == "" {
		d.Spec = want.Spec
	}
	d.Spec.Replicas = want.Spec.Replicas
	metav1.SetMetaDataAnnotation(&d.ObjectMeta, legacy, "true")
}

// outside records the cleanups of one program. Those of "stuck" fail if it is broken.
type outside struct {
	broken   error
	released sync.Map
}

func (o *outside) release(_ context.Context, foo *v1alpha1.Foo) error {
	if foo.Name == "stuck" && o.broken != nil {
		return o.broken
	}
	o.released.Store(foo.Name, true)
	return nil
}
