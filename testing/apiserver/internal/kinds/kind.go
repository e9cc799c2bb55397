// Package kinds describes what the server serves, and handles objects of
// built-in and custom kinds alike.
package kinds

import (
	"reflect"
	"sync"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/structural"
)

// Object is a pointer to a struct of k8s.io/api, or a *Custom.
type Object interface {
	runtime.Object
	metav1.Object
	metav1.ObjectMetaAccessor
}

// Trait is a way in which kinds differ.
type Trait uint

// The traits of a kind.
const (
	Namespaced      Trait = 1 << iota
	Status                // status is a subresource
	Generation            // metadata.generation is kept
	CreateOnUpdate        // an update of an absent object creates it
	VersionRequired       // an update must carry a resourceVersion
	OrphanByDefault       // a delete without a policy leaves dependents
	ReturnsDeleted        // a delete answers with the object, not a Status
	Review                // a create is answered and nothing is stored
	Hidden                // a version of a CRD that is not served
)

// Kind is one version of a resource. It is immutable once it is served.
type Kind struct {
	schema.GroupVersionKind
	Plural, Singular, ListKind string
	ShortNames, Categories     []string
	Traits                     Trait
	// Storage is the version in which objects are kept, often this one.
	Storage *Kind
	// Scale is nil without a scale subresource.
	Scale *ScalePaths
	// Extra names the subresources other than status and scale.
	Extra     []string
	Columns   []Column
	ValidName apivalidation.ValidateNameFunc

	versions   []*Kind            // all that share Storage
	goType     reflect.Type       // of a built-in kind
	schema     *structural.Schema // of a custom kind
	selectable []string           // of a custom kind: fields for selectors

	mu       sync.Mutex
	managers map[string]*fieldManager // by subresource
}

// ScalePaths says where an object keeps what its scale subresource shows.
type ScalePaths struct {
	Spec     string `json:"specReplicasPath"`
	Status   string `json:"statusReplicasPath"`
	Selector string `json:"labelSelectorPath"`
}

// Column is a column that kubectl prints.
type Column struct {
	metav1.TableColumnDefinition
	JSONPath string `json:"jsonPath"`
}

// Is reports whether the kind has a trait.
func (k *Kind) Is(t Trait) bool { return k.Traits&t != 0 }

// Typed reports whether objects are Go structs, and so have a protobuf form
// and can take a strategic merge patch.
func (k *Kind) Typed() bool { return k.goType != nil }

// Schema returns the schema of a custom kind, or nil.
func (k *Kind) Schema() *structural.Schema { return k.schema }

// Selectable returns the fields that a CRD offers to field selectors.
func (k *Kind) Selectable() []string { return k.selectable }

// Resource returns the name of the kind in URLs.
func (k *Kind) Resource() schema.GroupVersionResource {
	return k.GroupVersion().WithResource(k.Plural)
}

// GroupResource returns the name of the kind in errors.
func (k *Kind) GroupResource() schema.GroupResource { return k.Resource().GroupResource() }

// Subresources returns the names of all subresources.
func (k *Kind) Subresources() []string {
	var names []string
	if k.Is(Status) {
		names = append(names, "status")
	}
	if k.Scale != nil {
		names = append(names, "scale")
	}
	return append(names, k.Extra...)
}

// New returns an empty object.
func (k *Kind) New() Object {
	var obj Object
	if k.Typed() {
		obj = reflect.New(k.goType).Interface().(Object)
	} else {
		obj = &Custom{Content: map[string]any{}}
	}
	obj.GetObjectKind().SetGroupVersionKind(k.GroupVersionKind)
	return obj
}

// link makes versions views of one another, kept as storage.
func link(storage *Kind, versions ...*Kind) {
	for _, k := range versions {
		k.Storage, k.versions = storage, versions
	}
}
