package finalizer_test

import (
	"context"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/finalizer"
)

// unrouted fails as client-go does behind a proxy that has no route.
type unrouted struct{}

func (unrouted) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return nil, apierrors.NewGenericServerResponse(http.StatusNotFound, "GET", corev1.Resource("configmaps"), name, "404 page not found", 0, true)
}

func (u unrouted) Patch(ctx context.Context, name string, _ types.PatchType, _ []byte, _ metav1.PatchOptions, _ ...string) (*corev1.ConfigMap, error) {
	return u.Get(ctx, name, metav1.GetOptions{})
}

func TestAProxys404DoesNotMeanThatTheObjectIsGone(t *testing.T) {
	nothing := func(context.Context, *corev1.ConfigMap) error { return nil }
	f := finalizer.New("example.com/cleanup", nothing)
	for _, meta := range []metav1.ObjectMeta{{Name: "a"}, {Name: "a", Finalizers: []string{f.Name}, DeletionTimestamp: new(metav1.Now())}} {
		if err := f.Reconcile(t.Context(), unrouted{}, &corev1.ConfigMap{ObjectMeta: meta}, nothing); err == nil || apierrors.IsNotFound(err) {
			t.Errorf("with finalizers %v: error = %v, want one that is retried", meta.Finalizers, err)
		}
	}
}
