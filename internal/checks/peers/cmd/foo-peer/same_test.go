package main

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
)

func TestThePeerMakesTheSameObjectsAsTheFooController(t *testing.T) {
	cp := plane.Get(t)
	ours := newStory(t)
	m, err := controller.NewManager(cp.Config(), controller.Options{Namespaces: []string{ours.namespace}})
	check(t, err)
	check(t, m.Setup(foo.Setup))
	background(t, m.Run)
	ours.tell()

	for name, configure := range map[string]func(*ctrl.Options){"default": func(*ctrl.Options) {}, "tuned": tune} {
		t.Run(name, func(t *testing.T) {
			theirs := newStory(t)
			options := ctrl.Options{Cache: cache.Options{DefaultNamespaces: map[string]cache.Config{theirs.namespace: {}}}}
			configure(&options)
			startPeer(t, cp.Config(), options)
			theirs.tell()
			if diff := cmp.Diff(ours.scenes, theirs.scenes); diff != "" {
				t.Errorf("-evenkeel +peer:\n%s", diff)
			}
		})
	}
}

// story is one Foo's life, in a namespace of its own.
type story struct {
	t         *testing.T
	client    client.Client
	namespace string
	scenes    []scene
}

type scene struct {
	Name        string
	Foo         v1alpha1.Foo
	Deployments []appsv1.Deployment
}

func newStory(t *testing.T) *story {
	scheme := newScheme()
	check(t, corev1.AddToScheme(scheme))
	c, err := client.New(plane.Get(t).Config(), client.Options{Scheme: scheme})
	check(t, err)
	namespace := plane.Get(t).Namespace(t)
	return &story{t: t, client: client.NewNamespacedClient(c, namespace), namespace: namespace}
}

func (s *story) tell() {
	t, ctx := s.t, s.t.Context()
	merge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
	site := func() client.Object { return newFoo(s.namespace) }
	named := func(name string) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	}
	report := func(generation int) {
		check(t, s.client.Status().Patch(ctx, named("web"), merge(fmt.Sprintf(
			`{"status":{"observedGeneration":%d,"replicas":2,"updatedReplicas":2,"readyReplicas":2,"availableReplicas":2}}`, generation))))
	}

	check(t, s.client.Create(ctx, site()))
	s.scene("created", "ScalingUp", "web")
	s.awaitEvent("Normal Synced Deployment web created")
	report(0)
	s.scene("available", "RollingOut", "web")
	report(1)
	s.scene("rolled out", "Reconciled", "web")
	check(t, s.client.Patch(ctx, site(), merge(`{"spec":{"replicas":3}}`)))
	s.scene("scaled", "ScalingUp", "web")
	s.awaitEvent("Normal Synced Deployment web updated")
	check(t, s.client.Patch(ctx, named("web"), client.RawPatch(types.StrategicMergePatchType, []byte(
		`{"metadata":{"labels":{"app":null,"team":"a"}},"spec":{"replicas":9,"template":{"spec":{"containers":[{"name":"nginx","image":"httpd"}]}}}}`))))
	s.scene("tampered with", "ScalingUp", "web")
	check(t, s.client.Patch(ctx, site(), merge(`{"spec":{"deploymentName":"www"}}`)))
	s.scene("renamed", "ScalingUp", "www")
	check(t, s.client.Delete(ctx, named("www")))
	s.scene("robbed", "ScalingUp", "www")
	check(t, s.client.Patch(ctx, site(), merge(`{"spec":{"deploymentName":""}}`)))
	s.scene("invalid", "Failed", "www")

	foreign := named("taken")
	shape(foreign, newFoo(""))
	foreign.Spec.Replicas = new(int32(3))
	foreign.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "other", UID: "other", Controller: new(true)}}
	check(t, s.client.Create(ctx, foreign))
	check(t, s.client.Patch(ctx, site(), merge(`{"spec":{"deploymentName":"taken"}}`)))
	s.scene("refused", "ErrResourceExists", "taken", "www")

	check(t, s.client.Delete(ctx, site()))
	await(t, "the Foo to go", func() bool {
		return apierrors.IsNotFound(s.client.Get(ctx, client.ObjectKey{Name: "site"}, site()))
	})
}

// scene waits for a reason and a set of Deployments, and keeps all that it then sees.
func (s *story) scene(name, reason string, deployments ...string) {
	s.t.Helper()
	var f v1alpha1.Foo
	var list appsv1.DeploymentList
	await(s.t, "the Foo to be "+name, func() bool {
		f, list = v1alpha1.Foo{}, appsv1.DeploymentList{}
		check(s.t, s.client.Get(s.t.Context(), client.ObjectKey{Name: "site"}, &f))
		check(s.t, s.client.List(s.t.Context(), &list))
		ready := meta.FindStatusCondition(f.Status.Conditions, "Ready")
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == f.Generation &&
			slices.EqualFunc(list.Items, deployments, func(d appsv1.Deployment, name string) bool {
				return d.Name == name && *d.Spec.Replicas == *f.Spec.Replicas
			})
	})
	for i := range list.Items {
		generalize(&list.Items[i].ObjectMeta, f.UID)
	}
	generalize(&f.ObjectMeta, "")
	for i := range f.Status.Conditions {
		c := &f.Status.Conditions[i]
		if c.LastTransitionTime = (metav1.Time{}); reason == "ErrResourceExists" {
			c.Message = "" // Each has its own words for this.
		}
	}
	s.scenes = append(s.scenes, scene{name, f, list.Items})
}

// generalize removes what differs between any two runs.
func generalize(m *metav1.ObjectMeta, foo types.UID) {
	m.Namespace, m.UID, m.ResourceVersion, m.CreationTimestamp, m.ManagedFields = "", "", "", metav1.Time{}, nil
	for i, owner := range m.OwnerReferences {
		if owner.UID == foo {
			m.OwnerReferences[i].UID = "the Foo's"
		}
	}
}

func (s *story) awaitEvent(want string) {
	s.t.Helper()
	await(s.t, "the Event "+want, func() bool {
		var list corev1.EventList
		check(s.t, s.client.List(s.t.Context(), &list))
		return slices.ContainsFunc(list.Items, func(e corev1.Event) bool {
			return e.InvolvedObject.Name == "site" && e.Type+" "+e.Reason+" "+e.Message == want
		})
	})
}
