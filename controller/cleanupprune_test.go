package controller_test

import (
	"context"
	"errors"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func TestPruneWorksInCleanupToo(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		maps := r.maps()
		_, err := controller.New(r.Manager, Config{
			Name: "widget", For: r.widgets(), Claims: func(w *Widget) bool { return w.Spec.Size == 1 }, CleanupUnclaimed: true,
			Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
				_, _, err := maps.Apply(ctx, configMap(w.Name))
				return err
			}),
			Finalizer: finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
				maps.Prune(ctx)
				return nil
			}),
		})
		noError(s, err)
		r.start()
		s.create("a")
		for size, children := range []int{1, 0} {
			s.resize("a", size+1)
			elapse(time.Second)
			list, err := s.core.ConfigMaps(s.namespace).List(s.Context(), metav1.ListOptions{})
			noError(s, err)
			equal(s, "children", len(list.Items), children)
		}
	})
}

func TestCleanupDeletesNoChildThatHasBeenOrphanedSinceItWasRead(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.lagsOnly = "/configmaps"
		maps := r.maps()
		cleanup := func(ctx context.Context, _ *Widget) error {
			time.Sleep(time.Millisecond) // The collector goes first.
			children, err := maps.Owned(ctx)
			for _, child := range children {
				err = errors.Join(err, maps.Delete(ctx, child))
			}
			return err
		}
		r.control("widget", Config{Finalizer: finalizer.New(finalizerName, cleanup)}, func(ctx context.Context, w *Widget) error {
			_, _, err := maps.Apply(ctx, configMap(w.Name))
			return err
		})
		r.start()
		s.create("orphaning", "plain")
		elapse(time.Second)
		defer r.lag()()
		_, err := s.core.ConfigMaps(s.namespace).Patch(s.Context(), "plain", types.MergePatchType, labelPatch("a", "b"), metav1.PatchOptions{})
		noError(s, err)
		noError(s, s.widgets().Delete(s.Context(), "plain", metav1.DeleteOptions{}))
		noError(s, s.widgets().Delete(s.Context(), "orphaning", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
		elapse(time.Second)
		_, err = s.core.ConfigMaps(s.namespace).Get(s.Context(), "orphaning", metav1.GetOptions{})
		noError(s, err)
		equal(s, "deletes of the child that only changed", r.requests.count("DELETE", "/plain"), 2)
	})
}
