package peers_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlreconcile "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{"testdata"}}}

func TestMain(m *testing.M) {
	ctrl.SetLogger(logr.FromSlogHandler(slog.DiscardHandler))
	goleak.VerifyTestMain(plane.StopAfter(m))
}

func embed(mgr ctrl.Manager, setup func(*controller.Manager) error) error {
	m, err := controller.NewManager(mgr.GetConfig(), controller.Options{Logger: mgr.GetLogger()})
	if err != nil {
		return err
	}
	metrics.Registry = app.MonitorOf(m).MergedWith(metrics.Registry)
	if err := m.Setup(setup); err != nil {
		return err
	}
	return mgr.Add(manager.RunnableFunc(m.Run))
}

// publisher is the controller that has moved to evenkeel.
func publisher(replica string) func(*controller.Manager) error {
	return func(m *controller.Manager) error {
		pages := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
		_, err := controller.New(m, controller.Config[*Guestbook]{
			Name: "publisher",
			For:  controller.Watch[*Guestbook](m, AddToScheme),
			Reconciler: reconcile.Func[*Guestbook](func(ctx context.Context, g *Guestbook) error {
				page := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: g.Name}, Data: map[string]string{"title": g.Spec.Title}}
				if _, _, err := pages.Apply(ctx, page); err != nil {
					return err
				}
				g.Status.PublishedBy = replica
				return nil
			}),
		})
		return err
	}
}

// addCounter adds the controller that has not moved.
func addCounter(mgr ctrl.Manager, replica string) error {
	c := mgr.GetClient()
	return ctrl.NewControllerManagedBy(mgr).Named("counter-" + replica).For(&Guestbook{}).
		Complete(ctrlreconcile.AsReconciler(c, counter{c, replica}))
}

type counter struct {
	client.Client
	replica string
}

func (c counter) Reconcile(ctx context.Context, g *Guestbook) (ctrl.Result, error) {
	if g.Status.CountedBy == c.replica {
		return ctrl.Result{}, nil
	}
	g.Status.CountedBy = c.replica
	return ctrl.Result{}, c.Status().Update(ctx, g)
}

// replica is one process of the operator.
type replica struct {
	campaigns, writes atomic.Int32
	stop              func() error
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func startReplica(t *testing.T, config *rest.Config, scheme *runtime.Scheme, namespace, name string) *replica {
	r := &replica{}
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, "/leases") {
				r.campaigns.Add(1)
			} else if req.Method != http.MethodGet {
				r.writes.Add(1)
			}
			return next.RoundTrip(req)
		})
	})
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme: scheme, Metrics: metricsserver.Options{BindAddress: "0"},
		Controller:     ctrlconfig.Controller{SkipNameValidation: new(true)}, // Names are global, and -count repeats them.
		LeaderElection: true, LeaderElectionNamespace: namespace, LeaderElectionID: "guestbook",
		LeaderElectionReleaseOnCancel: true, RetryPeriod: new(200 * time.Millisecond),
	})
	noError(t, err)
	noError(t, addCounter(mgr, name))
	restoreRegistry(t)
	noError(t, embed(mgr, publisher(name)))

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- mgr.Start(ctx) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-done
	})
	t.Cleanup(func() { noError(t, r.stop()) })
	return r
}

func TestEvenkeelRunsInsideAControllerRuntimeManagerUnderItsLease(t *testing.T) {
	cp, ctx, scheme := plane.Get(t), t.Context(), runtime.NewScheme()
	namespace := cp.Namespace(t)
	noError(t, errors.Join(AddToScheme(scheme), corev1.AddToScheme(scheme)))
	c, err := client.New(cp.Config(), client.Options{Scheme: scheme})
	noError(t, err)

	g := &Guestbook{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "g"}}
	noError(t, c.Create(ctx, g))
	retitle := func(title, leader string) {
		t.Helper()
		before := g.DeepCopyObject().(*Guestbook)
		g.Spec.Title = title
		noError(t, c.Patch(ctx, g, client.MergeFrom(before)))
		await(t, "both controllers of replica "+leader, func() bool {
			key, page := client.ObjectKeyFromObject(g), &corev1.ConfigMap{}
			return c.Get(ctx, key, g) == nil && g.Status == GuestbookStatus{PublishedBy: leader, CountedBy: leader} &&
				c.Get(ctx, key, page) == nil && page.Data["title"] == title && metav1.IsControlledBy(page, g)
		})
	}

	first := startReplica(t, cp.Config(), scheme, namespace, "first")
	retitle("one", "first")
	second := startReplica(t, cp.Config(), scheme, namespace, "second")
	await(t, "the standby to lose several campaigns", func() bool { return second.campaigns.Load() >= 5 })
	if n := second.writes.Load(); n > 0 {
		t.Fatalf("the standby sent %d writes at its start", n)
	}
	retitle("two", "first")
	if n := second.writes.Load(); n > 0 {
		t.Fatalf("the standby sent %d writes after an edit", n)
	}
	noError(t, first.stop())
	retitle("three", "second")
}

// restoreRegistry undoes what embed does to controller-runtime's global, when the test ends.
func restoreRegistry(t *testing.T) {
	before := metrics.Registry
	t.Cleanup(func() { metrics.Registry = before })
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return holds(), nil }) != nil {
		t.Fatalf("gave up waiting for %s", what)
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
