// Package protocol is what the host and its hooks say to each other.
package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
)

// The names of the hooks.
const (
	Sync      = "sync"
	Finalize  = "finalize"
	Customize = "customize"
)

// Hook is one hook of one controller. It is safe for concurrent use.
type Hook struct {
	Name string
	*webhook.Client
	// Lists says that the hook reads the tutorial's form, whatever its answers look like.
	Lists bool
	// tutorial is set while the hook is known to speak the tutorial's form.
	tutorial atomic.Bool

	mu sync.Mutex
	// logged are the lapses that the log has.
	logged []string
}

// tolerate deals with unknown and repeated fields. Loose decoding logs each once.
func (h *Hook) tolerate(ctx context.Context, lapses []error) error {
	const maxLogged = 20
	if h.Strict && len(lapses) > 0 {
		return fmt.Errorf("%w, which strict decoding refuses (responseUnMarshallMode)", lapses[0])
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, lapse := range lapses {
		if text := fmt.Sprintf("%.200s", lapse); len(h.logged) < maxLogged && !slices.Contains(h.logged, text) {
			h.logged = append(h.logged, text)
			logr.FromContextOrDiscard(ctx).Info("Passing over a field of an answer; responseUnMarshallMode: strict would refuse it", "hook", h.Name, "cause", text)
		}
	}
	return nil
}

// Error is a hook's failure, or a fault in its answer.
type Error struct {
	Hook *Hook
	Err  error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the %s hook at %s failed: %v", e.Hook.Name, e.Hook.Endpoint, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// Blame makes err the hook's Error, unless it is nil.
func (h *Hook) Blame(err error) error {
	if err == nil {
		return nil
	}
	return &Error{h, err}
}

// Ask calls a sync or finalize hook.
//
// The shape of an answer shows which form of request the hook reads. An answer to
// the other form was made without seeing the children, so it is never acted on.
func (h *Hook) Ask(ctx context.Context, r Request, cache *webhook.Cache) (*Answer, error) {
	tutorial := h.Lists || h.tutorial.Load()
	for range 2 {
		answer, err := h.call(ctx, r, cache, tutorial)
		switch {
		case err != nil:
			h.tutorial.Store(false) // A hook that reads the real form may have taken its place.
			return nil, h.Blame(err)
		case h.Lists:
			answer.Tutorial = true
			return answer, nil
		case answer.Tutorial == tutorial:
			h.tutorial.Store(tutorial)
			return answer, nil
		case answer.bare && (r.Finalizing || !slices.ContainsFunc(r.Children, func(g resource.Group) bool { return len(g.Objects) > 0 })):
			return answer, nil
		case answer.bare:
			return nil, h.Blame(errors.New("children is an empty object, not a list; to delete every child, answer with an empty list"))
		}
		tutorial = answer.Tutorial
	}
	return nil, h.Blame(errors.New("children is a list in one answer and an object in the next"))
}

func (h *Hook) call(ctx context.Context, r Request, cache *webhook.Cache, tutorial bool) (*Answer, error) {
	body, err := r.encode(h.V2, tutorial)
	if err != nil {
		return nil, err
	}
	if body, err = h.Call(ctx, body, cache, tutorial); err != nil {
		return nil, err
	}
	answer, lapses, err := r.decode(body)
	if err := cmp.Or(err, h.tolerate(ctx, lapses)); err != nil {
		return nil, err
	}
	if len(lapses) > 0 || len(answer.Children) == 0 { // The usual answer is not decoded twice.
		answer.Doubt = h.doubt(r.layout().sign(body, lapses, r.Finalizing && answer.Finalized))
	}
	return answer, nil
}

// RelatedRule selects related objects.
type RelatedRule struct {
	api.Rule
	LabelSelector     *metav1.LabelSelector `json:"labelSelector"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	Namespace         string                `json:"namespace"`
	Names             []string              `json:"names"`
}

// AskRelated calls a customize hook. The Doubt is nil unless the answer may leave rules out by mistake.
func (h *Hook) AskRelated(ctx context.Context, controller json.RawMessage, parent *unstructured.Unstructured, cache *webhook.Cache) ([]RelatedRule, *Doubt, error) {
	body, err := json.Marshal(map[string]any{"controller": controller, "parent": parent.Object})
	if err != nil {
		return nil, nil, err
	}
	if body, err = h.Call(ctx, body, cache, false); err != nil {
		return nil, nil, h.Blame(err)
	}
	var answer struct {
		RelatedResources []RelatedRule `json:"relatedResources"`
	}
	lapses, err := unmarshal(body, &answer)
	if err := cmp.Or(err, h.tolerate(ctx, lapses)); err != nil {
		return nil, nil, h.Blame(err)
	}
	return answer.RelatedResources, h.doubt(customizeLayout.sign(body, lapses, false)), nil
}
