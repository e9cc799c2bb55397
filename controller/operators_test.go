package controller_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// alsoWatch is a Setup that declares one more kind.
func alsoWatch[T reconcile.Object](k **controller.Kind[T], addToScheme func(*runtime.Scheme) error) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		*k = controller.Watch[T](m, addToScheme)
		return nil
	}
}

func secretWith(name, key, value string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name}, StringData: map[string]string{key: value}}
}

func (r *rig) secretData(name string) string {
	r.t.Helper()
	return fmt.Sprintf("%s", ktest.Get[*corev1.Secret](r.Env, name).Data)
}

func TestAnOperatorGeneratesAPasswordOnceAndKeepsOutputThatDiffersOnEveryRun(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var secrets *controller.Kind[*corev1.Secret]
		r.Start(alsoWatch(&secrets, corev1.AddToScheme), r.setup(Config{}, func(ctx context.Context, w *Widget) error {
			_, err := secrets.Get(ctx, w.Namespace, "password")
			if apierrors.IsNotFound(err) {
				_, err = secrets.Create(ctx, secretWith("password", "password", rand.String(20)))
			}
			if err != nil {
				return err
			}
			secrets.Prune(ctx)
			name := fmt.Sprint("keystore-", w.Spec.Size)
			keystore, err := secrets.Get(ctx, w.Namespace, name)
			if apierrors.IsNotFound(err) {
				_, _, err = secrets.Apply(ctx, secretWith(name, "salted", rand.String(20)))
			} else if err == nil {
				secrets.Keep(ctx, keystore)
			}
			return err
		}))
		r.create("a")
		password := r.secretData("password")
		r.Restart()
		r.wantWrites(2)
		r.grow("a")
		equal(t, "password", r.secretData("password"), password)
		equal(t, "the old keystore exists", ktest.Exists[*corev1.Secret](r.Env, "keystore-0"), false)
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "Secrets left", len(ktest.List[*corev1.Secret](r.Env)), 0)
	})
}

func TestAnOperatorMergesKeysIntoAUsersSecretAndWithdrawsThem(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		ktest.Create(r.Env, secretWith("users", "own", "1"))
		var secrets *controller.Kind[*corev1.Secret]
		withdraw := finalizer.New(finalizerName, func(ctx context.Context, w *Widget) error {
			return secrets.Withdraw(ctx, w.Namespace, "users")
		})
		r.Start(alsoWatch(&secrets, corev1.AddToScheme), r.setup(Config{Finalizer: withdraw}, func(ctx context.Context, w *Widget) error {
			_, _, err := secrets.Apply(ctx, secretWith("users", w.Name, "2"), controller.Unowned)
			return err
		}))
		r.create("a")
		r.create("b")
		equal(t, "data", r.secretData("users"), "map[a:2 b:2 own:1]")
		equal(t, "owners", len(ktest.Get[*corev1.Secret](r.Env, "users").OwnerReferences), 0)
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "data without a", r.secretData("users"), "map[b:2 own:1]")
		ktest.Delete[*Widget](r.Env, "b")
		equal(t, "data without both", r.secretData("users"), "map[own:1]")
		r.wantNoErrorLogged()
	})
}

func TestAnOperatorAdoptsWhatHasNoController(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		ktest.Create(r.Env, configMap("copy", "own", "1"))
		r.start(withConditions(), r.applyingIn(r.Namespace(), controller.Adopt))
		w := r.create("a")
		equal(t, "is a child", metav1.IsControlledBy(ktest.Get[*corev1.ConfigMap](r.Env, "copy"), w), true)
		equal(t, "reason of a second adopter", ready(r.create("b")).Reason, "NotOwned")
		equal(t, "data", r.data("copy"), "map[from:a own:1]")
	})
}

func TestAGatewayPatchesItsRoutesAndReportsInTheirStatus(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		route := widget.New("route")
		route.Status.Parts = []widget.Part{{Name: "another-gateway"}}
		ktest.Create(r.Env, route)
		r.start(Config{Claims: func(w *Widget) bool { return w.Name == "gateway" }}, func(ctx context.Context, gateway *Widget) error {
			route, err := r.widgets.Get(ctx, gateway.Namespace, "route")
			if err != nil || route.Labels["gateway"] != "" {
				return err
			}
			if _, err = r.widgets.UpdateStatus(ctx, route, func(route *Widget) error {
				route.Status.Parts = append(route.Status.Parts, widget.Part{Name: gateway.Name})
				return nil
			}); err != nil {
				return err
			}
			_, err = r.widgets.Patch(ctx, route, types.MergePatchType, []byte(`{"metadata":{"labels":{"gateway":"ours"}}}`))
			return err
		})
		r.create("gateway")
		route = r.get("route")
		equal(t, "parents", fmt.Sprint(route.Status.Parts), "[{another-gateway 0} {gateway 0}]")
		equal(t, "label", route.Labels["gateway"], "ours")
	})
}

func TestAnOperatorReplacesAStatefulSetButNotItsPods(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var sets *controller.Kind[*appsv1.StatefulSet]
		r.Start(alsoWatch(&sets, appsv1.AddToScheme), r.setup(Config{}, func(ctx context.Context, w *Widget) error {
			pod := podTemplate(0)
			want := &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
				ServiceName: fmt.Sprint("db", w.Spec.Size), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}, Template: pod,
			}}
			if live, err := sets.Get(ctx, w.Namespace, "db"); err == nil && live.Spec.ServiceName != want.Spec.ServiceName {
				return sets.Delete(ctx, live, controller.DeleteOptions{PropagationPolicy: metav1.DeletePropagationOrphan})
			}
			_, _, err := sets.Apply(ctx, want)
			return err
		}))
		r.create("a")
		first := ktest.Get[*appsv1.StatefulSet](r.Env, "db")
		ktest.Create(r.Env, &corev1.Pod{Spec: first.Spec.Template.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: "db-0", OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(first, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))},
		}})
		r.grow("a")
		second := ktest.Get[*appsv1.StatefulSet](r.Env, "db")
		equal(t, "replaced", second.UID != first.UID && second.Spec.ServiceName == "db1", true)
		equal(t, "the Pod exists", ktest.Exists[*corev1.Pod](r.Env, "db-0"), true)
	})
}

func TestAnOperatorRecordsAnIDBeforeItsNextOutsideCall(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var calls notebook
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if w.Status.Note == "" {
				calls.add("allocate")
				saved, err := r.widgets.UpdateStatus(ctx, w, func(w *Widget) error {
					w.Status.Note = "id-1"
					return nil
				})
				if err != nil {
					return err
				}
				stored, err := r.raw().Get(ctx, w.Name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				calls.add("attach", saved.Status.Note, "with", stored.Object["status"].(map[string]any)["note"], "stored")
			}
			w.Status.Phase = "Attached"
			return nil
		})
		w := r.create("a")
		equal(t, "calls", calls.String(), "allocate; attach id-1 with id-1 stored")
		equal(t, "status", w.Status.Note+" "+w.Status.Phase+" "+triple(w.Status.Conditions), "id-1 Attached TFF")
	})
}

func TestAGeneratedClientWritesOnlyWhenItsManagerMay(t *testing.T) {
	onMemorySite(t, func(s *site) {
		first, second := s.candidate(), s.candidate()
		create := func(r *replica) error {
			_, err := corev1client.NewForConfigOrDie(r.RESTConfig()).ConfigMaps(s.namespace).Create(s.Context(), configMap(rand.String(9)), metav1.CreateOptions{})
			return err
		}
		first.lead()
		second.start()
		noError(s, create(first))
		equal(s, "the standby is refused", errors.Is(create(second), controller.ErrNotLeader), true)
		noError(s, first.stop())
		s.await("the handover", second.leads)
		equal(s, "the stopped one is refused", create(first) != nil, true)
		noError(s, create(second))
	})
}

func TestAnOperatorIgnoresLeaseRenewalsAndReadsWithoutSubscribing(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		type Lease = coordinationv1.Lease
		ktest.Create(r.Env, &Lease{ObjectMeta: metav1.ObjectMeta{Name: "l"}, Spec: coordinationv1.LeaseSpec{HolderIdentity: new("x")}})
		ktest.Create(r.Env, configMap("hints"))
		var holders *controller.Kind[*Lease]
		r.Start(func(m *controller.Manager) error {
			holders = controller.Watch[*Lease](m, coordinationv1.AddToScheme).When(func(before, after *Lease) bool {
				return *before.Spec.HolderIdentity != *after.Spec.HolderIdentity
			})
			return nil
		}, r.setup(Config{}, func(ctx context.Context, w *Widget) error {
			_, leaseErr := holders.Get(ctx, w.Namespace, "l")
			_, err := r.maps.Untracked().Get(ctx, w.Namespace, "hints")
			return errors.Join(leaseErr, err)
		}))
		r.create("a")
		ktest.Edit(r.Env, "l", func(l *Lease) { l.Spec.RenewTime = new(metav1.NowMicro()) })
		ktest.Edit(r.Env, "hints", touch)
		r.wantPasses("a", 1)
		ktest.Edit(r.Env, "l", func(l *Lease) { l.Spec.HolderIdentity = new("y") })
		r.wantPasses("a", 2)
	})
}

func TestAnOperatorSparesAFailingOutsideService(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(50)
		var calls atomic.Int32
		r := s.replica(controller.Options{})
		r.control("widget", Config{PassRate: 2}, func(context.Context, *Widget) error {
			calls.Add(1)
			return errors.New("the service is down")
		})
		r.start()
		elapse(time.Minute)
		if n := calls.Load(); n < 115 || n > 125 {
			s.Errorf("%d calls in a minute, want about 120", n)
		}
	})
}

// proxy builds one configuration from all Widgets, serves it, and publishes it.
func (r *replica) proxy(everyReplica bool) (served *atomic.Value) {
	served = &atomic.Value{}
	routes, maps := r.widgets(), r.maps()
	_, err := controller.New(r.Manager, controller.Config[*metav1.PartialObjectMetadata]{
		Name: "proxy", For: controller.Singleton(r.Manager), EveryReplica: everyReplica,
		Reconciler: reconcile.Func[*metav1.PartialObjectMetadata](func(ctx context.Context, _ *metav1.PartialObjectMetadata) error {
			all, err := routes.List(ctx, controller.Query{})
			if err != nil {
				return err
			}
			var config strings.Builder
			for _, route := range all {
				config.WriteString(route.Name + ";")
			}
			served.Store(config.String())
			_, _, err = maps.Apply(ctx, mapIn(r.site.namespace, "proxy", "routes", config.String()), controller.Unowned)
			return err
		}),
	})
	noError(r.site, err)
	return served
}

func (s *site) wantPublished(want string) {
	s.Helper()
	elapse(time.Minute)
	m, err := s.core.ConfigMaps(s.namespace).Get(s.Context(), "proxy", metav1.GetOptions{})
	noError(s, err)
	equal(s, "published routes", m.Data["routes"], want)
}

func TestAProxyBuildsOneConfigFromAllRoutes(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.proxy(false)
		r.start()
		s.wantPublished("")
		s.create("a", "b")
		s.wantPublished("a;b;")
		noError(s, s.widgets().Delete(s.Context(), "a", metav1.DeleteOptions{}))
		s.wantPublished("b;")
	})
}

func TestEveryReplicaServesTheConfigAndOnlyTheLeaderPublishesIt(t *testing.T) {
	onMemorySite(t, func(s *site) {
		first, second := s.candidate(), s.candidate()
		served := second.proxy(true)
		first.lead() // It has no controller, so only an election can get the config published.
		second.start()
		s.create("a")
		elapse(time.Minute)
		equal(s, "served by the standby", served.Load(), any("a;"))
		equal(s, "writes of the standby", len(second.writes()), 0)
		noError(s, first.stop())
		s.wantPublished("a;")
	})
}

func TestAnEmitterSeesOldAndNewVersionsAndTheLastOneOfADeletedObject(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var emitted notebook
		var down atomic.Bool
		r.start(Config{KeepPrevious: true, OnGone: func(_ context.Context, last *Widget) { emitted.add("deleted at", last.Spec.Size) }},
			func(ctx context.Context, w *Widget) error {
				switch previous, ok := reconcile.Previous[*Widget](ctx); {
				case down.Load():
					return errors.New("the sink is down")
				case !ok:
					emitted.add("found")
				case previous.Spec.Size != w.Spec.Size:
					emitted.add(previous.Spec.Size, "to", w.Spec.Size)
				}
				return nil
			})
		r.create("a")
		r.grow("a")
		down.Store(true)
		r.grow("a")
		down.Store(false)
		r.grow("a")
		ktest.Delete[*Widget](r.Env, "a")
		r.create("a")
		equal(t, "emitted", emitted.String(), "found; 0 to 1; 1 to 3; deleted at 3; found")
	})
}
