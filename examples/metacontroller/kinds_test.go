package metacontroller_test

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

// object is a JSON object.
type object = map[string]any

// custom gives the test a Go type for each custom kind. The host knows none of them.
type custom[K any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              object `json:"spec,omitempty"`
	Status            object `json:"status,omitempty"`
	// These two are a ControllerRevision's.
	ParentPatch object `json:"parentPatch,omitempty"`
	Children    []any  `json:"children,omitempty"`
}

func (c *custom[K]) DeepCopyObject() runtime.Object {
	return &custom[K]{c.TypeMeta, *c.DeepCopy(), runtime.DeepCopyJSON(c.Spec), runtime.DeepCopyJSON(c.Status),
		runtime.DeepCopyJSON(c.ParentPatch), runtime.DeepCopyJSONValue(c.Children).([]any)}
}

type (
	thing       = *custom[struct{ thing bool }]
	fleet       = *custom[struct{ fleet bool }]
	part        = *custom[struct{ part bool }]
	blog        = *custom[struct{ blog bool }]
	application = *custom[struct{ application bool }]
	database    = *custom[struct{ database bool }]
	revision    = *custom[struct{ revision bool }]
	composite   = *api.CompositeController
	decorator   = *api.DecoratorController
)

func addKinds(s *runtime.Scheme) error {
	test, shipped := schema.GroupVersion{Group: "test.example.com", Version: "v1"}, schema.GroupVersion{Group: "example.com", Version: "v1"}
	register(s, test.WithKind("Thing"), thing(nil))
	register(s, test.WithKind("Fleet"), fleet(nil))
	register(s, test.WithKind("Part"), part(nil))
	register(s, test.WithKind("Blog"), blog(nil))
	register(s, shipped.WithKind("Application"), application(nil))
	register(s, shipped.WithKind("Database"), database(nil))
	register(s, api.GroupVersion.WithKind(api.RevisionKind), revision(nil))
	return api.AddToScheme(s)
}

func register[K any](s *runtime.Scheme, gvk schema.GroupVersionKind, _ *custom[K]) {
	s.AddKnownTypeWithName(gvk, &custom[K]{})
}
