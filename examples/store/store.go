// Package store is a database operator. For each Store it keeps a StatefulSet and what goes
// with one, upgrades the Pods one at a time, and expands their volumes.
//
// Nothing is remembered between passes. Each works out the next step from what is in
// the cluster, so a crash or a new spec at any point needs no code of its own.
package store

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	v1 "github.com/evenkeel-dev/evenkeel/examples/store/v1"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Setup adds the Store controller to m.
func Setup(m *controller.Manager) error {
	_, err := controller.New(m, config(m))
	return err
}

func config(m *controller.Manager) controller.Config[*v1.Store] {
	ours := labels.SelectorFromSet(labels.Set{managedByLabel: managedBy}) // A cluster has many others.
	claims := controller.Watch[*corev1.PersistentVolumeClaim](m, corev1.AddToScheme)
	return controller.Config[*v1.Store]{
		Name:       "store",
		For:        controller.Watch[*v1.Store](m, v1.AddToScheme),
		Conditions: func(s *v1.Store) *[]metav1.Condition { return &s.Status.Conditions },
		Reconciler: &reconciler{
			secrets:    controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.Secret]{Mode: controller.MetadataOnly}),
			configMaps: controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{Labels: ours}),
			pods:       controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.Pod]{Labels: ours}),
			claims:     claims,
			claimsOf:   controller.NewIndex(claims, storeOf),
			sets:       controller.Watch[*appsv1.StatefulSet](m, appsv1.AddToScheme),
			others: controller.Kinds{
				controller.Watch[*corev1.Service](m, corev1.AddToScheme),
				controller.Watch[*policyv1.PodDisruptionBudget](m, policyv1.AddToScheme),
				controller.Watch[*batchv1.CronJob](m, batchv1.AddToScheme),
			},
		},
	}
}

type reconciler struct {
	secrets    *controller.Kind[*corev1.Secret]
	configMaps *controller.Kind[*corev1.ConfigMap]
	pods       *controller.Kind[*corev1.Pod]
	claims     *controller.Kind[*corev1.PersistentVolumeClaim]
	claimsOf   *controller.Index[*corev1.PersistentVolumeClaim, types.NamespacedName]
	sets       *controller.Kind[*appsv1.StatefulSet]
	others     controller.Kinds
}

func (r *reconciler) Reconcile(ctx context.Context, s *v1.Store) error {
	// The parts are joined, so that a bad schedule holds up no upgrade, nor the other way round.
	return errors.Join(r.applyOthers(ctx, s), r.runPods(ctx, s))
}

// applyOthers keeps the children that need no logic.
func (r *reconciler) applyOthers(ctx context.Context, s *v1.Store) error {
	children := []reconcile.Object{clientService(s), peerService(s), budget(s)}
	if s.Spec.Backup.Schedule != "" {
		children = append(children, backupJob(s))
	}
	if _, err := controller.ApplyAll(ctx, r.others, children); err != nil {
		return err
	}
	return r.others.PruneNow(ctx) // Prune would wait until the Store is ready.
}

func (r *reconciler) runPods(ctx context.Context, s *v1.Store) error {
	if err := r.ensurePassword(ctx, s); err != nil {
		return err
	}
	settings, _, err := r.configMaps.Apply(ctx, configMap(s)) // As stored, so with the keys that users have added.
	if err != nil {
		return err
	}
	sets, err := r.sets.Owned(ctx)
	if err != nil {
		return err
	}
	size := s.Spec.Storage
	var storageErr error
	if len(sets) > 0 { // Until then, claims with our names may be someone else's.
		claims, err := r.claimsOf.Lookup(ctx, types.NamespacedName{Namespace: s.Namespace, Name: s.Name})
		if err != nil {
			return err
		}
		if storageErr = r.expand(ctx, claims, size); storageErr == nil {
			storageErr = awaitCapacity(s, claims)
		} else { // The claim template keeps its size, and all else goes on.
			size = *sets[0].Spec.VolumeClaimTemplates[0].Spec.Resources.Requests.Storage()
		}
	}
	// A claim template is immutable, so a new size takes a new StatefulSet, which adopts the Pods.
	set, _, err := r.sets.Replacing(metav1.DeletePropagationOrphan).Apply(ctx, statefulSet(s, settings, size))
	if err != nil {
		return errors.Join(storageErr, err)
	}
	return errors.Join(storageErr, r.upgrade(ctx, s, set))
}

// ensurePassword makes the password once. A second one would lock out whoever has the first.
func (r *reconciler) ensurePassword(ctx context.Context, s *v1.Store) error {
	name := passwordName(s)
	secret, err := r.secrets.Get(ctx, s.Namespace, name)
	if apierrors.IsNotFound(err) {
		if s.Status.PasswordSecret != "" {
			return errors.WithReason(errors.Permanent(fmt.Errorf("the Secret %s is gone; create it again, with the key %q", name, passwordKey)), "PasswordLost")
		}
		secret, err = r.secrets.Create(ctx, newPassword(s))
	}
	if err != nil {
		return err
	}
	// One that an earlier Store of this name still controls is about to be collected.
	if owner := metav1.GetControllerOf(secret); owner != nil && owner.UID != s.UID {
		return errors.WithReason(errors.Permanent(fmt.Errorf("the Secret %s belongs to another %s, %s", name, owner.Kind, owner.Name)), "NotOwned")
	}
	s.Status.PasswordSecret = name
	return nil
}

// expand asks for size in each claim. That includes those left by a scale-down, which
// a scale-up would use again. A claim that is not bound cannot grow until it is.
func (r *reconciler) expand(ctx context.Context, claims []*corev1.PersistentVolumeClaim, size resource.Quantity) error {
	for _, claim := range claims {
		if claim.Status.Phase != corev1.ClaimBound || claim.DeletionTimestamp != nil {
			continue
		}
		_, err := r.claims.Update(ctx, claim, func(c *corev1.PersistentVolumeClaim) error {
			if c.Spec.Resources.Requests.Storage().Cmp(size) < 0 {
				c.Spec.Resources.Requests[corev1.ResourceStorage] = size
			}
			return nil // If nothing has changed, nothing is sent.
		})
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
			return errors.WithReason(err, "ExpansionRefused")
		} else if err != nil {
			return err
		}
	}
	return nil
}

// awaitCapacity waits for the claims that are in use. A file system grows only while it is mounted.
func awaitCapacity(s *v1.Store, claims []*corev1.PersistentVolumeClaim) (waiting error) {
	for _, claim := range claims {
		if !inUse(s, claim) || claim.Status.Phase != corev1.ClaimBound || claim.Status.Capacity.Storage().Cmp(s.Spec.Storage) >= 0 {
			continue
		}
		for _, c := range claim.Status.Conditions {
			if c.Type == corev1.PersistentVolumeClaimControllerResizeError || c.Type == corev1.PersistentVolumeClaimNodeResizeError {
				return errors.WithReason(errors.Permanent(fmt.Errorf("claim %s cannot grow: %s", claim.Name, c.Message)), "ExpansionRefused")
			}
		}
		waiting = errors.Waiting("Expanding", "claim %s has not grown to %s yet", claim.Name, &s.Spec.Storage)
	}
	return waiting
}

// upgrade evicts at most one outdated Pod, which the StatefulSet then makes anew.
func (r *reconciler) upgrade(ctx context.Context, s *v1.Store, set *appsv1.StatefulSet) error {
	if set.Status.ObservedGeneration < set.Generation { // Its updateRevision is still that of an earlier template.
		return errors.Waiting("Updating", "StatefulSet %s has not seen its new spec yet", set.Name)
	}
	s.Status.ReadyReplicas = set.Status.ReadyReplicas
	pods, err := r.pods.List(ctx, controller.Query{Namespace: s.Namespace, Labels: labelsOf(s).AsSelector()})
	if err != nil {
		return err
	}
	pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !metav1.IsControlledBy(pod, set) })

	var next *corev1.Pod // The highest that is outdated.
	for ordinal := s.Spec.Replicas - 1; ordinal >= 0; ordinal-- {
		name := fmt.Sprintf("%s-%d", set.Name, ordinal)
		i := slices.IndexFunc(pods, func(pod *corev1.Pod) bool { return pod.Name == name })
		if i < 0 || pods[i].DeletionTimestamp != nil {
			return waitFor(name)
		}
		pod, revision := pods[i], pods[i].Labels[appsv1.StatefulSetRevisionLabel]
		outdated := revision != set.Status.UpdateRevision
		if outdated && next == nil {
			next = pod
		}
		if isReady(pod) {
			continue
		}
		// Replacing a Pod that is down costs nothing. It goes out of turn only if an
		// upgrade that was given up broke it: waiting for it would block the revert.
		if pod == next || outdated && revision != s.Status.CurrentRevision {
			return r.evict(ctx, pod)
		}
		return waitFor(name)
	}
	if len(pods) > int(s.Spec.Replicas) {
		return errors.Waiting("ScalingDown", "the Pods from %s-%d up have not all gone yet", set.Name, s.Spec.Replicas)
	} else if next != nil {
		return r.evict(ctx, next)
	}
	s.Status.CurrentRevision = set.Status.UpdateRevision
	return nil
}

// evict, unlike a delete, is refused if a node's drain has just taken another Pod.
func (r *reconciler) evict(ctx context.Context, pod *corev1.Pod) error {
	if err := r.pods.Evict(ctx, pod); err != nil {
		return err
	}
	reconcile.Event(ctx, "Upgrading", "Evicted the outdated Pod %s", pod.Name)
	return waitFor(pod.Name)
}

// waitFor says the same while a Pod stops, is missing and starts, since each new message is a write.
func waitFor(pod string) error { return errors.Waiting("PodNotReady", "Pod %s is not ready", pod) }

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
