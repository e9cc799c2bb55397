package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

const slowAnswer = 100 * time.Millisecond

// slowServer takes slowAnswer, of virtual time, for each write.
type slowServer struct {
	next                 http.RoundTripper
	sent, inFlight, most atomic.Int64
}

func (s *slowServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet {
		s.sent.Add(1)
		for now, most := s.inFlight.Add(1), s.most.Load(); now > most && !s.most.CompareAndSwap(most, now); {
			most = s.most.Load()
		}
		defer s.inFlight.Add(-1)
		idle.Sleep(req.Context(), slowAnswer)
	}
	return s.next.RoundTrip(req)
}

// startSlow runs a controller against a slowServer for a minute.
func (r *rig) startSlow(f reconcile.Func[*Widget]) *slowServer {
	server := &slowServer{}
	_, stop := r.ownManager(func(next http.RoundTripper) http.RoundTripper { server.next = next; return server }, controller.Options{},
		func(m *controller.Manager) { noError(r.t, r.setup(Config{}, f)(m)) })
	defer stop()
	r.Advance(time.Minute)
	return server
}

func numbered(n int) (list []*corev1.ConfigMap) {
	for i := range n {
		list = append(list, configMap(fmt.Sprint("m", i), "k", "v"))
	}
	return list
}

func manifests(t testing.TB, texts ...string) (list []*unstructured.Unstructured) {
	t.Helper()
	for _, text := range texts {
		obj := &unstructured.Unstructured{}
		noError(t, yaml.Unmarshal([]byte("{"+text+"}"), obj))
		list = append(list, obj)
	}
	return list
}

func TestApplyAllSendsInParallelWithinABound(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.create("a")
		var took atomic.Int64
		server := r.startSlow(func(ctx context.Context, _ *Widget) error {
			began := time.Now()
			_, err := controller.ApplyAll(ctx, controller.Kinds{r.maps}, numbered(200))
			took.Add(int64(time.Since(began)))
			return err
		})
		equal(t, "children", len(ktest.List[*corev1.ConfigMap](r.Env)), 200)
		equal(t, "writes", server.sent.Load(), 200)
		equal(t, "most in flight", server.most.Load(), 32)
		equal(t, "virtual time", time.Duration(took.Load()), 7*slowAnswer)
	})
}

func TestApplyAllAsksAboutTheOwnerOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		ktest.Create(r.Env, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "far"}})
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			list := numbered(int(w.Generation) * 40)
			for _, m := range list {
				m.Namespace = "far"
			}
			_, err := controller.ApplyAll(ctx, controller.Kinds{r.maps}, list, controller.Remote)
			return err
		})
		r.ClearHistory()
		r.create("a")
		r.grow("a")
		aboutOwner := slices.DeleteFunc(r.Requests(), func(r ktest.Request) bool { return r.Resource != "widgets" })
		equal(t, fmt.Sprint("requests in ", aboutOwner), len(aboutOwner), 3) // Two store the finalizer.
	})
}

func TestApplyAllGoesOnPastFailuresAndNamesEach(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		a := startApplier(r, configMapKind)
		ktest.Create(r.Env, configMap("theirs"))
		var stored []reconcile.Object
		a.run(func(ctx context.Context) (err error) {
			stored, err = controller.ApplyAll(ctx, controller.Kinds{r.maps}, []reconcile.Object{
				configMap("theirs"), configMap("good", "k", "first"), nil, configMap("good", "k", "second"), &appsv1.Deployment{}, (*corev1.ConfigMap)(nil), configMap("Not Valid"),
			})
			return err
		})
		wantError(t, a.err, "theirs already exists", "item 2", "good is in the list twice", "*v1.Deployment", "item 5", "Not Valid")
		equal(t, "is ErrNotOwned", errors.Is(a.err, controller.ErrNotOwned), true)
		equal(t, "failures", len(slices.DeleteFunc(slices.Clone(stored), func(obj reconcile.Object) bool { return obj != nil })), 6)
		equal(t, "the result", stored[1].(*corev1.ConfigMap).Data["k"], "first")

		r.Fail(ktest.Failure{Verb: "apply", Err: apierrors.NewBadRequest("no")})
		a.run(func(ctx context.Context) error {
			_, err := controller.ApplyAll(ctx, controller.Kinds{r.maps}, numbered(50))
			return err
		})
		wantError(t, a.err, "m0", "m9", "and 40 more")
		_, err := controller.ApplyAll(r.Context(), controller.Kinds{r.maps}, numbered(1))
		wantError(t, err, "needs an owner")
	})
}

func TestApplyAllInstallsAChartInAnyOrderAndPrunesIt(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		namespace, group := r.Namespace()+"-chart", r.Namespace()+".example.com"
		chart := manifests(t,
			`apiVersion: `+group+`/v1, kind: Part, metadata: {name: p, namespace: `+namespace+`}`,
			`apiVersion: v1, kind: ConfigMap, metadata: {name: m, namespace: `+namespace+`}, data: {k: v}`,
			`apiVersion: v1, kind: Namespace, metadata: {name: `+namespace+`}`,
			`apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: parts.`+group+`}, spec: {group: `+group+`, scope: Namespaced,
				names: {kind: Part, plural: parts}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)
		var key atomic.Value
		r.Start(func(m *controller.Manager) error {
			kinds := controller.Kinds{
				controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme), controller.Watch[*corev1.Namespace](m, corev1.AddToScheme), controller.WatchKind(m, chart[3].GroupVersionKind()),
				controller.WatchKind(m, schema.GroupVersionKind{Group: group, Version: "v1", Kind: "Part"}, controller.WatchOptions[*unstructured.Unstructured]{Optional: true}),
			}
			_, err := controller.New(m, Config{Name: "chart", For: controller.Watch[*Widget](m, widget.AddToScheme), Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error {
				kinds.Prune(ctx)
				stored, err := controller.ApplyAll(ctx, kinds, chart[2*(w.Generation-1):], controller.Remote)
				if err != nil {
					t.Errorf("a pass failed: %v", err)
				} else if w.Generation == 1 {
					value, _, _ := unstructured.NestedString(stored[1].Object, "data", "k")
					key.Store(stored[1].GetKind() + " " + value)
				}
				return err
			})})
			return err
		})
		r.create("a")
		equal(t, "the unstructured result", key.Load(), "ConfigMap v")
		r.ClearHistory()
		r.grow("a")
		equal(t, "deletes", strings.Count(fmt.Sprint(r.Writes()), "delete"), 2)
	})
}

func TestPruneNowOfKindsActsOnAKindWithNothingApplied(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			kinds := controller.Kinds{r.maps, controller.Watch[*corev1.Secret](r.manager, corev1.AddToScheme)}
			if w.Generation != 2 {
				_, err := controller.ApplyAll(ctx, kinds, []reconcile.Object{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "s"}}, configMap("m")}[:2-w.Generation/2])
				noError(t, err)
			}
			return errors.Join(kinds.PruneNow(ctx), errors.Waiting("Busy", "not yet"))
		})
		r.create("a")
		r.grow("a")
		r.wantKeys("m", "")
		r.grow("a")
		r.wantKeys("m", "gone")
	})
}

type schemaCounter struct {
	next     http.RoundTripper
	requests *atomic.Int64
}

func (c schemaCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasPrefix(req.URL.Path, "/openapi/") {
		c.requests.Add(1)
	}
	return c.next.RoundTrip(req)
}

func TestTheKindsOfAGroupShareOneRequestForTheirSchemas(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var list []*unstructured.Unstructured
		for _, kind := range []string{"A", "B", "C", "D"} {
			plural := strings.ToLower(kind) + "s"
			ktest.Create(r.Env, manifests(t, `apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: `+plural+`.many.example.com},
				spec: {group: many.example.com, scope: Namespaced, names: {kind: `+kind+`, plural: `+plural+`},
				versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}`)[0])
			list = append(list, manifests(t, `apiVersion: many.example.com/v1, kind: `+kind+`, metadata: {name: child}`)...)
		}
		r.create("a")
		var requests, applied atomic.Int64
		_, stop := r.ownManager(func(next http.RoundTripper) http.RoundTripper { return schemaCounter{next, &requests} }, controller.Options{}, func(m *controller.Manager) {
			var kinds controller.Kinds
			for _, obj := range list {
				kinds = append(kinds, controller.WatchKind(m, obj.GroupVersionKind()))
			}
			noError(t, r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
				_, err := controller.ApplyAll(ctx, kinds, list)
				if err == nil {
					applied.Add(1)
				}
				return err
			})(m))
		})
		defer stop()
		r.Advance(time.Second)
		equal(t, "passes that succeeded", applied.Load(), 1)
		equal(t, "requests", requests.Load(), 1)
	})
}

func TestAppliesShareAFailedRequestForTheirSchema(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var list []*Pool
		for i := range 50 {
			list = append(list, &Pool{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pool", i)}, Spec: poolSpec{Monitor: &poolMonitor{}}})
		}
		r.create("a")
		var down atomic.Bool
		var requests atomic.Int64
		down.Store(true)
		firstPass := make(chan error, 1)
		wrap := func(next http.RoundTripper) http.RoundTripper {
			return schemaCounter{withoutOpenAPI{next, &down}, &requests}
		}
		_, stop := r.ownManager(wrap, controller.Options{}, func(m *controller.Manager) {
			kinds := controller.Kinds{controller.Watch[*Pool](m, addPools)}
			noError(t, r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
				_, err := controller.ApplyAll(ctx, kinds, list)
				firstPass <- err
				return errors.Permanent(err)
			})(m))
		})
		defer stop()
		wantError(t, <-firstPass, "OpenAPI")
		equal(t, "requests", requests.Load(), 1)
	}, ktest.CRDs(poolCRD))
}
