package controller_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func (r *rig) data(name string) string {
	r.t.Helper()
	return fmt.Sprint(ktest.Get[*corev1.ConfigMap](r.Env, name).Data)
}

func (r *rig) mapNames() (names []string) {
	for _, m := range ktest.List[*corev1.ConfigMap](r.Env) {
		names = append(names, m.Name)
	}
	return names
}

// applying starts a controller that applies what child makes of the Widget's size.
func applying[T reconcile.Object](r *rig, addToScheme func(*runtime.Scheme) error, child func(size int) T) {
	r.t.Helper()
	r.start(Config{}, func(ctx context.Context, w *Widget) error {
		_, _, err := controller.Watch[T](r.manager, addToScheme).Apply(ctx, child(w.Spec.Size))
		if err != nil {
			r.t.Error(err)
		}
		return nil
	})
	controller.Watch[T](r.manager, addToScheme)
	r.Settle()
}

func TestPromise11ApplyRepairsItsFieldsRemovesDroppedOnesAndLeavesTheRest(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		outcomes := make(chan controller.Outcome, 100)
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			child := configMap("m", "kept", "1", "dropped", "\u007f\u0085<&>")
			if w.Spec.Size > 0 {
				delete(child.Data, "dropped")
			}
			_, outcome, err := r.maps.Apply(ctx, child)
			outcomes <- outcome
			return err
		})
		w := r.create("a")
		equal(t, "outcome", <-outcomes, controller.Created)
		equal(t, "is a child", metav1.IsControlledBy(ktest.Get[*corev1.ConfigMap](r.Env, "m"), w), true)
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["theirs"] = "2" })()
		equal(t, "outcome", <-outcomes, controller.Unchanged)
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["kept"] = "drift" })()
		equal(t, "outcome", <-outcomes, controller.Updated)
		equal(t, "data", r.data("m"), "map[dropped:\u007f\u0085<&> kept:1 theirs:2]")
		r.grow("a")
		equal(t, "data", r.data("m"), "map[kept:1 theirs:2]")
		ktest.Delete[*corev1.ConfigMap](r.Env, "m")
		equal(t, "data after a delete", r.data("m"), "map[kept:1]")
		r.wantWrites(4)
	})
}

func TestPromise11ApplyRefusesAStrangerEvenOneItHasNotSeen(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "k", fmt.Sprint(w.Spec.Size)))
			return err
		})
		refused := func(when string) {
			t.Helper()
			equal(t, "reason "+when, ready(r.get("a")).Reason, "NotOwned")
			equal(t, "data "+when, r.data("m"), "map[k:theirs]")
			ktest.Delete[*corev1.ConfigMap](r.Env, "m")
			equal(t, "conditions once it has gone", triple(r.get("a").Status.Conditions), "TFF")
		}
		release := r.HoldWatch("configmaps")
		ktest.Create(r.Env, configMap("m", "k", "theirs"))
		r.create("a")
		release()
		refused("for an unseen stranger")

		release = r.HoldWatch("configmaps")
		ktest.Delete[*corev1.ConfigMap](r.Env, "m")
		ktest.Create(r.Env, configMap("m", "k", "theirs"))
		r.grow("a")
		release()
		refused("for the child's namesake")

		release = r.HoldWatch("configmaps")
		r.editMap("m", func(m *corev1.ConfigMap) { m.OwnerReferences, m.Data["k"] = nil, "theirs" })()
		r.grow("a")
		release()
		refused("for a child that was taken away")
	})
}

func TestApplyAdoptsOrSharesOnRequest(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("adopted", "by", w.Name), controller.Adopt)
			if err == nil {
				_, _, err = r.maps.Apply(ctx, configMap("shared", "ours", "1"), controller.Unowned)
			}
			return err
		})
		ktest.Create(r.Env, configMap("adopted"))
		ktest.Create(r.Env, configMap("shared", "theirs", "1"))
		r.create("a")
		equal(t, "a second adopter", ready(r.create("b")).Reason, "NotOwned")
		equal(t, "adopted", r.data("adopted"), "map[by:a]")
		equal(t, "shared", r.data("shared"), "map[ours:1 theirs:1]")
		equal(t, "owners of the shared one", len(ktest.Get[*corev1.ConfigMap](r.Env, "shared").OwnerReferences), 0)
	})
}

func podTemplate(size int) corev1.PodTemplateSpec {
	env := []corev1.EnvVar{{Name: "A"}, {Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	if size > 0 {
		slices.Reverse(env)
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"a": "b"}},
		Spec: corev1.PodSpec{
			SecurityContext: &corev1.PodSecurityContext{},
			Volumes:         []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			Containers: []corev1.Container{{
				Name: "c", Image: "i", Env: env,
				Ports:     []corev1.ContainerPort{{ContainerPort: 53}, {ContainerPort: 53, Protocol: corev1.ProtocolUDP}},
				Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1000m"), "memory": resource.MustParse("1024Mi")}},
			}},
		},
	}
}

// silentUntilChanged checks that a child costs one write for each of its two forms.
func silentUntilChanged[T reconcile.Object](t *testing.T, name string, addToScheme func(*runtime.Scheme) error, child func(size int) T, check func(T) bool) {
	t.Run(name, func(t *testing.T) {
		onBoth(t, func(t testing.TB, r *rig) {
			applying(r, addToScheme, child)
			r.create("a")
			r.enqueue("a")
			r.Restart()
			r.wantWrites(1)
			r.grow("a")
			r.Restart()
			r.wantWrites(2)
			if got := ktest.Get[T](r.Env, "child"); !check(got) {
				t.Errorf("the change did not arrive: %v", got)
			}
		})
	})
}

func TestPromise12DefaultedAndNormalisedChildrenCostOneWriteAndThenSilence(t *testing.T) {
	named, selector := metav1.ObjectMeta{Name: "child"}, &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}
	silentUntilChanged(t, "Deployment", appsv1.AddToScheme, func(size int) *appsv1.Deployment {
		return &appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{Selector: selector, Template: podTemplate(size)}}
	}, func(d *appsv1.Deployment) bool { return d.Spec.Template.Spec.Containers[0].Env[0].Name == "POD" })

	silentUntilChanged(t, "StatefulSet", appsv1.AddToScheme, func(size int) *appsv1.StatefulSet {
		return &appsv1.StatefulSet{ObjectMeta: named, Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(1 - size)), Selector: selector, Template: podTemplate(0),
			VolumeClaimTemplates: []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
				AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
				Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{"storage": resource.MustParse("1Gi")}},
			}}},
		}}
	}, func(s *appsv1.StatefulSet) bool { return *s.Spec.Replicas == 0 })

	silentUntilChanged(t, "Service", corev1.AddToScheme, func(size int) *corev1.Service {
		s := &corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}, Selector: map[string]string{"a": "b"}}}
		if size == 0 {
			s.Spec.Selector["dropped"] = "later"
		}
		return s
	}, func(s *corev1.Service) bool {
		return len(s.Spec.Selector) == 1 && s.Spec.Ports[0].TargetPort.IntVal == 80
	})

	silentUntilChanged(t, "Secret", corev1.AddToScheme, func(size int) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: named, StringData: map[string]string{fmt.Sprint("key", size): "secret", "empty": ""}}
	}, func(s *corev1.Secret) bool {
		return len(s.Data) == 2 && string(s.Data["key1"]) == "secret" && len(s.Annotations)+len(s.Labels) == 0
	})

	silentUntilChanged(t, "RoleBinding", rbacv1.AddToScheme, func(size int) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{ObjectMeta: named, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "r"}, Subjects: []rbacv1.Subject{{Kind: "User", Name: fmt.Sprint("u", size)}}}
	}, func(b *rbacv1.RoleBinding) bool { return b.Subjects[0].Name == "u1" })

	silentUntilChanged(t, "NetworkPolicy", networkingv1.AddToScheme, func(size int) *networkingv1.NetworkPolicy {
		peer := networkingv1.NetworkPolicyPeer{PodSelector: selector}
		if size == 0 {
			peer.NamespaceSelector = &metav1.LabelSelector{} // Empty, and yet it means "all".
		}
		return &networkingv1.NetworkPolicy{ObjectMeta: named, Spec: networkingv1.NetworkPolicySpec{
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{peer}, Ports: []networkingv1.NetworkPolicyPort{{}}}},
		}}
	}, func(p *networkingv1.NetworkPolicy) bool { return p.Spec.Ingress[0].From[0].NamespaceSelector == nil })
}

func TestApplyRemovesAKeyThatSomeoneAddedToAnAtomicMap(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		applying(r, corev1.AddToScheme, func(int) *corev1.Service {
			return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "s"}, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}, Selector: map[string]string{"a": "b"}}}
		})
		r.create("a")
		s := ktest.Edit(r.Env, "s", func(s *corev1.Service) { s.Spec.Selector["x"] = "y" })
		equal(t, "selector", fmt.Sprint(s.Spec.Selector), "map[a:b]")
	})
}

func TestApplyConfigNamesAZeroValueAndIsSilentToo(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.Start(r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := controller.Watch[*corev1.Service](r.manager, corev1.AddToScheme).ApplyConfig(ctx, corev1ac.Service("s", "").
				WithSpec(corev1ac.ServiceSpec().WithPublishNotReadyAddresses(false).WithPorts(corev1ac.ServicePort().WithPort(80))))
			_, _, wrongKind := r.maps.ApplyConfig(ctx, corev1ac.Secret("s", ""))
			wantError(t, wrongKind, "cannot apply a v1 Secret")
			return err
		}))
		r.create("a")
		r.Restart()
		r.wantWrites(1)
		s := ktest.Edit(r.Env, "s", func(s *corev1.Service) { s.Spec.PublishNotReadyAddresses = true })
		equal(t, "publishNotReadyAddresses", s.Spec.PublishNotReadyAddresses, false)
	})
}

func TestPromise12AChildThatAdmissionRewritesCostsOneRequestPerStart(t *testing.T) {
	rewrite := func(_ context.Context, c apiserver.Change) error {
		if c.Verb != "apply" {
			return nil
		}
		image, _, _ := unstructured.NestedString(c.After.Object, "data", "image")
		return unstructured.SetNestedField(c.After.Object, "mirror/"+image, "data", "image")
	}
	inMemory(t, func(t testing.TB, r *rig) {
		applying(r, corev1.AddToScheme, func(size int) *corev1.ConfigMap { return configMap("m", "image", fmt.Sprint("v", size)) })
		r.create("a")
		r.enqueue("a")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["theirs"] = "1" })()
		r.wantWrites(1)
		r.Restart()
		r.enqueue("a")
		r.wantWrites(2)
		r.grow("a")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["image"] = "drift" })()
		equal(t, "data", r.data("m"), "map[image:mirror/v1 theirs:1]")
		r.wantWrites(4)
	}, ktest.Admit(rewrite))
}

func TestPruneDeletesOnlyWhatThisControllerAppliedAndNoLongerWants(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			names := []string{w.Name + "-wanted"}
			if w.Spec.Size == 0 {
				names = append(names, w.Name+"-old", w.Name+"-kept")
				_, _ = r.maps.Create(ctx, configMap(w.Name+"-created"))
			}
			r.maps.Keep(ctx, configMap(w.Name+"-kept"))
			for _, name := range names {
				if _, _, err := r.maps.Apply(ctx, configMap(name)); err != nil {
					return err
				}
			}
			return nil
		})
		r.create("a")
		r.create("b")
		r.Stop()
		r.grow("a")
		r.Restart()
		equal(t, "children", fmt.Sprint(r.mapNames()), "[a-created a-kept a-wanted b-created b-kept b-old b-wanted]")
	})
}

func TestPruneDoesNothingAfterAFailureEvenAnIgnoredOne(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var ignore atomic.Bool
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			if w.Spec.Size == 1 {
				return errors.Permanent(errBoom)
			}
			_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size)))
			if ignore.Load() {
				return nil
			}
			return err
		})
		r.create("a")
		r.grow("a")
		ignore.Store(true)
		undo := r.Fail(ktest.Failure{Verb: "apply"})
		r.grow("a")
		equal(t, "children", fmt.Sprint(r.mapNames()), "[m0]")
		undo()
		r.enqueue("a")
		equal(t, "children in the end", fmt.Sprint(r.mapNames()), "[m2]")
	})
}

func TestPruneSparesAChildThatWasTakenAwayUnseen(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size)))
			return err
		})
		r.create("a")
		defer r.HoldWatch("configmaps")()
		r.editMap("m0", func(m *corev1.ConfigMap) { m.OwnerReferences = nil })()
		r.grow("a")
		equal(t, "objects", fmt.Sprint(r.mapNames()), "[m0 m1]")
		r.wantNoErrorLogged()
	})
}

func TestPromise12ACRDsDefaultsInsideAnAtomicListCostNoWriteAfterARestart(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		noError(t, wait.PollUntilContextTimeout(r.Context(), 50*time.Millisecond, 2*time.Minute, true, func(ctx context.Context) (bool, error) {
			// The server publishes a schema a moment after it serves the kind.
			return r.Clientset().Discovery().RESTClient().Get().AbsPath("/openapi/v3/apis", widget.GroupVersion.String()).Do(ctx).Error() == nil, nil
		}))
		r.start(Config{Claims: func(w *Widget) bool { return w.Name == "a" }}, func(ctx context.Context, w *Widget) error {
			child := widget.New("child")
			child.Spec.Parts = []widget.Part{{Name: "bolt", Count: []int{0, 5, 0}[w.Spec.Size]}} // The default is 1.
			_, _, err := r.widgets.Apply(ctx, child)
			return err
		})
		r.create("a")
		r.Restart()
		r.wantWrites(1)
		r.grow("a")
		r.grow("a")
		equal(t, "the count once it is no longer named", r.get("child").Spec.Parts[0].Count, 1)
	})
}
