package main

import (
	"context"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

const name = "demo"

// story acts as a user would, and prints what it then finds on the server.
type story struct {
	out               io.Writer
	foos, deployments dynamic.ResourceInterface
}

func tell(ctx context.Context, out io.Writer, client dynamic.Interface) error {
	s := story{
		out:         out,
		foos:        client.Resource(v1alpha1.GroupVersion.WithResource("foos")).Namespace(metav1.NamespaceDefault),
		deployments: client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(metav1.NamespaceDefault),
	}
	for _, chapter := range []func(context.Context) error{s.create, s.tamper, s.finalize} {
		if err := chapter(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s story) say(label, format string, args ...any) {
	fmt.Fprintf(s.out, "%-10s %s\n", label, fmt.Sprintf(format, args...))
}

func (s story) create(ctx context.Context) error {
	_, err := s.foos.Create(ctx, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": v1alpha1.GroupVersion.String(),
		"kind":       "Foo",
		"metadata":   map[string]any{"name": name},
		"spec":       map[string]any{"deploymentName": name, "replicas": 2},
	}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	s.say("created", "Foo %s asks for 2 replicas", name)
	f, err := await(ctx, "the Foo to be Ready", s.foos, func(f *v1alpha1.Foo) bool {
		return f != nil && conditions.IsTrue(f.Status.Conditions, conditions.Ready)
	})
	if err != nil {
		return err
	}
	s.say("ready", "Foo %s is Ready: its Deployment has %d replicas available", name, f.Status.AvailableReplicas)
	return nil
}

func (s story) tamper(ctx context.Context) error {
	const patch = `{"spec": {"replicas": 9, "template": {"spec": {"containers": [{"name": "nginx", "image": "httpd"}]}}}}`
	if _, err := s.deployments.Patch(ctx, name, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}); err != nil {
		return err
	}
	s.say("tampered", "someone sets Deployment %s to 9 replicas of httpd", name)
	d, err := await(ctx, "the repair", s.deployments, func(d *appsv1.Deployment) bool { return d != nil && *d.Spec.Replicas != 9 })
	if err != nil {
		return err
	}
	s.say("repaired", "Deployment %s is back at %d replicas of %s", name, *d.Spec.Replicas, d.Spec.Template.Spec.Containers[0].Image)
	return nil
}

func (s story) finalize(ctx context.Context) error {
	f, err := s.foos.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if err := s.foos.Delete(ctx, name, metav1.DeleteOptions{}); err != nil {
		return err
	}
	s.say("deleted", "Foo %s waits for %v", name, f.GetFinalizers())
	if _, err := await(ctx, "the Foo to go", s.foos, func(f *v1alpha1.Foo) bool { return f == nil }); err != nil {
		return err
	}
	if _, err := await(ctx, "the Deployment to go", s.deployments, func(d *appsv1.Deployment) bool { return d == nil }); err != nil {
		return err
	}
	s.say("finalized", "cleanup has run; the Foo and its Deployment are gone")
	return nil
}

// await reads the story's object until done accepts it. An absent object is nil.
func await[T any](ctx context.Context, what string, client dynamic.ResourceInterface, done func(*T) bool) (obj *T, err error) {
	err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		stored, err := client.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			obj = nil
			return done(nil), nil
		} else if err != nil {
			return false, err
		}
		obj = new(T)
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, obj)
		return err == nil && done(obj), err
	})
	if err != nil {
		return nil, fmt.Errorf("wait for %s: %w", what, err)
	}
	return obj, nil
}
