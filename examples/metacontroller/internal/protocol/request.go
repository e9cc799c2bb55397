package protocol

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
)

// Request is what a sync or finalize hook is asked.
type Request struct {
	Controller        json.RawMessage
	Decorator         bool
	Parent            *unstructured.Unstructured
	Children, Related []resource.Group
	Finalizing        bool
}

func (r Request) layout() layout {
	if r.Decorator {
		return decoratorLayout
	}
	return compositeLayout
}

func (r Request) encode(v2, tutorial bool) ([]byte, error) {
	parent, children := "parent", "children"
	if r.Decorator {
		parent, children = "object", "attachments"
	}
	fields := map[string]any{"controller": r.Controller, parent: r.Parent.Object, "related": r.byName(r.Related, v2), "finalizing": r.Finalizing}
	if tutorial {
		fields[children] = asLists(r.Children)
	} else {
		fields[children] = r.byName(r.Children, v2)
	}
	return json.Marshal(fields)
}

func (r Request) byName(groups []resource.Group, v2 bool) map[string]map[string]any {
	home := r.Parent.GetNamespace()
	if v2 {
		home = ""
	}
	kinds := map[string]map[string]any{}
	for _, group := range groups {
		key := group.GVK.Kind + "." + group.APIVersion
		if kinds[key] == nil {
			kinds[key] = map[string]any{}
		}
		for _, obj := range group.Objects {
			if namespace := obj.GetNamespace(); home == "" || namespace == home {
				kinds[key][RelativeName(home, namespace, obj.GetName())] = obj.Object
			}
		}
	}
	return kinds
}

// RelativeName is what version v1 calls an object, for a parent in the namespace home.
func RelativeName(home, namespace, name string) string {
	if namespace == home {
		return name
	}
	return namespace + "/" + name
}

// asLists is the tutorial's form. The groups are sorted already.
func asLists(groups []resource.Group) map[string][]any {
	kinds := map[string][]any{}
	for _, group := range groups {
		list := make([]any, len(group.Objects))
		for i, obj := range group.Objects {
			list[i] = obj.Object
		}
		kinds[pluralKey(group)] = list
	}
	return kinds
}

func pluralKey(group resource.Group) string { return group.Resource + "." + group.APIVersion }
