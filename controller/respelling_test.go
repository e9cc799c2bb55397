package controller_test

import (
	"context"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestPromise12HoldsWhenAMetadataOnlyChildIsNamedInAnotherWay(t *testing.T) {
	cpu := func(amount string) func(*corev1.Container) {
		return func(c *corev1.Container) { c.Resources.Limits["cpu"] = resource.MustParse(amount) }
	}
	steps := []struct {
		name, want string
		edit       func(*corev1.Container)
	}{
		{"an empty list", "get", func(c *corev1.Container) { c.Args = []string{} }},
		{"a default in an atomic value", "get", func(c *corev1.Container) { c.Env[0].ValueFrom.FieldRef.APIVersion = "v1" }},
		{"a quantity that is rounded to the same", "get", cpu("99500u")},
		{"another quantity", "apply", cpu("200m")},
		{"another image", "apply", func(c *corev1.Container) { c.Image = "b" }},
	}
	onBoth(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			deployments := controller.Watch(m, appsv1.AddToScheme, controller.WatchOptions[*appsv1.Deployment]{Mode: controller.MetadataOnly})
			return r.setup(Config{}, func(ctx context.Context, w *Widget) error {
				container := corev1.Container{
					Name: "main", Image: "a", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("100m")}},
					Env: []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}},
				}
				for _, step := range steps[:w.Spec.Size] {
					step.edit(&container)
				}
				app := map[string]string{"app": "a"}
				_, _, err := deployments.Apply(ctx, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "child"}, Spec: appsv1.DeploymentSpec{
					Selector: &metav1.LabelSelector{MatchLabels: app},
					Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: app}, Spec: corev1.PodSpec{Containers: []corev1.Container{container}}},
				}})
				return err
			})(m)
		})
		r.create("a")
		for _, step := range steps {
			r.ClearHistory()
			r.grow("a")
			var verbs []string
			for _, request := range r.Requests() {
				if request.Resource == "deployments" {
					verbs = append(verbs, request.Verb)
				}
			}
			equal(t, "the requests for "+step.name, strings.Join(verbs, " "), step.want)
		}
	})
}

func TestPromise12HoldsWhenAMetadataOnlyChildIsNamedAsAdmissionLeftIt(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			maps := controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: controller.MetadataOnly})
			return r.setup(Config{}, func(ctx context.Context, w *Widget) error {
				_, _, err := maps.Apply(ctx, configMap("child", "image", []string{"a", "mirror/a"}[w.Spec.Size]))
				return err
			})(m)
		})
		r.create("a")
		r.ClearHistory()
		r.grow("a")
		r.wantWrites(0)
	}, setting("ConfigMap", true, "mirror/a", "data", "image"))
}
