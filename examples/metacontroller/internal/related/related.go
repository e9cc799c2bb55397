// Package related gathers the objects that a customize hook names.
package related

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/protocol"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/webhook"
)

const answerLifetime = 20 * time.Minute

var namespaces = api.Rule{APIVersion: "v1", Resource: "namespaces"}

// Finder serves one controller. It watches a kind from the first answer that
// names it until Close.
type Finder struct {
	Hook       *protocol.Hook
	Controller json.RawMessage
	Catalog    *resource.Catalog

	mu    sync.Mutex
	kinds map[api.Rule]kind
}

type kind struct {
	resource.Kind
	byName *controller.Index[*unstructured.Unstructured, string]
}

// Memory is the last answer for one parent. Its zero value is ready.
type Memory struct {
	rules               []protocol.RelatedRule
	doubt               *protocol.Doubt
	at                  time.Time
	version             string
	labels, annotations map[string]string
}

func (m *Memory) holdsFor(parent *unstructured.Unstructured) bool {
	return m.doubt == nil && m.version == versionOf(parent) && time.Since(m.at) < answerLifetime &&
		maps.Equal(m.labels, parent.GetLabels()) && maps.Equal(m.annotations, parent.GetAnnotations())
}

func versionOf(parent *unstructured.Unstructured) string {
	if parent.GetGeneration() == 0 { // Such as a ConfigMap.
		return parent.GetResourceVersion()
	}
	return fmt.Sprint(parent.GetGeneration())
}

// Gather returns a parent's related objects, and so subscribes its pass to them.
// The Doubt is nil unless some may be missing by the hook's mistake.
func (f *Finder) Gather(ctx context.Context, parent *unstructured.Unstructured, memory *Memory, cache *webhook.Cache) ([]resource.Group, *protocol.Doubt, error) {
	if !memory.holdsFor(parent) {
		rules, doubt, err := f.Hook.AskRelated(ctx, f.Controller, parent, cache)
		if err != nil {
			return nil, nil, err
		}
		*memory = Memory{rules, doubt, time.Now(), versionOf(parent), parent.GetLabels(), parent.GetAnnotations()}
	}
	var groups []resource.Group
	for i, rule := range memory.rules {
		q, err := f.plan(ctx, parent.GetNamespace(), rule)
		if err != nil {
			*memory = Memory{} // The hook may be mended by the next try.
			return nil, nil, f.Hook.Blame(fmt.Errorf("relatedResources[%d]: %w", i, err))
		}
		found, err := f.find(ctx, q)
		if err != nil {
			return nil, nil, fmt.Errorf("cannot read the related %s: %w", rule.Rule, err)
		}
		groups = append(groups, resource.Group{Info: q.kind.Info, Objects: found})
	}
	return groups, memory.doubt, nil
}

// query is a rule that has been checked.
type query struct {
	kind      kind
	namespace string
	names     []string
	// Each selector may be nil.
	labels, namespaces labels.Selector
}

func (f *Finder) plan(ctx context.Context, home string, rule protocol.RelatedRule) (q query, err error) {
	confined := !f.Hook.V2 && home != ""
	switch {
	case rule.APIVersion == "" || rule.Resource == "":
		return q, errors.New("it needs apiVersion and resource")
	case len(rule.Names) > 0 && (rule.LabelSelector != nil || rule.NamespaceSelector != nil):
		return q, errors.New("give names or selectors, not both")
	case rule.Namespace != "" && rule.NamespaceSelector != nil:
		return q, errors.New("give namespace or namespaceSelector, not both")
	case confined && (rule.NamespaceSelector != nil || rule.Namespace != "" && rule.Namespace != home):
		return q, errors.New("it reaches outside the parent's namespace, which needs a hook of version v2")
	}
	q.names = rule.Names
	if q.labels, err = selector(rule.LabelSelector); err != nil {
		return q, fmt.Errorf("labelSelector: %w", err)
	}
	if q.namespaces, err = selector(rule.NamespaceSelector); err != nil {
		return q, fmt.Errorf("namespaceSelector: %w", err)
	}
	switch q.kind, err = f.watch(ctx, rule.Rule); {
	case err != nil:
		return q, err
	case !q.kind.Namespaced && q.namespaces != nil:
		return q, fmt.Errorf("%s has no namespaces for namespaceSelector to select", rule.Rule)
	case q.kind.Namespaced && confined:
		q.namespace = home
	case q.kind.Namespaced:
		q.namespace = rule.Namespace
	}
	return q, nil
}

func selector(given *metav1.LabelSelector) (labels.Selector, error) {
	if given == nil {
		return nil, nil
	}
	return metav1.LabelSelectorAsSelector(given)
}

func (f *Finder) find(ctx context.Context, q query) (found []*unstructured.Unstructured, err error) {
	if len(q.names) > 0 {
		return findNamed(ctx, q)
	} else if q.namespaces == nil {
		return q.kind.List(ctx, controller.Query{Namespace: q.namespace, Labels: q.labels})
	}
	all, err := f.watch(ctx, namespaces)
	if err != nil {
		return nil, err
	}
	selected, err := all.List(ctx, controller.Query{Labels: q.namespaces})
	for i := 0; i < len(selected) && err == nil; i++ {
		var some []*unstructured.Unstructured
		some, err = q.kind.List(ctx, controller.Query{Namespace: selected[i].GetName(), Labels: q.labels})
		found = append(found, some...)
	}
	return found, err
}

func findNamed(ctx context.Context, q query) (found []*unstructured.Unstructured, err error) {
	for _, name := range q.names {
		if q.namespace == "" {
			namesakes, err := q.kind.byName.Lookup(ctx, name)
			if err != nil {
				return nil, err
			}
			found = append(found, namesakes...)
		} else if obj, err := q.kind.Get(ctx, q.namespace, name); err == nil {
			found = append(found, obj)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return found, nil
}

func (f *Finder) watch(ctx context.Context, rule api.Rule) (kind, error) {
	f.mu.Lock()
	known, ok := f.kinds[rule]
	f.mu.Unlock()
	if ok {
		return known, nil
	}
	watched, err := f.Catalog.Watch(ctx, rule) // Unlocked, since it asks the server.
	if err != nil {
		return kind{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if known, ok := f.kinds[rule]; ok {
		watched.Close()
		return known, nil
	} else if f.kinds == nil {
		f.kinds = map[api.Rule]kind{}
	}
	f.kinds[rule] = kind{watched, controller.NewIndex(watched.Kind, func(obj *unstructured.Unstructured) []string { return []string{obj.GetName()} })}
	return f.kinds[rule], nil
}

// Close ends the watches.
func (f *Finder) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, k := range f.kinds {
		k.Close()
	}
	f.kinds = nil
}
