package apply

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Item is one apply of a batch.
type Item struct {
	// Source is that of the Item's kind. If it is nil, Apply only returns why.
	Source *source.Source
	Key    object.Key
	// Apply returns the object as stored.
	Apply func() (object.Object, error)
}

// A stage of a batch begins when the one before has ended.
const (
	// containers are what other objects are created in, or as.
	containers = iota
	// prerequisites are what admission looks for, or must find, when a Pod or a binding is created.
	prerequisites
	ordinary
	// interceptors could refuse the very objects that are to serve them.
	interceptors
	stages
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

func stageOf(kind schema.GroupKind) int {
	switch kind.String() {
	case "Namespace", crdKind.String():
		return containers
	case "ServiceAccount", "Secret", "ConfigMap", "LimitRange", "ResourceQuota", "NetworkPolicy.networking.k8s.io", "Role.rbac.authorization.k8s.io",
		"ClusterRole.rbac.authorization.k8s.io", "PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io":
		return prerequisites
	case "MutatingWebhookConfiguration.admissionregistration.k8s.io", "ValidatingWebhookConfiguration.admissionregistration.k8s.io", "APIService.apiregistration.k8s.io":
		return interceptors
	}
	return ordinary
}

// Batch carries out the items of p in parallel, stage by stage. It returns the object of each that has succeeded.
func Batch(ctx context.Context, p *pass.Pass, items []Item) ([]object.Object, error) {
	var inStage [stages][]int
	stored, errs := make([]object.Object, len(items)), make([]error, len(items))
	type identity struct {
		kind   schema.GroupKind
		key    object.Key
		served bool
	}
	first := make(map[identity]int, len(items))
	for i, item := range items {
		if item.Source == nil {
			_, errs[i] = item.Apply()
			continue
		}
		id := identity{item.Source.GroupKind(), item.Key, item.Source.Serves(p)}
		if earlier, repeated := first[id]; repeated && item.Key.Name != "" {
			errs[i] = errors.Permanent(fmt.Errorf("%s is in the list twice, at %d and %d; only the first is applied", item.Source.Resource.Describe(item.Key), earlier, i))
			continue
		}
		first[id] = i
		inStage[stageOf(id.kind)] = append(inStage[stageOf(id.kind)], i)
	}
	for stage, indexes := range inStage {
		for n, err := range pass.InParallel(len(indexes), func(n int) (err error) {
			stored[indexes[n]], err = items[indexes[n]].Apply()
			return err
		}) {
			errs[indexes[n]] = items[indexes[n]].naming(err)
		}
		if stage == containers {
			awaitDefinedKinds(ctx, items, stored)
		}
	}
	return stored, pass.JoinBriefly(errs)
}

// naming makes sure that err, which may be nil, says which item it is about.
func (item Item) naming(err error) error {
	if name := item.Source.Resource.Describe(item.Key); err != nil && !strings.Contains(err.Error(), name) {
		return fmt.Errorf("%s: %w", name, err)
	}
	return err
}

// awaitDefinedKinds gives the server a moment to serve the kinds whose CRDs are among stored.
func awaitDefinedKinds(ctx context.Context, items []Item, stored []object.Object) {
	defined := map[schema.GroupKind]bool{}
	for i, crd := range stored {
		if crd != nil && items[i].Source.GroupKind() == crdKind && crd.GetUID() != "" {
			fields, _ := object.Fields(crd) // It came from JSON.
			group, _, _ := unstructured.NestedString(fields, "spec", "group")
			kind, _, _ := unstructured.NestedString(fields, "spec", "names", "kind")
			defined[schema.GroupKind{Group: group, Kind: kind}] = true
		}
	}
	var sources []*source.Source
	seen := map[*source.Source]bool{nil: true}
	for _, item := range items {
		if !seen[item.Source] && defined[item.Source.GroupKind()] {
			sources = append(sources, item.Source)
		}
		seen[item.Source] = true
	}
	pass.InParallel(len(sources), func(i int) error {
		sources[i].AwaitServed(ctx)
		return nil
	})
}
