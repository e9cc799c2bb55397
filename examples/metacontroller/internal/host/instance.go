package host

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/parents"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// stopGrace is how long the passes of an outdated controller may go on.
const stopGrace = 2 * time.Second

// formAnnotation, on a CompositeController, declares that its hooks read lists under plural keys.
const formAnnotation = "metacontroller.evenkeel.dev/children-form"

var hookNames = [...]string{protocol.Sync, protocol.Finalize, protocol.Customize}

// version is all whose change restarts a controller.
type version struct {
	uid        types.UID
	generation int64
	form       string
	rivals     string
	endpoints  [len(hookNames)]webhook.Endpoint
}

// instance is a controller that was started.
type instance struct {
	*parents.Controller
	version
	// stopping is set from the first try to stop it.
	stopping bool
}

func (i *instance) closeConnections() {
	for _, hook := range []*protocol.Hook{i.Sync, i.Finalize, i.Customize} {
		if hook != nil {
			hook.Close()
		}
	}
}

func (h *host) instance(k key) *instance {
	found, _ := h.running.Load(k)
	running, _ := found.(*instance)
	return running
}

// reconcile makes the controller run as obj says. Its error becomes obj's conditions.
func (h *host) reconcile(ctx context.Context, k key, obj *api.Controller, changed func()) error {
	running := h.instance(k)
	current := running != nil && !running.stopping && running.uid == obj.UID && running.generation == obj.Generation && running.form == obj.Annotations[formAnnotation]
	spec, v, err := h.resolve(ctx, k, obj)
	var rivals []parents.Rival
	if err == nil {
		rivals, v.rivals, err = h.rivals(ctx, k.name, spec)
	}
	if err == nil && (!current || running.version != v) {
		var next *parents.Controller
		if next, err = h.prepare(ctx, k, obj, spec, rivals, v, changed); err == nil {
			// The new one watches before the old one stops, so that the caches are kept.
			running, current = &instance{Controller: next, version: v}, false
			err = h.replace(ctx, k, running)
		}
	}
	switch {
	case err == nil:
		return h.examine(ctx, k, running)
	case current: // Only its credentials are in trouble, and the old ones may still do.
		return err
	}
	reconcile.Warning(ctx, "CreateError", "Cannot start the controller: %v", err)
	return errors.Join(err, h.stop(ctx, k))
}

func (h *host) resolve(ctx context.Context, k key, obj *api.Controller) (api.Spec, version, error) {
	v := version{uid: obj.UID, generation: obj.Generation, form: obj.Annotations[formAnnotation]}
	spec, err := api.ParseSpec(k.kind, obj.Spec.Raw)
	if err != nil {
		return spec, v, parents.Invalid(err)
	} else if v.form != "" && (v.form != "lists" || spec.Decorator) {
		return spec, v, parents.Invalid(fmt.Errorf("the annotation %s is %q; use lists, on a %s, or remove it", formAnnotation, v.form, api.CompositeKind))
	}
	for i, hook := range []*api.Hook{spec.Hooks.Sync, spec.Hooks.Finalize, spec.Hooks.Customize} {
		if v.endpoints[i], err = webhook.Resolve(ctx, hook, spec.EndpointConfigs, h.read); err == nil {
			continue
		}
		err = fmt.Errorf("the %s hook: %w", hookNames[i], err)
		if _, ok := errors.AsType[unreadable](err); ok {
			return spec, v, errors.WithReason(err, "MissingCredentials")
		}
		return spec, v, parents.Invalid(err)
	}
	if !slices.ContainsFunc(v.endpoints[:], webhook.Endpoint.Exists) {
		return spec, v, parents.Invalid(errors.New("it has no hook; add spec.hooks.sync"))
	}
	return spec, v, nil
}

func (h *host) prepare(ctx context.Context, k key, obj *api.Controller, spec api.Spec, rivals []parents.Rival, v version, changed func()) (*parents.Controller, error) {
	sent := *obj
	sent.APIVersion, sent.Kind, sent.Status = api.GroupVersion.String(), k.kind, api.Status{} // This copy would soon be out of date.
	object, err := json.Marshal(&sent)
	if err != nil {
		return nil, err
	}
	var hooks [len(hookNames)]*protocol.Hook
	for i, e := range v.endpoints {
		if !e.Exists() {
			continue
		}
		client, err := webhook.NewClient(e, h.Hooks, h.metrics.Meter(hookNames[i], k.kind, k.name, e))
		if err != nil {
			return nil, parents.Invalid(fmt.Errorf("the %s hook: %w", hookNames[i], err))
		}
		hooks[i] = &protocol.Hook{Name: hookNames[i], Client: client, Lists: v.form != ""}
	}
	c, err := parents.New(ctx, h.catalog, parents.Definition{
		Kind: k.kind, Name: k.name, Object: object, Spec: spec, Sync: hooks[0], Finalize: hooks[1], Customize: hooks[2], Rivals: rivals, Changed: changed,
	}, h.Parents)
	return c, explainMissing(err)
}

func explainMissing(err error) error {
	if errors.Is(err, resource.ErrMissing) {
		return errors.WithReason(err, "MissingResource")
	}
	return err
}

func (h *host) replace(ctx context.Context, k key, next *instance) error {
	if err := h.stop(ctx, k); err != nil {
		next.Close()
		return err
	}
	h.running.Store(k, next)
	reconcile.Event(ctx, "Starting", "Starting controller %s", k.name)
	if err := next.Start(h.manager); err != nil {
		return err
	}
	reconcile.Event(ctx, "Started", "Started controller %s", k.name)
	if next.Sync == nil {
		reconcile.Warning(ctx, "NoSyncHook", "Controller %s has no sync hook, so it writes no child and no status", k.name)
	}
	return nil
}

// stop cleans up nothing: children and finalizers stay.
func (h *host) stop(ctx context.Context, k key) error {
	running := h.instance(k)
	if running == nil {
		return nil
	}
	running.stopping = true
	reconcile.Event(ctx, "Stopping", "Stopping controller %s", k.name)
	grace, cancel := context.WithTimeout(ctx, stopGrace)
	defer cancel()
	if err := running.Stop(grace); err != nil {
		return err
	}
	running.Close()
	running.closeConnections()
	h.running.Delete(k)
	reconcile.Event(ctx, "Stopped", "Stopped controller %s", k.name)
	return nil
}

// examine returns what keeps a running controller from its work.
func (h *host) examine(ctx context.Context, k key, running *instance) error {
	if rule, err := running.Unavailable(ctx); err != nil {
		// A CRD that comes back may have another scope or kind, so start afresh then.
		if _, missing := h.catalog.Find(ctx, rule); errors.Is(missing, resource.ErrMissing) {
			return errors.Join(explainMissing(missing), h.stop(ctx, k))
		}
		return errors.WithReason(err, "ResourceUnavailable")
	}
	err := errors.Permanent(running.Failure()) // The parents tell when they have recovered.
	if errors.Is(err, parents.ErrShared) {
		return errors.WithReason(err, "ParentShared")
	}
	return errors.WithReason(err, "HookFailing")
}
