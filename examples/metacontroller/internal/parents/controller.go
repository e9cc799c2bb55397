// Package parents runs one CompositeController or DecoratorController: it gives
// passes to that controller's parents.
package parents

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/children"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/related"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/rollout"
)

// Options are the same for every controller.
type Options struct {
	// Resync is the longest time between two passes over a parent. 0 sets no limit.
	Resync time.Duration
	// ServerSide writes children with server-side apply.
	ServerSide   bool
	FieldManager string
	// RevisionNamespace holds the ControllerRevisions of cluster-scoped parents.
	RevisionNamespace string
	// EventsQPS and EventsBurst limit the Events about each parent.
	EventsQPS   float64
	EventsBurst int
}

// Definition is all that makes one controller.
type Definition struct {
	Kind, Name string
	// Object is the controller object, as hooks get it.
	Object json.RawMessage
	Spec   api.Spec
	// Each hook may be nil.
	Sync, Finalize, Customize *protocol.Hook
	// Rivals are the controllers with which it must share no parent.
	Rivals []Rival
	// Changed is called when [Controller.Failure] has a new answer.
	Changed func()
}

// Controller is one definition at work.
type Controller struct {
	Definition
	options Options
	targets []*target
	rules   children.Rules
	history *rollout.History // nil unless a kind rolls
	finder  *related.Finder  // nil without a customize hook
	watched []resource.Kind
	loops   []*controller.Controller[*unstructured.Unstructured]

	memories memories
	health   health
}

// New watches the kinds that d names. Close ends that.
func New(ctx context.Context, catalog *resource.Catalog, d Definition, options Options) (*Controller, error) {
	c := &Controller{Definition: d, options: options, health: health{changed: d.Changed}}
	c.rules = children.Rules{GenerateSelector: d.Spec.GenerateSelector, ServerSide: options.ServerSide, FieldManager: options.FieldManager}
	if d.Spec.Decorator {
		c.rules.Decorator = d.Name
	}
	if d.Customize != nil {
		c.finder = &related.Finder{Hook: d.Customize, Controller: d.Object, Catalog: catalog}
	}
	watch := func(rule api.Rule) (resource.Kind, error) {
		k, err := catalog.Watch(ctx, rule)
		if err == nil {
			c.watched = append(c.watched, k)
		}
		return k, err
	}
	err := c.watchParents(watch)
	if err == nil {
		err = c.watchChildren(watch)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Controller) watchParents(watch func(api.Rule) (resource.Kind, error)) error {
	for _, rule := range c.Spec.Parents {
		k, err := watch(rule.Rule)
		if err != nil {
			return err
		} else if !k.HasStatus && !c.Spec.Decorator {
			return errors.WithReason(fmt.Errorf("%s has no status subresource; add subresources.status to its CRD", rule.Rule), "NoStatusSubresource")
		}
		t := &target{Controller: c, kind: k, ignoreStatus: rule.IgnoreStatusChanges}
		if t.scope, err = scopeOf(rule); err != nil {
			return Invalid(fmt.Errorf("a selector of %s: %w", rule.Rule, err))
		}
		c.targets = append(slices.DeleteFunc(c.targets, func(other *target) bool { return other.kind.GVK.GroupKind() == k.GVK.GroupKind() }), t)
	}
	return nil
}

// Invalid marks a mistake that only an edit of the spec can mend.
func Invalid(err error) error { return errors.WithReason(errors.Permanent(err), "InvalidSpec") }

func (c *Controller) watchChildren(watch func(api.Rule) (resource.Kind, error)) error {
	declare := func(rule api.ChildRule) (*children.Kind, error) {
		k, err := watch(rule.Rule)
		child := &children.Kind{Kind: k, UpdateStrategy: rule.UpdateStrategy}
		if err == nil && !c.Spec.Decorator {
			child.IndexOrphans(c.targets[0].kind.Namespaced)
		}
		return child, err
	}
	for _, rule := range c.Spec.Children {
		k, err := declare(rule)
		if err != nil {
			return err
		}
		c.rules.Kinds = append(slices.DeleteFunc(c.rules.Kinds, func(other *children.Kind) bool { return other.GVK.GroupKind() == k.GVK.GroupKind() }), k)
	}
	if !slices.ContainsFunc(c.rules.Kinds, func(k *children.Kind) bool { return k.Method.Rolls() }) {
		return nil
	}
	revisions, err := declare(api.ChildRule{Rule: rollout.Rule})
	c.history = &rollout.History{Kind: revisions, Parents: c.targets[0].kind.Info, FieldPaths: c.Spec.Parents[0].RevisionHistory.FieldPaths, Namespace: c.options.RevisionNamespace}
	if len(c.history.FieldPaths) == 0 {
		c.history.FieldPaths = []string{"spec"}
	}
	return err
}

// Start adds a loop to m for each kind of parent. Call Stop even if it fails.
func (c *Controller) Start(m *controller.Manager) error {
	for i, t := range c.targets {
		name := c.Kind + "-" + c.Name
		if i > 0 { // No object's name has an underscore, so this is no other controller's.
			name += fmt.Sprint("_", i+1)
		}
		loop, err := controller.New(m, t.config(shorten(name)))
		if err != nil {
			return Invalid(err)
		}
		c.loops = append(c.loops, loop)
	}
	return nil
}

// shorten fits name into the 63 characters of a loop's name.
func shorten(name string) string {
	if len(name) <= 63 {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s_%x", name[:50], sum[:6])
}

func (c *Controller) finalizerName() string { return finalizerOf(c.Kind, c.Name) }

func finalizerOf(kind, name string) string {
	return "metacontroller.io/" + strings.ToLower(kind) + "-" + name
}

// Stop ends the passes, and cancels those that still run when ctx ends. After an
// error it can be called again.
func (c *Controller) Stop(ctx context.Context) error {
	var errs []error
	for _, loop := range c.loops {
		errs = append(errs, loop.Remove(ctx))
	}
	return errors.Join(errs...)
}

// Close ends the watches.
func (c *Controller) Close() {
	for _, k := range c.watched {
		k.Close()
	}
	if c.finder != nil {
		c.finder.Close()
	}
}

// Unavailable returns a rule whose kind cannot be read, and why. It sends no request.
func (c *Controller) Unavailable(ctx context.Context) (api.Rule, error) {
	for _, k := range c.watched {
		if err := k.Available(ctx); err != nil {
			return k.Rule, err
		}
	}
	return api.Rule{}, nil
}
