// Package host starts, changes and stops controllers as their objects change.
package host

import (
	"context"
	"encoding/base64"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/parents"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
	"github.com/evenkeel-dev/evenkeel/queue"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Options configure the host. Begin with [Defaults].
type Options struct {
	// Selector says which controller objects to serve. It is nil for all.
	Selector labels.Selector
	// DiscoveryInterval is the longest wait for news of a CRD or of a hook's credentials.
	DiscoveryInterval time.Duration
	Parents           parents.Options
	Hooks             webhook.Options
}

// Defaults returns the options that no flag has changed.
func Defaults() Options {
	return Options{
		DiscoveryInterval: 30 * time.Second,
		Parents: parents.Options{
			Resync: 30 * time.Minute, FieldManager: "metacontroller", RevisionNamespace: metav1.NamespaceDefault,
			EventsQPS: 1.0 / 300, EventsBurst: 25,
		},
		Hooks: webhook.Options{MaxAnswer: 32 << 20},
	}
}

// host is what the controllers of both kinds share.
type host struct {
	Options
	manager *controller.Manager
	catalog *resource.Catalog
	metrics webhook.Metrics
	// credentials has Secrets and ConfigMaps, by kind.
	credentials map[string]*controller.Kind[*unstructured.Unstructured]
	// composites wakes a reader only for a change of spec.
	composites *controller.Kind[*api.CompositeController]
	// running has an *instance for each key. Only that object's passes change it.
	running sync.Map
}

type key struct{ kind, name string }

// Setup adds the host to m.
func (o Options) Setup(m *controller.Manager) (err error) {
	h := &host{Options: o, manager: m, credentials: map[string]*controller.Kind[*unstructured.Unstructured]{}}
	if h.catalog, err = resource.NewCatalog(m); err != nil {
		return err
	}
	if h.metrics, err = webhook.NewMetrics(app.MonitorOf(m).Registry(), protocol.Sync, protocol.Finalize, protocol.Customize); err != nil {
		return err
	}
	for _, kind := range []string{"Secret", "ConfigMap"} { // Uncached, or a few credentials would cost a cache of them all.
		h.credentials[kind] = controller.WatchKind(m, schema.GroupVersionKind{Version: "v1", Kind: kind}, controller.WatchOptions[*unstructured.Unstructured]{
			Mode: controller.Uncached, Namespaces: []string{metav1.NamespaceAll}, Optional: true, KeepManagedFields: true, Poll: o.DiscoveryInterval,
		})
	}
	composites := watch[*api.CompositeController](h)
	h.composites = composites.When(func(before, after *api.CompositeController) bool { return before.Generation != after.Generation })
	return errors.Join(
		serve(h, composites, api.CompositeKind, "composite-metacontroller"),
		serve(h, watch[*api.DecoratorController](h), api.DecoratorKind, "decorator-metacontroller"),
		m.AddTask(controller.Task{Name: "metacontroller-term", Run: h.lead}),
	)
}

type definition interface {
	reconcile.Object
	Shared() *api.Controller
}

func watch[T definition](h *host) *controller.Kind[T] {
	return controller.Watch(h.manager, api.AddToScheme, controller.WatchOptions[T]{Labels: h.Selector, KeepManagedFields: true})
}

func serve[T definition](h *host, objects *controller.Kind[T], kind, name string) (err error) {
	var loop *controller.Controller[T]
	loop, err = controller.New(h.manager, controller.Config[T]{
		Name: name,
		For:  objects,
		Reconciler: reconcile.Func[T](func(ctx context.Context, obj T) error {
			name := obj.GetName()
			return h.reconcile(ctx, key{kind, name}, obj.Shared(), func() { loop.Enqueue("", name) })
		}),
		OnGone: func(ctx context.Context, last T) {
			if err := h.stop(ctx, key{kind, last.GetName()}); err != nil {
				logr.FromContextOrDiscard(ctx).Error(err, "Cannot stop the controller")
			}
			h.metrics.Forget(kind, last.GetName())
		},
		Conditions: func(obj T) *[]metav1.Condition { return &obj.Shared().Status.Conditions },
		// A standby follows the definitions too. So its caches are warm, and it never leads with one that is gone.
		EveryReplica: true,
		Unsharded:    true,
		Resync:       h.DiscoveryInterval,
		Backoff:      queue.Backoff{Base: min(100*time.Millisecond, h.DiscoveryInterval), Max: h.DiscoveryInterval},
	})
	return err
}

// lead waits for a stop or the loss of the lease, and lets go of what only a leader needs.
func (h *host) lead(ctx context.Context) error {
	<-ctx.Done()
	for _, running := range h.running.Range {
		running.(*instance).Forget()
		running.(*instance).closeConnections()
	}
	return nil
}

// read is a webhook.Reader.
func (h *host) read(ctx context.Context, kind string, ref api.Ref) (string, error) {
	obj, err := h.credentials[kind].Get(ctx, ref.Namespace, ref.Name)
	if err != nil {
		return "", unreadable{fmt.Errorf("cannot read %s %s/%s: %w", kind, ref.Namespace, ref.Name, err)}
	}
	value, found, _ := unstructured.NestedString(obj.Object, "data", ref.Key)
	encoded := kind == "Secret"
	if !found {
		value, found, _ = unstructured.NestedString(obj.Object, "binaryData", ref.Key)
		encoded = true
	}
	if !found {
		return "", unreadable{fmt.Errorf("%s %s/%s has no key %q", kind, ref.Namespace, ref.Name, ref.Key)}
	} else if !encoded {
		return value, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(value)
	return string(decoded), err
}

// unreadable is a credential that may be there at the next try.
type unreadable struct{ error }
