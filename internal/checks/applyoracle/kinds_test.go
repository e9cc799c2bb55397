package applyoracle

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/schemaconv"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	merge "sigs.k8s.io/structured-merge-diff/v6/schema"
)

// kind is a file in testdata/kinds, which has a template under "object" and these settings.
type kind struct {
	// ClusterScoped says that its objects have no namespace.
	ClusterScoped bool
	// Replicas is the path behind the scale subresource, if there is one.
	Replicas string
	// Allocated matches the paths that the server fills differently for each object.
	Allocated *regexp.Regexp
	// Derived is the path of a default that is no longer valid once the server would choose another.
	Derived string
	// Additions are what other writers may add, by a description.
	Additions map[string]object `json:"-"`

	name            string
	gvk             schema.GroupVersionKind
	templates       templates
	shape, metadata shape
}

func simplest(string, int) int { return 0 }

func readKinds(t *testing.T) (kinds []*kind) {
	t.Helper()
	all, converter := readTemplates(t), applyconfigurations.NewTypeConverter(scheme.Scheme)
	builtIn := func(gvk schema.GroupVersionKind) shape {
		empty := &unstructured.Unstructured{}
		empty.SetGroupVersionKind(gvk)
		typed, err := converter.ObjectToTyped(empty)
		check(t, err)
		return shape{typed.Schema(), typed.TypeRef()}
	}
	metadata := builtIn(schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}).field("metadata")
	for file := range all {
		name, ok := strings.CutPrefix(file, "kinds/")
		if !ok {
			continue
		}
		k := &kind{name: name, templates: all, metadata: metadata, Additions: map[string]object{}}
		settings := all.expand(file, simplest).(object)
		check(t, json.Unmarshal([]byte(compact(settings)), k))
		additions, _ := settings["additions"].(object)
		for what, addition := range additions {
			k.Additions[what] = addition.(object)
		}
		k.gvk = meta(k.draw(simplest)).GroupVersionKind()
		if scheme.Scheme.Recognizes(k.gvk) {
			k.shape = builtIn(k.gvk)
		} else {
			k.shape = customShape(t, all.expand("crds/"+name, simplest).(object))
		}
		kinds = append(kinds, k)
	}
	slices.SortFunc(kinds, func(a, b *kind) int { return strings.Compare(a.name, b.name) })
	return kinds
}

func customShape(t *testing.T, definition object) shape {
	t.Helper()
	var crd struct {
		Spec struct {
			Versions []struct {
				Schema struct{ OpenAPIV3Schema *spec.Schema }
			}
		}
	}
	check(t, json.Unmarshal([]byte(compact(definition)), &crd))
	types, err := schemaconv.ToSchemaFromOpenAPI(map[string]*spec.Schema{"root": crd.Spec.Versions[0].Schema.OpenAPIV3Schema}, false)
	check(t, err)
	return shape{types, merge.TypeRef{NamedType: new("root")}}
}

func meta(obj object) *unstructured.Unstructured { return &unstructured.Unstructured{Object: obj} }

func (k *kind) draw(choose chooser) object {
	return k.templates.expand("kinds/"+k.name, choose).(object)["object"].(object)
}

// content returns a copy of obj without its identity, its status and our owner reference.
func content(obj object) object {
	rest := clone(obj)
	for _, name := range []string{"apiVersion", "kind", "status", "metadata", "stringData"} {
		delete(rest, name)
	}
	plain, _ := obj["stringData"].(object)
	for key, text := range plain {
		put(rest, fieldpath.MakePathOrDie("data", key), base64.StdEncoding.EncodeToString([]byte(text.(string))))
	}
	given, kept := meta(obj), meta(rest)
	if labels := given.GetLabels(); len(labels) > 0 {
		kept.SetLabels(labels)
	}
	if annotations := given.GetAnnotations(); len(annotations) > 0 {
		kept.SetAnnotations(annotations)
	}
	if finalizers := given.GetFinalizers(); len(finalizers) > 0 {
		kept.SetFinalizers(finalizers)
	}
	if owners := slices.DeleteFunc(given.GetOwnerReferences(), func(r metav1.OwnerReference) bool { return r.Controller != nil }); len(owners) > 0 {
		kept.SetOwnerReferences(owners)
	}
	return rest
}

// fields returns those of obj's content.
func (k *kind) fields(obj object) fields {
	all := fields{}
	for name, v := range content(obj) {
		s := k.metadata
		if name != "metadata" {
			s = k.shape.field(name)
		}
		s.collect(all, fieldpath.MakePathOrDie(name), v, 0)
	}
	return all
}

// named returns the fields that a variant names, under each of their names.
func (k *kind) named(variant object) fields {
	all := k.fields(variant)
	for _, path := range all.paths() {
		if other := aliasOf(all[path]); other != nil && !all.has(other.String()) {
			all[other.String()] = field{path: other, leaf: true}
		}
	}
	return all
}

// aliasOf returns the path that the server keeps in step with f, or nil.
func aliasOf(f field) fieldpath.Path {
	for _, pair := range [][]string{{"serviceAccountName", "serviceAccount"}, {"clusterIP", "clusterIPs"}, {"dataSource", "dataSourceRef"}} {
		if i := slices.Index(pair, f.name()); i >= 0 && !f.isItem() {
			return append(f.path[:len(f.path)-1].Copy(), fieldpath.PathElement{FieldName: &pair[1-i]})
		}
	}
	return nil
}

func (k *kind) allocates(path string) bool {
	return k.Allocated != nil && k.Allocated.MatchString(path)
}
