package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
	"github.com/evenkeel-dev/evenkeel/queue"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Config describes a controller. Name, For and Reconciler are required.
type Config[T reconcile.Object] struct {
	// Name names the controller in logs, Events and what it stores, so keep it stable.
	Name string
	// For is the kind whose objects are reconciled.
	For        *Kind[T]
	Reconciler reconcile.Reconciler[T]

	// Finalizer, if set, is stored before an object's first Reconcile. When the
	// object is deleted, its cleanup runs as a pass.
	Finalizer *finalizer.Finalizer[T]
	// ReconcileDeleting has Reconcile called for an object that is being deleted
	// too, once it does not hold Finalizer.
	ReconcileDeleting bool
	// OnGone is called with the last known version of a claimed object that has
	// gone or left the kind's scope, before any pass over a new one of its name. It is not
	// retried, and it misses what goes while the controller is down: use it for
	// state in memory, and a Finalizer for the rest.
	OnGone func(ctx context.Context, last T)

	// Claims says which objects are this controller's. By default all are. The
	// others get no pass and no status. One that holds Finalizer keeps it, and
	// gets cleanup when it is deleted. Two instances that split a kind need
	// different Names and finalizers.
	Claims func(obj T) bool
	// CleanupUnclaimed runs cleanup and removes Finalizer as soon as an object
	// is no longer claimed.
	CleanupUnclaimed bool

	// Conditions points at the object's conditions. If it is set, the loop keeps
	// Ready, Progressing and Degraded as package errors says, and
	// status.observedGeneration if T has it. One that the reconciler sets with
	// conditions.Set overrides the loop's value in that pass, and gets the object's
	// generation. One that it sets by other means stays until it is changed or removed.
	Conditions func(obj T) *[]metav1.Condition
	// Report writes the result of a pass into a status of another shape, just
	// before it is saved. It is not called after a skip or a conflict, and may be
	// called more than once.
	Report func(obj T, err error)

	// FieldManager is the name by which Apply and Prune know their own work. It
	// defaults to Name.
	FieldManager string
	// InheritFields names earlier field managers, such as the binary of a
	// controller that used Create and Update. Apply takes over their fields, once
	// for each child, so that those it does not name are removed. Prune counts the
	// children that they made, and their part of the status is this controller's.
	InheritFields []string
	// KeepPrevious keeps each object's last version for reconcile.Previous.
	KeepPrevious bool

	// Workers is how many passes may run at once. It defaults to [Options.Workers].
	Workers int
	// Timeout is the deadline of a pass. It defaults to 2 min.
	Timeout time.Duration
	// Backoff spaces the retries of an object. It defaults to 10 ms, doubling up to 5 min.
	Backoff queue.Backoff
	// Resync, if set, gives an object a pass this long, plus up to a tenth,
	// after its last one. Use it for drift outside the cluster.
	Resync time.Duration
	// QPS, if set, is how many requests a second the controller's passes may send,
	// in bursts of up to Burst, which defaults to one second's worth.
	QPS   float64
	Burst int
	// PassRate, if set, is how many passes may begin per second, over all objects.
	// Use it to spare an outside service.
	PassRate float64

	// StartAfter names controllers that must have given each of their objects a
	// first pass, successful or not, before this one starts. For one that runs on
	// every replica, its passes as a standby count.
	StartAfter []string
	// EveryReplica runs the controller on standbys too. There, writes fail with
	// [ErrNotLeader], which Reconcile can return like a skip, and neither status
	// nor Events are saved. On election every object gets a pass. It rules out a
	// Finalizer.
	EveryReplica bool
	// Unsharded keeps all of the controller's objects on one leader, in spite of
	// [Options.Shards]. Use it if passes share state in memory. Tasks, and
	// controllers for a [Singleton], always run there.
	Unsharded bool
}

// Controller reconciles the objects of one kind.
type Controller[T reconcile.Object] struct {
	manager *manager.Manager
	inner   *manager.Controller

	_ [0]func() // not comparable, so that a field of any type can be added
}

// New adds a controller to m, before or after m has started.
//
// It refuses a second controller with the same name, with the same finalizer on
// the same kind, or with Conditions on the same kind unless Claims or scopes can
// keep the two apart.
func New[T reconcile.Object](m *Manager, config Config[T]) (*Controller[T], error) {
	err := config.validate()
	if err == nil {
		var inner *manager.Controller
		if inner, err = m.inner().Add(config.untyped(m)); err == nil {
			return &Controller[T]{manager: m.inner(), inner: inner}, nil
		}
	}
	return nil, fmt.Errorf("controller %q: %w", config.Name, err)
}

// Enqueue asks for a pass over an object, for a trigger from outside the
// cluster. It never blocks, and does nothing if there is no such object.
func (c *Controller[T]) Enqueue(namespace, name string) {
	c.inner.Enqueue(object.Key{Namespace: namespace, Name: name})
}

// Remove stops the controller as a stop of the Manager would, with ctx cutting
// the grace period short, and frees its name. Its objects keep their finalizers.
// Do not call it from one of the controller's own passes, which it waits for.
//
// After an error, which names the passes that still run, it can be called again.
func (c *Controller[T]) Remove(ctx context.Context) error { return c.manager.Remove(ctx, c.inner) }

func (c Config[T]) validate() error {
	switch problems := validation.IsQualifiedName(c.Name); {
	case c.Name == "":
		return errors.New("Config.Name is required")
	case len(problems) > 0:
		return fmt.Errorf("Config.Name is not valid: %s", strings.Join(problems, "; "))
	case len(cmp.Or(c.FieldManager, c.Name)) > pass.MaxFieldManager:
		return fmt.Errorf("Config.Name or FieldManager is longer than %d characters", pass.MaxFieldManager)
	case c.For == nil:
		return errors.New("Config.For is required: get it from controller.Watch")
	case c.For.err != nil:
		return c.For.err
	case c.For.inner.Reader.Live:
		return errors.New("Config.For is a Live handle, but a pass gets its object from the cache; pass the handle from Watch, and read with Live in Reconcile")
	case c.For.inner.Reader.Untracked:
		return errors.New("Config.For is an Untracked handle, but a controller follows its own objects; to leave out edits, use When")
	case c.For.inner.Source.Options.Mode == source.Uncached:
		return errors.New("Config.For is uncached, so nothing would start a pass; use mode OnDemand")
	case c.For.inner.Source.Options.Mode == source.MetadataOnly && (c.Conditions != nil || c.Report != nil):
		return errors.New("Config.Conditions and Report need the status, which mode MetadataOnly leaves out; use mode OnDemand")
	case c.For.inner.Source.IsSingleton() && (c.Finalizer != nil || c.Conditions != nil):
		return errors.New("a Singleton has no finalizer and no conditions")
	case c.Conditions != nil && c.conditionsAreLost():
		return errors.New("Config.Conditions does not point into the object's status, so no condition would be saved; return &obj.Status.Conditions, and not the address of a copy")
	case c.Reconciler == nil:
		return errors.New("Config.Reconciler is required")
	case c.tuning().validate() != nil:
		return c.tuning().validate()
	case c.EveryReplica && c.Finalizer != nil:
		return errors.New("Config.EveryReplica rules out a Finalizer, which a standby could not store; give that to a second controller")
	case c.CleanupUnclaimed && (c.Finalizer == nil || c.Claims == nil):
		return errors.New("Config.CleanupUnclaimed needs Finalizer and Claims")
	case c.Finalizer != nil && c.Finalizer.Name != "" && !strings.Contains(c.Finalizer.Name, "/") && c.For.inner.Resource.BuiltIn():
		return fmt.Errorf("finalizer name %q needs a domain on a built-in kind, as in example.com/%[1]s", c.Finalizer.Name)
	case c.Finalizer != nil:
		return c.Finalizer.Validate()
	}
	return nil
}

func (c Config[T]) tuning() Tuning {
	return Tuning{Workers: c.Workers, Timeout: c.Timeout, Resync: c.Resync, Backoff: c.Backoff, QPS: c.QPS, Burst: c.Burst, PassRate: c.PassRate}
}

func (c Config[T]) untyped(m *Manager) loop.Config {
	untyped := loop.Config{
		Name:              c.Name,
		For:               c.For.inner.Plain(),
		Reconcile:         func(ctx context.Context, obj object.Object) error { return c.Reconciler.Reconcile(ctx, obj.(T)) },
		ReconcileDeleting: c.ReconcileDeleting,
		CleanupUnclaimed:  c.CleanupUnclaimed,
		Workers:           m.inner().Options().Workers,
		Timeout:           2 * time.Minute,
		Predicate:         c.For.inner.Reader.Predicate,
		FieldManager:      cmp.Or(c.FieldManager, c.Name),
		Inherit:           slices.Clone(c.InheritFields),
		KeepPrevious:      c.KeepPrevious,
		StartAfter:        slices.Clone(c.StartAfter),
		EveryReplica:      c.EveryReplica,
		Unsharded:         c.Unsharded,
	}
	if len(untyped.Inherit) > 0 { // An Apply still takes over the fields that were set aside under this name.
		untyped.Inherit = append(untyped.Inherit, pass.InheritedManager(untyped.FieldManager))
	}
	c.tuning().apply(&untyped)
	if f := c.Finalizer; f != nil {
		untyped.Finalizer = &finalizer.Finalizer[object.Object]{Name: f.Name, Retired: slices.Clone(f.Retired)}
		if f.Cleanup != nil {
			untyped.Finalizer.Cleanup = func(ctx context.Context, obj object.Object) error { return f.Cleanup(ctx, obj.(T)) }
		}
	}
	if c.OnGone != nil {
		untyped.OnGone = func(ctx context.Context, obj object.Object) { c.OnGone(ctx, obj.(T)) }
	}
	if c.Claims != nil {
		untyped.Claims = func(obj object.Object) bool { return c.Claims(obj.(T)) }
	}
	if c.Conditions != nil {
		untyped.Conditions = func(obj object.Object) *[]metav1.Condition { return c.Conditions(obj.(T)) }
	}
	if c.Report != nil {
		untyped.Report = func(obj object.Object, err error) { c.Report(obj.(T), err) }
	}
	return untyped
}
