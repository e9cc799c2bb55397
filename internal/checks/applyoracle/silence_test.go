package applyoracle

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// served is what discovery says of a kind.
type served struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

// writableKinds returns the built-in kinds that can be applied. The others are read-only,
// or are requests that the server answers and does not store, such as a TokenReview.
func writableKinds(t *testing.T, s *server) map[schema.GroupVersionKind]served {
	t.Helper()
	client, err := discovery.NewDiscoveryClientForConfig(s.config)
	check(t, err)
	_, lists, err := client.ServerGroupsAndResources()
	check(t, err)
	kinds := map[schema.GroupVersionKind]served{}
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		check(t, err)
		for _, r := range list.APIResources {
			if slices.Contains(r.Verbs, "patch") && !strings.Contains(r.Name, "/") && !strings.HasSuffix(version.Group, "example.com") {
				kinds[version.WithKind(r.Kind)] = served{version.WithResource(r.Name), r.Namespaced}
			}
		}
	}
	return kinds
}

// sampleOrders returns an Apply of each object in testdata/samples. A typed sample takes the
// first alternative of each choice and an unstructured one the second, which keeps their names apart.
func sampleOrders(t *testing.T, s *server, kinds map[schema.GroupVersionKind]served) (orders []order) {
	t.Helper()
	all := readTemplates(t)
	for file := range all {
		if !strings.HasPrefix(file, "samples/") {
			continue
		}
		for choice, way := range []way{asTyped, asUnstructured} {
			for _, item := range all.expand(file, func(string, int) int { return choice }).([]any) {
				sample := meta(item.(object))
				f := form{gvk: sample.GroupVersionKind(), way: way}
				kind, ok := kinds[f.gvk]
				if !ok {
					t.Logf("the server does not have %v", f.gvk)
				}
				// The Go types of CRDs and APIServices are in modules that this one does not need.
				if !ok || way == asTyped && knownTypes()[f.gvk] == nil {
					continue
				}
				at := address{ctx: s.ctx, gvk: f.gvk, name: cmp.Or(sample.GetName(), "sample-"+string(way))}
				if kind.namespaced {
					at.namespace = cmp.Or(sample.GetNamespace(), "default")
				}
				at.client = s.client.Resource(kind.resource).Namespace(at.namespace)
				orders = append(orders, order{form: f, at: at, variant: sample.Object})
			}
		}
	}
	return orders
}

func TestARestartWritesNothingToAnyBuiltInKind(t *testing.T) {
	s := realServer(t)
	kinds := writableKinds(t, s)
	orders := sampleOrders(t, s, kinds)
	var forms []form
	for _, o := range orders {
		forms = append(forms, o.form)
	}
	for gvk := range kinds {
		if !slices.Contains(forms, form{gvk: gvk, way: asUnstructured}) {
			t.Errorf("testdata/samples has no %v", gvk)
		}
	}

	p := start(t, s, forms)
	for i, o := range orders {
		result := p.apply(0, o)
		if result.err != nil {
			t.Errorf("%v %s: %v", o.form, o.at.name, result.err)
		} else if len(result.states) > 0 {
			orders[i].live = result.states[len(result.states)-1]
		}
	}
	p.stop()

	p = start(t, s, forms)
	defer p.stop()
	for _, o := range orders {
		if o.live == nil {
			continue
		}
		if result := p.apply(0, o); result.err != nil || result.writes != nil {
			t.Errorf("%v %s: after a restart, Apply sent %v and returned %v\napplied: %s\nstored:  %s\nmanaged: %s",
				o.form, o.at.name, result.writes, result.err, compact(content(o.variant)), compact(content(o.live)), compact(meta(o.live).GetManagedFields()))
		}
	}
}
