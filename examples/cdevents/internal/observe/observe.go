// Package observe watches workloads, and fills the outboxes of their services.
//
// A service gets its passes through its record, because that is the one object
// which is still there when the Deployment or the Pods have gone, even if they
// went while the program was down. Deployments and Pods only open records.
package observe

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/detect"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/naming"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Config says what to watch, and where to keep the records.
type Config struct {
	Store      record.Store
	Records    *controller.Kind[*corev1.ConfigMap]
	MaxPending int
	// Deployments and Pods are nil to select all.
	Deployments, Pods labels.Selector
	Rules             *detect.Rules
	Templates         *naming.Templates
}

type observer struct {
	Config
	started     time.Time
	deployments *controller.Kind[*appsv1.Deployment]
	replicaSets *controller.Kind[*appsv1.ReplicaSet]
	// suspects is the part of replicas that can open an incident. It spares a
	// service that is well a pass for each change to a Pod.
	replicas, suspects *controller.Index[*corev1.Pod, workload.Key]
	// homeless is set if the last create found no namespace.
	homeless atomic.Bool
}

// Setup adds the controllers to m.
func Setup(m *controller.Manager, config Config) error {
	pods := controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.Pod]{Labels: config.Pods, Transform: workload.ShrinkPod})
	o := &observer{
		Config:  config,
		started: time.Now(),
		deployments: controller.Watch(m, appsv1.AddToScheme, controller.WatchOptions[*appsv1.Deployment]{
			Labels: config.Deployments, Transform: workload.ShrinkDeployment,
		}),
		// They outnumber Deployments ten to one, and are needed once for each rollout.
		replicaSets: controller.Watch(m, appsv1.AddToScheme, controller.WatchOptions[*appsv1.ReplicaSet]{Mode: controller.Uncached}).Untracked(),
		replicas:    controller.NewIndex(pods, func(pod *corev1.Pod) []workload.Key { return []workload.Key{workload.OfPod(pod)} }),
		suspects: controller.NewIndex(pods, func(pod *corev1.Pod) []workload.Key {
			if !workload.Suspect(pod) {
				return nil
			}
			return []workload.Key{workload.OfPod(pod)}
		}),
	}
	app.MonitorOf(m).AddReadinessCheck(o.ready)
	return errors.Join(
		add(m, "installation", controller.Singleton(m), nil, o.install),
		add(m, "deployments", o.deployments, nil, func(ctx context.Context, d *appsv1.Deployment) error {
			return o.open(ctx, workload.OfDeployment(d), nil)
		}),
		add(m, "pods", pods, workload.Suspect, func(ctx context.Context, pod *corev1.Pod) error {
			return o.open(ctx, workload.OfPod(pod), pod)
		}),
		add(m, "services", o.Records, o.Store.Holds, o.advance),
	)
}

// add opts out of shards, which would put a label on each Deployment and Pod.
func add[T reconcile.Object](m *controller.Manager, name string, kind *controller.Kind[T], claims func(T) bool, f reconcile.Func[T]) error {
	_, err := controller.New(m, controller.Config[T]{Name: name, For: kind, Claims: claims, Reconciler: f, Unsharded: true})
	return err
}

// install stores the time of the first start, which divides history from news.
func (o *observer) install(ctx context.Context, _ *metav1.PartialObjectMetadata) error {
	_, err := o.Records.Get(ctx, o.Store.Namespace, o.Store.InstallationName())
	if apierrors.IsNotFound(err) {
		return o.create(ctx, o.Store.NewInstallation(o.started))
	}
	return err
}

// ready fails while nothing can be stored. A watch does not tell: it works in a
// namespace that does not exist.
func (o *observer) ready(ctx context.Context) error {
	if !o.homeless.Load() {
		return nil
	}
	// A later leader may have found the namespace.
	if _, err := o.Records.Get(ctx, o.Store.Namespace, o.Store.InstallationName()); err != nil {
		return errors.New("the state namespace does not exist; see the log")
	}
	return nil
}

// open makes the record of a service that has none, and needs one. If pod is
// set, that is only for its sake, so that n suspects do not cost n² reads.
func (o *observer) open(ctx context.Context, key workload.Key, pod *corev1.Pod) error {
	existence := o.Records.When(func(_, _ *corev1.ConfigMap) bool { return false })
	if _, err := existence.Get(ctx, o.Store.Namespace, o.Store.Name(key)); !apierrors.IsNotFound(err) {
		return err
	}
	view, err := o.view(ctx, key)
	if err != nil {
		return err
	}
	if pod != nil {
		view.Pods = []*corev1.Pod{pod}
	}
	state := record.State{Service: key}
	result, err := o.Rules.Advance(&state, view)
	if err != nil || state.Idle() {
		return err
	}
	cm := o.Store.New(key)
	if err := record.Write(cm, state, result.Events); err != nil {
		return err
	}
	return o.create(ctx, cm)
}

func (o *observer) create(ctx context.Context, cm *corev1.ConfigMap) error {
	_, err := o.Records.Create(ctx, cm, controller.Unowned)
	o.homeless.Store(apierrors.IsNotFound(err))
	if apierrors.IsAlreadyExists(err) { // Another replica of the service was first.
		return nil
	}
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; create that namespace, or name another with --state-namespace", err)
	}
	return err
}

// advance is a service's pass, and the only one that changes its state.
func (o *observer) advance(ctx context.Context, cm *corev1.ConfigMap) error {
	state, err := o.Store.Read(cm)
	if err != nil {
		return err
	}
	if record.Full(cm, o.MaxPending) {
		// Dropping events could leave an incident open for ever. To stop looking
		// loses only what comes and goes before the next delivery wakes this pass.
		logr.FromContextOrDiscard(ctx).Info("The outbox is full, so the service is not followed until the sink takes an event",
			"service", state.Service.String(), "waiting", record.Pending(cm))
		return nil
	}
	view, err := o.view(ctx, state.Service)
	if err != nil {
		return err
	}
	pods := o.suspects
	if state.PodIncident != nil {
		pods = o.replicas
	}
	if view.Pods, err = pods.Lookup(ctx, state.Service); err != nil {
		return err
	}
	result, err := o.Rules.Advance(&state, view)
	if err != nil {
		return err
	}
	if !result.Recheck.IsZero() {
		reconcile.Again(ctx, result.Recheck.Sub(view.Now))
	}
	if state.Idle() && len(result.Events) == 0 && record.Pending(cm) == 0 {
		return o.Records.Delete(ctx, cm)
	}
	_, err = o.Records.Update(ctx, cm, func(latest *corev1.ConfigMap) error {
		if !record.SameState(cm, latest) {
			return nil // That change brings another pass.
		}
		return record.Write(latest, state, result.Events)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
