package controller_test

import (
	"context"
	"fmt"
	"maps"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func (r *rig) patchMapAs(manager, name, body string) {
	r.t.Helper()
	_, err := r.Clientset().CoreV1().ConfigMaps(r.Namespace()).Patch(r.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: manager})
	noError(r.t, err)
	r.Settle()
}

func TestAChildInAnotherNamespaceNeedsRemote(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(withConditions(), func(ctx context.Context, w *Widget) (err error) {
			switch w.Spec.Size {
			case 0:
				_, _, err = r.maps.Apply(ctx, mapIn(far, "new"))
			case 1:
				_, err = r.maps.Create(ctx, mapIn(far, "new"))
			case 2:
				_, _, err = r.maps.Apply(ctx, mapIn(far, "old"), controller.Remote)
			default:
				r.maps.Prune(ctx)
				_, _, _ = r.maps.Apply(ctx, mapIn(far, "old"))
			}
			return err
		})
		for _, w := range []*Widget{r.create("a"), r.grow("a")} {
			equal(t, "conditions", triple(w.Status.Conditions), "FFT")
			wantError(t, errors.New(ready(w).Message), far+"/new", "controller.Remote")
		}
		r.grow("a")
		r.grow("a")
		r.wantMaps("once it is refused", "bystander old")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("after its owner", "bystander")
	})
}

func TestCreateRefusesAdopt(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		_, err := r.maps.Create(r.Context(), mapIn(r.Namespace(), "m"), controller.Adopt)
		wantError(t, err, "Adopt", "use Apply")
	})
}

func TestACopyOfAChildIsNoChild(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{InheritFields: []string{"manager"}}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			err := r.applyingIn(far)(ctx, w)
			owned, failure := r.maps.Owned(ctx)
			w.Status.Size = len(owned)
			return errors.Join(err, failure)
		})
		r.create("a")
		client := r.Clientset().CoreV1().ConfigMaps(far)
		copied, err := client.Get(r.Context(), "copy", metav1.GetOptions{})
		noError(t, err)
		copied.Name, copied.UID, copied.ResourceVersion = "with-managed-fields", "", ""
		_, err = client.Create(r.Context(), copied, metav1.CreateOptions{FieldManager: "reflector"})
		noError(t, err)
		ktest.Create(r.Env, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: far, Name: "labelled", Labels: copied.Labels}})
		_, err = client.Patch(r.Context(), "labelled", types.MergePatchType, []byte(`{"data":{"k":"v"}}`), metav1.PatchOptions{FieldManager: "widget"})
		noError(t, err)
		equal(t, "children", r.grow("a").Status.Size, 1)
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "bystander labelled with-managed-fields")
	})
}

func TestOurLabelAndAnnotationAreNotPassedOn(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			source, _, err := r.maps.Apply(ctx, mapIn(far, "source"), controller.Remote)
			if err != nil {
				return err
			}
			like := func(namespace, name string) *corev1.ConfigMap {
				return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: source.Labels, Annotations: source.Annotations}}
			}
			_, _, local := r.maps.Apply(ctx, like(w.Namespace, "local"))
			_, _, unowned := r.maps.Apply(ctx, like(far, "unowned"), controller.Unowned)
			_, created := r.maps.Create(ctx, like(far, "created"), controller.Unowned)
			if apierrors.IsAlreadyExists(created) {
				created = nil
			}
			_, updated := r.maps.Update(ctx, mapIn(far, "bystander"), func(m *corev1.ConfigMap) error {
				m.Labels, m.Annotations = source.Labels, source.Annotations
				return nil
			})
			_, replaced := r.maps.Update(ctx, source, func(m *corev1.ConfigMap) error { m.Labels, m.Annotations = nil, nil; return nil })
			return errors.Join(local, unowned, created, updated, replaced)
		})
		r.create("a")
		r.wantMaps("at first", "bystander created source unowned local")
		for _, m := range ktest.List[*corev1.ConfigMap](r.Env) {
			equal(t, m.Name+" has them", len(m.Labels)+len(m.Annotations) > 0, m.Name == "source")
		}
	})
}

func TestAdoptTakesBackARemoteChildAfterARestore(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		for _, name := range []string{"a", "b"} {
			restored := mapIn(far, name)
			restored.Labels = map[string]string{ownerLabel: "the-old-uid"}
			restored.Annotations = map[string]string{"evenkeel.dev/owner": "Widget.test.example.com " + r.Namespace() + "/a"}
			ktest.Create(r.Env, restored)
		}
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			ownership := []controller.Ownership{controller.Remote, controller.Adopt}
			_, _, err := r.maps.Apply(ctx, mapIn(far, w.Name), ownership[:1+w.Spec.Size]...)
			return err
		})
		wantError(t, errors.New(ready(r.create("a")).Message), "controller.Adopt")
		equal(t, "with Adopt", triple(r.grow("a").Status.Conditions), "TFF")
		r.create("b")
		equal(t, "another owner's", ready(r.grow("b")).Reason, "NotOwned")
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "b bystander")
	})
}

// deleteAndAwaitCollector returns once the garbage collector has taken its finalizer off.
func (r *rig) deleteAndAwaitCollector(name string, policy metav1.DeletionPropagation) {
	r.t.Helper()
	changes, err := r.raw().Watch(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	noError(r.t, err)
	defer changes.Stop()
	noError(r.t, r.raw().Delete(r.Context(), name, metav1.DeleteOptions{PropagationPolicy: &policy}))
	for change := range changes.ResultChan() {
		obj := change.Object.(metav1.Object)
		if held := fmt.Sprint(obj.GetFinalizers()); obj.GetDeletionTimestamp() != nil && !containsAll(held, "orphan") && !containsAll(held, "foreground") || change.Type == "DELETED" {
			break
		}
	}
	r.Settle()
}

func TestOnlyAnOrphaningDeleteKeepsRemoteChildrenWhetherOrNotAReplicaSawIt(t *testing.T) {
	for _, policy := range []metav1.DeletionPropagation{metav1.DeletePropagationOrphan, metav1.DeletePropagationForeground, metav1.DeletePropagationBackground} {
		for _, down := range []bool{false, true} {
			t.Run(fmt.Sprint(policy, " down=", down), func(t *testing.T) {
				onBoth(t, func(t testing.TB, r *rig) {
					far := r.farNamespace()
					config := withConditions()
					config.Finalizer = finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error { r.maps.Prune(ctx); return nil })
					r.start(config, r.applyingIn(far))
					r.create("a")
					r.grow("a") // Other writes must leave the witness as it is.
					ktest.Edit(r.Env, "a", func(w *Widget) { w.Finalizers = append(w.Finalizers, "example.com/other") })
					ktest.Edit(r.Env, "a", func(w *Widget) { w.Finalizers = w.Finalizers[:2] })
					if down {
						r.Stop()
					}
					r.deleteAndAwaitCollector("a", policy)
					r.Restart()
					equal(t, "the owner exists", ktest.Exists[*Widget](r.Env, "a"), false)
					if policy != metav1.DeletePropagationOrphan {
						r.wantMaps("afterwards", "bystander")
						return
					}
					kept := ktest.Get[*corev1.ConfigMap](r.Env, far+"/copy")
					equal(t, "labels and annotations", len(kept.Labels)+len(kept.Annotations), 0)
					equal(t, "data", maps.Equal(kept.Data, map[string]string{"from": "a"}), true)
				})
			})
		}
	}
}

func TestAnOrphaningThatAReplicaSawNeedsNoManagedFields(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			r.maps = controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
			byGeneration := controller.Watch[*Widget](m, widget.AddToScheme).When(func(a, b *Widget) bool { return a.Generation != b.Generation })
			_, err := controller.New(m, Config{Name: "widget", For: byGeneration, Reconciler: r.applyingIn(r.Namespace() + "-far")})
			return err
		})
		r.farNamespace()
		r.create("a")
		r.patch("a", `{"metadata":{"managedFields":[{}]}}`)
		r.Settle()
		r.deleteAndAwaitCollector("a", metav1.DeletePropagationOrphan)
		r.wantMaps("afterwards", "bystander copy")
	})
}

func TestARemoteChildDropsAReferenceToItsOwnerThatWasSetByHand(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			child := mapIn(far, "copy")
			child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, w.GroupVersionKind())}
			_, _, err := r.maps.Apply(ctx, child, controller.Remote)
			return err
		})
		r.create("a")
		equal(t, "references", len(ktest.Get[*corev1.ConfigMap](r.Env, far+"/copy").OwnerReferences), 0)
	})
}

func TestARemoteChildThatWasCreatedUnderTheUpdateManagerStaysOurs(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{InheritFields: []string{"widget"}}, func(ctx context.Context, _ *Widget) error {
			owned, err := r.maps.Owned(ctx)
			if err == nil && len(owned) == 0 {
				_, err = r.maps.Create(ctx, mapIn(far, "copy"), controller.Remote)
			}
			return err
		})
		r.create("a")
		r.Stop()
		r.start(Config{}, nothing)
		ktest.Delete[*Widget](r.Env, "a")
		r.wantMaps("afterwards", "bystander")
	})
}

func TestTheOwnerLabelOfAPassesObjectReachesNoSelectorAndStaysInOneThatHasIt(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		marked := map[string]string{"app": "shop", ownerLabel: "some-uid"}
		deployment := func(name string, labels map[string]string) *appsv1.Deployment {
			d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}
			d.Spec.Selector, d.Spec.Template = &metav1.LabelSelector{MatchLabels: labels}, podTemplate(0)
			d.Spec.Template.Labels = labels
			return d
		}
		upgraded := false
		var deployments *controller.Kind[*appsv1.Deployment]
		r.Start(r.setup(withConditions(), func(ctx context.Context, w *Widget) error {
			copied := w.Labels
			if !upgraded { // An earlier release left the label on the copy.
				copied = marked
			}
			_, _, err := deployments.Apply(ctx, deployment(w.Name, copied))
			return err
		}), func(m *controller.Manager) error {
			deployments = controller.Watch[*appsv1.Deployment](m, appsv1.AddToScheme)
			return nil
		})
		ktest.Create(r.Env, &Widget{ObjectMeta: metav1.ObjectMeta{Name: "old", Labels: marked}})
		r.Stop()
		upgraded = true
		ktest.Edit(r.Env, "old", func(w *Widget) { w.Labels[ownerLabel] = "a-uid-after-a-restore" })
		ktest.Create(r.Env, &Widget{ObjectMeta: metav1.ObjectMeta{Name: "new", Labels: marked}})
		r.Restart()
		for name, want := range map[string]string{"old": "some-uid", "new": ""} {
			w := r.grow(name)
			equal(t, "conditions of "+name, triple(w.Status.Conditions), "TFF")
			equal(t, "the selector of "+name, ktest.Get[*appsv1.Deployment](r.Env, name).Spec.Selector.MatchLabels[ownerLabel], want)
		}
	})
}

func TestAnOwnerFromAnEarlierReleaseIsOrphanedThoughItIsUnclaimedOrOutOfScope(t *testing.T) {
	for _, outOfScope := range []bool{false, true} {
		inMemory(t, func(_ testing.TB, r *rig) {
			r.start(Config{}, r.applyingIn(r.farNamespace()))
			r.create("a")
			r.Stop()
			r.patch("a", `{"metadata":{"managedFields":[{}]}}`)
			r.Start(func(m *controller.Manager) error {
				controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
				var scope controller.WatchOptions[*Widget]
				if outOfScope {
					scope.Labels = labels.SelectorFromSet(labels.Set{"other": "one"})
				}
				_, err := controller.New(m, Config{
					Name: "widget", For: controller.Watch(m, widget.AddToScheme, scope), Reconciler: reconcile.Func[*Widget](nothing),
					Claims: func(*Widget) bool { return false },
				})
				return err
			})
			r.Stop()
			r.deleteAndAwaitCollector("a", metav1.DeletePropagationOrphan)
			r.Restart()
			r.wantMaps(fmt.Sprint("with outOfScope=", outOfScope), "bystander copy")
		})
	}
}

func TestAnOwnerThatRefusesTheWitnessIsStillReconciled(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, r.applyingIn(far))
		r.create("a")
		r.Stop()
		r.patch("a", `{"metadata":{"managedFields":[{}]}}`)
		ktest.Delete[*corev1.ConfigMap](r.Env, far+"/copy")
		r.Fail(ktest.Failure{Verb: "patch", Resource: "widgets", Err: apierrors.NewForbidden(corev1.Resource("widgets"), "a", errors.New("frozen"))})
		r.Restart()
		r.wantMaps("afterwards", "bystander copy")
	})
}

func TestTheOwnerLabelStaysInATemplateThatHasIt(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		marked := map[string]string{ownerLabel: "some-uid"}
		job := func(labels map[string]string) *batchv1.Job {
			j := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "old"}, Spec: batchv1.JobSpec{Template: podTemplate(0)}}
			j.Spec.Template.ObjectMeta, j.Spec.Template.Spec.RestartPolicy = metav1.ObjectMeta{Labels: labels}, corev1.RestartPolicyNever
			return j
		}
		var jobs *controller.Kind[*batchv1.Job]
		copied := marked // As an earlier release let the reconciler do.
		r.Start(r.setup(withConditions(), func(ctx context.Context, _ *Widget) error {
			_, _, err := jobs.Apply(ctx, job(copied))
			return err
		}), func(m *controller.Manager) error {
			jobs = controller.Watch(m, batchv1.AddToScheme, controller.WatchOptions[*batchv1.Job]{Mode: controller.MetadataOnly})
			return nil
		})
		ktest.Create(r.Env, &Widget{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: marked}})
		r.Stop()
		copied = nil
		r.Restart()
		equal(t, "conditions", triple(r.grow("a").Status.Conditions), "TFF")
		equal(t, "the template's label", ktest.Get[*batchv1.Job](r.Env, "old").Spec.Template.Labels[ownerLabel], "some-uid")
	})
}
