package finalizer_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const ours, theirs = "example.com/ours", "example.com/theirs"

var plane controlplane.Shared

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

// rig takes one ConfigMap through its life cycle with a plain typed client.
type rig struct {
	*testing.T
	maps       corev1client.ConfigMapInterface
	cleanupErr error
	calls      []string
}

func newRig(t *testing.T, config *rest.Config, namespace string) *rig {
	return &rig{T: t, maps: corev1client.NewForConfigOrDie(config).ConfigMaps(namespace)}
}

func inMemory(t *testing.T, options apiserver.Options) *rig {
	server := apiserver.New(options)
	t.Cleanup(server.Close)
	return newRig(t, server.Config(), "default")
}

func onBoth(t *testing.T, body func(*rig)) {
	t.Run("memory", func(t *testing.T) { body(inMemory(t, apiserver.Options{})) })
	t.Run("real", func(t *testing.T) { body(newRig(t, plane.Get(t).Config(), plane.Get(t).Namespace(t))) })
}

func (r *rig) must(m *corev1.ConfigMap, err error) *corev1.ConfigMap {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
	return m
}

func (r *rig) create(finalizers ...string) *corev1.ConfigMap {
	return r.must(r.maps.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: finalizers}}, metav1.CreateOptions{}))
}

// get returns nil if the object is gone.
func (r *rig) get() *corev1.ConfigMap {
	m, err := r.maps.Get(r.Context(), "a", metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return r.must(m, err)
}

func (r *rig) delete() *corev1.ConfigMap {
	r.must(nil, r.maps.Delete(r.Context(), "a", metav1.DeleteOptions{}))
	return r.get()
}

func (r *rig) store(finalizers ...string) {
	m := r.get()
	m.Finalizers = finalizers
	r.must(r.maps.Update(r.Context(), m, metav1.UpdateOptions{}))
}

func (r *rig) try(client finalizer.Client[*corev1.ConfigMap], m *corev1.ConfigMap) error {
	before := m.String()
	err := finalizer.New(ours, func(context.Context, *corev1.ConfigMap) error {
		r.calls = append(r.calls, "cleanup")
		return r.cleanupErr
	}).Reconcile(r.Context(), client, m, func(_ context.Context, m *corev1.ConfigMap) error {
		if !finalizer.Has(m, ours) || !finalizer.Has(r.get(), ours) {
			r.Error("reconciled before the finalizer was stored")
		}
		r.calls = append(r.calls, "reconcile")
		return nil
	})
	if m.String() != before {
		r.Errorf("the argument was modified: %v", m)
	}
	return err
}

func (r *rig) reconcile(m *corev1.ConfigMap) {
	r.Helper()
	r.must(nil, r.try(r.maps, m))
}

// want checks the calls so far, and the stored finalizers or "gone".
func (r *rig) want(calls string, finalizers ...string) {
	r.Helper()
	stored := []string{"gone"}
	if m := r.get(); m != nil {
		stored = m.Finalizers
	}
	if got := strings.Join(r.calls, " "); got != calls || !slices.Equal(stored, finalizers) {
		r.Errorf("got calls %q and finalizers %q, want %q and %q", got, stored, calls, finalizers)
	}
}

func TestTheFinalizerIsStoredFirstAndRemovedOnlyAfterCleanup(t *testing.T) {
	onBoth(t, func(r *rig) {
		r.reconcile(r.create())
		stored := r.get()
		r.reconcile(stored)
		r.want("reconcile reconcile", ours)
		if r.get().ResourceVersion != stored.ResourceVersion {
			r.Error("a protected object was written again")
		}
		r.calls, r.cleanupErr = nil, io.EOF
		if err := r.try(r.maps, r.delete()); !errors.Is(err, io.EOF) {
			r.Errorf("error = %v, want that of cleanup", err)
		}
		r.want("cleanup", ours)
		r.cleanupErr = nil
		r.reconcile(r.get())
		r.want("cleanup cleanup", "gone")
	})
}

func TestAStaleObjectNeitherDropsNorBringsBackAnotherFinalizer(t *testing.T) {
	onBoth(t, func(r *rig) {
		stale := r.create()
		r.store(theirs, "example.com/brief")
		r.reconcile(stale)
		r.want("reconcile", theirs, "example.com/brief", ours)
		stale = r.delete()
		r.store(theirs, ours)
		r.reconcile(stale)
		r.reconcile(r.get())
		r.want("reconcile cleanup", theirs)
	})
}

func TestANamesakeIsNeverTouched(t *testing.T) {
	onBoth(t, func(r *rig) {
		unprotected := r.create()
		r.delete()
		r.create()
		r.reconcile(unprotected)
		r.want("")

		r.store(ours)
		terminating := r.delete()
		r.store()
		r.create(ours)
		r.reconcile(terminating)
		r.want("cleanup", ours)
	})
}

func TestAnObjectDeletedUnseenIsNotRevivedOrReconciled(t *testing.T) {
	onBoth(t, func(r *rig) {
		stale := r.create(theirs)
		r.delete()
		r.reconcile(stale)
		r.want("", theirs)
		r.store()
		r.reconcile(stale)
		r.want("", "gone")
	})
}

func TestAnObjectThatWasProtectedAndDeletedUnseenGetsCleanup(t *testing.T) {
	onBoth(t, func(r *rig) {
		stale := r.create()
		r.store(ours)
		r.delete()
		r.reconcile(stale)
		r.want("cleanup", "gone")
	})
}

// outraced has another write land just before each patch.
type outraced struct {
	corev1client.ConfigMapInterface
	races int
}

func (c *outraced) Patch(ctx context.Context, name string, pt types.PatchType, data []byte, opts metav1.PatchOptions, _ ...string) (*corev1.ConfigMap, error) {
	c.races++
	if _, err := c.ConfigMapInterface.Patch(ctx, name, types.MergePatchType, fmt.Appendf(nil, `{"data":{"n":"%d"}}`, c.races), opts); err != nil {
		return nil, err
	}
	return c.ConfigMapInterface.Patch(ctx, name, pt, data, opts)
}

func TestEndlessConflictsEndInAConflictError(t *testing.T) {
	onBoth(t, func(r *rig) {
		if err := r.try(&outraced{ConfigMapInterface: r.maps}, r.create()); !apierrors.IsConflict(err) || !strings.Contains(err.Error(), ours) {
			r.Errorf("error = %v, want a conflict that names the finalizer", err)
		}
		r.want("")
	})
}

func TestAFinalizerThatAdmissionStripsIsAnErrorAndNoReconcile(t *testing.T) {
	r := inMemory(t, apiserver.Options{Admit: func(_ context.Context, c apiserver.Change) error {
		c.After.SetFinalizers(nil)
		return nil
	}})
	if err := r.try(r.maps, r.create()); err == nil || !strings.Contains(err.Error(), "admission") {
		t.Errorf("error = %v, want one that points at admission", err)
	}
	r.want("")
}

func TestAnObjectWithNoVersionIsRefusedSinceItsListCouldUndoOthers(t *testing.T) {
	onBoth(t, func(r *rig) {
		unread := r.create(theirs)
		unread.ResourceVersion, unread.Finalizers = "", nil
		if err := r.try(r.maps, unread); err == nil || !strings.Contains(err.Error(), "resourceVersion") {
			r.Errorf("error = %v, want one about the resourceVersion", err)
		}
		r.want("", theirs)
	})
}

func TestValidateRefusesWhatTheServerWould(t *testing.T) {
	onBoth(t, func(r *rig) {
		for _, name := range []string{"", "two words", "a/b/c", "example.com/" + strings.Repeat("x", 64)} {
			_, refusal := r.maps.Create(r.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{name}}}, metav1.CreateOptions{})
			err := finalizer.New(name, func(context.Context, *corev1.ConfigMap) error { return nil }).Validate()
			if !apierrors.IsInvalid(refusal) || err == nil {
				r.Errorf("%q: the server says %v, and Validate %v", name, refusal, err)
			}
		}
	})
}

func TestReconcileRefusesTheCollectorsNamesAndAMissingCleanup(t *testing.T) {
	cleanup := func(context.Context, *corev1.ConfigMap) error { return nil }
	for want, f := range map[string]*finalizer.Finalizer[*corev1.ConfigMap]{
		"garbage collector": finalizer.New(metav1.FinalizerOrphanDependents, cleanup),
		"no cleanup":        {Name: ours},
	} {
		if err := f.Reconcile(t.Context(), nil, &corev1.ConfigMap{}, cleanup); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestAddAndRemoveReportChangesAndLeaveASharedListAlone(t *testing.T) {
	shared := []string{ours, theirs, "spare"}
	m := &metav1.ObjectMeta{Finalizers: shared[:2]}
	other := *m
	got := []bool{finalizer.Add(m, ours), finalizer.Add(m, "new"), finalizer.Remove(&other, ours), finalizer.Remove(&other, ours)}
	if !slices.Equal(got, []bool{false, true, true, false}) || !finalizer.Has(m, "new") || !slices.Equal(other.Finalizers, []string{theirs}) {
		t.Errorf("got %v, and lists %q and %q", got, m.Finalizers, other.Finalizers)
	}
	if !slices.Equal(shared, []string{ours, theirs, "spare"}) {
		t.Errorf("the shared list became %q", shared)
	}
}
