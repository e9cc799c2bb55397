package finalizer

import (
	"context"
	"encoding/json"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
)

// Client is the part of a client-go typed client that [Finalizer.Reconcile]
// needs, such as clientset.CoreV1().ConfigMaps(namespace).
type Client[T metav1.Object] interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (T, error)
	Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions, subresources ...string) (T, error)
}

// maxConflicts bounds the retries against an object that keeps changing.
const maxConflicts = 8

// Reconcile takes obj through its next step, for a hand-written controller.
// It calls reconcile only for a live object that holds the finalizer, and
// passes it the stored version if it has just added the finalizer. It never
// modifies obj, which may come from a lister. An object that turns out to be
// gone is no error. A 404 that does not name it, such as a proxy's, is one.
func (f *Finalizer[T]) Reconcile(ctx context.Context, client Client[T], obj T, reconcile func(ctx context.Context, obj T) error) error {
	if err := f.Validate(); err != nil {
		return err
	}
	switch f.Next(obj) {
	case StepAdd:
		stored, exists, err := f.advance(ctx, client, obj, StepAdd)
		if err != nil || !exists {
			return err
		}
		if f.Next(stored) == StepAdd {
			return fmt.Errorf("finalizer %q was not stored on %q: an admission webhook may be removing it", f.Name, obj.GetName())
		}
		return f.Reconcile(ctx, client, stored, reconcile)
	case StepReconcile:
		return reconcile(ctx, obj)
	case StepCleanup:
		if f.Cleanup != nil {
			if err := f.Cleanup(ctx, obj); err != nil {
				return err
			}
		}
		_, _, err := f.advance(ctx, client, obj, StepCleanup)
		return err
	default:
		return nil
	}
}

// advance stores an edited list of finalizers, and retries for as long as the object
// needs step. The resourceVersion in the patch keeps a stale list from undoing another
// controller's change, and from landing on a recreated object of the same name.
func (f *Finalizer[T]) advance(ctx context.Context, client Client[T], obj T, step Step) (stored T, exists bool, err error) {
	name, uid := obj.GetName(), obj.GetUID()
	if obj.GetResourceVersion() == "" && uid != "" { // Objects of client-go's fake clientsets have neither.
		return obj, true, fmt.Errorf("cannot save finalizer %q on %q, which has no resourceVersion: pass the object as it was read", f.Name, name)
	}
	for conflicts := 0; f.Next(obj) == step; conflicts++ {
		stored, err = client.Patch(ctx, name, types.MergePatchType, listPatch(obj, f.After(step, obj)), metav1.PatchOptions{})
		retry := apierrors.IsConflict(err) && conflicts < maxConflicts
		if retry {
			stored, err = client.Get(ctx, name, metav1.GetOptions{})
		}
		switch err = notfound.Check(err, obj.GetNamespace(), name); {
		case apierrors.IsNotFound(err), err == nil && stored.GetUID() != uid:
			return obj, false, nil
		case err != nil:
			return obj, true, fmt.Errorf("saving finalizer %q on %q: %w", f.Name, name, err)
		case !retry:
			return stored, true, nil
		}
		obj = stored
	}
	return obj, true, nil
}

func listPatch(obj metav1.Object, finalizers []string) []byte {
	var patch struct {
		Metadata struct {
			ResourceVersion string   `json:"resourceVersion,omitempty"`
			Finalizers      []string `json:"finalizers"`
		} `json:"metadata"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Finalizers = obj.GetResourceVersion(), finalizers
	data, _ := json.Marshal(patch) // Strings always marshal.
	return data
}
