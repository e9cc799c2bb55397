package controller_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

type untypedOptions = controller.WatchOptions[*unstructured.Unstructured]

// lateKind is in a group of the site's own, and has no CRD until installLateKind.
func (s *site) lateKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: s.namespace + ".example.com", Version: "v1", Kind: "Late"}
}

func (s *site) installLateKind() {
	s.Helper()
	group, path := s.lateKind().Group, filepath.Join(s.TempDir(), "crd.yaml")
	noError(s, os.WriteFile(path, []byte(`apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: lates.`+group+`}
spec:
  group: `+group+`
  names: {kind: Late, plural: lates}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`), 0o600))
	if s.server != nil {
		noError(s, s.server.InstallCRDs(path))
	} else {
		noError(s, s.plane.InstallCRDs(s.Context(), path))
	}
}

// askingFor reports in status.phase what a read of k gives. It never fails, so
// no retry can stand in for a wake.
func askingFor[T reconcile.Object](k *controller.Kind[T]) reconcile.Func[*Widget] {
	return func(ctx context.Context, w *Widget) error {
		switch _, err := k.Get(ctx, w.Namespace, "x"); {
		case apierrors.IsNotFound(err):
			w.Status.Phase = "none"
		case errors.Is(err, controller.ErrUnavailable):
			w.Status.Phase, w.Status.Note = "unavailable", err.Error()
		default:
			w.Status.Phase = "other"
		}
		return nil
	}
}

func (s *site) awaitPhase(phase string) *Widget {
	s.Helper()
	s.await("phase "+phase, func() bool { return s.get("a").Status.Phase == phase })
	return s.get("a")
}

func TestAnOptionalKindStartsWhenItsCRDComes(t *testing.T) {
	onBothSites(t, func(s *site) {
		r := s.replica(controller.Options{})
		late := controller.WatchKind(r.Manager, s.lateKind(), untypedOptions{Optional: true})
		r.control("c", Config{}, askingFor(late))
		r.start()
		s.create("a")
		wantError(s, errors.New(s.awaitPhase("unavailable").Status.Note), "install the CRD for kind Late")
		if s.server != nil {
			elapse(10 * time.Minute)
		}
		equal(s, "reports", r.logs.count("An optional kind is not available", "Late"), 1)
		s.installLateKind()
		s.awaitPhase("none")
		equal(s, "errors", r.logs.count(`"error"=`), 0)
	})
}

func TestAnOptionalKindFollowsItsCRDAwayAndBack(t *testing.T) {
	for _, mode := range []controller.Mode{controller.Full, controller.Uncached} {
		onMemorySite(t, func(s *site) {
			s.installLateKind()
			r := s.replica(controller.Options{})
			late := controller.WatchKind(r.Manager, s.lateKind(), untypedOptions{Optional: true, Mode: mode, Poll: time.Second})
			r.control("c", Config{}, askingFor(late))
			r.start()
			s.create("a")
			s.awaitPhase("none")
			definitions := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
			noError(s, s.dynamic.Resource(definitions).Delete(s.Context(), "lates."+s.lateKind().Group, metav1.DeleteOptions{}))
			elapse(time.Minute)
			s.resize("a", 2)
			s.awaitPhase("unavailable")
			s.installLateKind()
			s.awaitPhase("none")
		})
	}
}

func TestAnOptionalKindStartsWhenItsRightComes(t *testing.T) {
	for name, mode := range map[string]controller.Mode{"full": controller.Full, "uncached": controller.Uncached} {
		t.Run(name, func(t *testing.T) {
			s, own := realSite(t, &plane), allow(widget.GroupVersion.Group, "*", "*")
			r := s.replicaOn(s.user(own), controller.Options{Namespaces: []string{s.namespace}})
			secrets := controller.Watch(r.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.Secret]{Optional: true, Mode: mode, Poll: 100 * time.Millisecond})
			r.control("c", Config{}, askingFor(secrets))
			r.start()
			s.create("a")
			wantError(s, errors.New(s.awaitPhase("unavailable").Status.Note), "resources: [secrets], verbs: [")
			s.user(own, allow("", "secrets", "get", "list", "watch"))
			s.awaitPhase("none")
		})
	}
}

func TestEveryUseOfAnUnavailableKindSaysSo(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		late := controller.WatchKind(r.Manager, s.lateKind(), untypedOptions{Optional: true})
		index := controller.NewIndex(late, func(*unstructured.Unstructured) []int { return nil })
		var errs []error
		r.control("c", Config{}, func(ctx context.Context, w *Widget) error {
			obj := &unstructured.Unstructured{}
			obj.SetName("x")
			obj.SetNamespace(w.Namespace)
			_, live := late.Live().Get(ctx, w.Namespace, "x")
			_, list := late.List(ctx, controller.Query{})
			_, owned := late.Owned(ctx)
			_, lookup := index.Lookup(ctx, 1)
			_, create := late.Create(ctx, obj)
			_, _, apply := late.Apply(ctx, obj)
			errs = []error{live, list, owned, lookup, create, apply, late.Delete(ctx, obj)}
			return nil
		})
		s.create("a")
		r.start()
		equal(s, "uses", len(errs), 7)
		for i, err := range errs {
			if !errors.Is(err, controller.ErrUnavailable) {
				s.Errorf("use %d: error = %v, want ErrUnavailable", i, err)
			}
		}
	})
}

func TestAControllerForAnOptionalKindStartsWithIt(t *testing.T) {
	onEmptyServer(t, apiserver.Options{}, func(s *site) {
		r := s.replica(controller.Options{})
		r.controlAll(widgetOptions{Optional: true}, nil, copySize)
		r.start()
		elapse(10 * time.Minute)
		noError(s, s.server.InstallCRDs(crds))
		s.create("a")
		s.awaitSize("a", 1)
	})
}

func TestAnOptionalKindIsStillReadInAnOutage(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.create("a")
		r := s.replica(controller.Options{})
		widgets := controller.Watch(r.Manager, widget.AddToScheme, widgetOptions{Optional: true})
		r.start()
		r.suffer(refusing(http.StatusServiceUnavailable, "down"))
		s.server.CloseWatches()
		elapse(time.Minute)
		equal(s, "the outage is logged", r.logs.count("down") > 0, true)
		equal(s, "the list", namesOf(widgets.List(s.Context(), controller.Query{})), "a")
	})
}
