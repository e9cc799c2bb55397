package main

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

const container, image = "nginx", "nginx:latest"

// shape sets the fields that foo decides, and leaves defaults and others'
// fields alone.
func shape(d *appsv1.Deployment, foo *v1alpha1.Foo) (changed bool) {
	if d.Spec.Selector == nil {
		d.Spec.Selector = &metav1.LabelSelector{}
	}
	for _, labels := range []*map[string]string{&d.Labels, &d.Spec.Selector.MatchLabels, &d.Spec.Template.Labels} {
		if *labels == nil {
			*labels = map[string]string{}
		}
		if l := *labels; l["app"] != "nginx" || l["controller"] != foo.Name {
			l["app"], l["controller"], changed = "nginx", foo.Name, true
		}
	}
	if want := foo.Spec.Replicas; want != nil && (d.Spec.Replicas == nil || *d.Spec.Replicas != *want) {
		d.Spec.Replicas, changed = new(*want), true
	}
	pod := &d.Spec.Template.Spec
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == container }); i < 0 {
		pod.Containers, changed = append(pod.Containers, corev1.Container{Name: container, Image: image}), true
	} else if pod.Containers[i].Image != image {
		pod.Containers[i].Image, changed = image, true
	}
	return changed
}
