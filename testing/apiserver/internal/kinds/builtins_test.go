package kinds_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// Importing controller-runtime's envtest is enough to register such a type.
func TestDefinitionsStayUntypedWhenClientGosSchemeKnowsThem(t *testing.T) {
	definition := schema.FromAPIVersionAndKind("apiextensions.k8s.io/v1", "CustomResourceDefinition")
	scheme.Scheme.AddKnownTypeWithName(definition, &metav1.PartialObjectMetadata{})
	typed := map[schema.GroupVersionKind]bool{}
	for _, k := range kinds.Builtins() {
		typed[k.GroupVersionKind] = k.Typed()
	}
	if isTyped, served := typed[definition]; isTyped || !served {
		t.Errorf("typed: %t, served: %t", isTyped, served)
	}
}
