package object_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func FuzzTheOwnerAnnotationGivesBackItsOwner(f *testing.F) {
	f.Add("apps", "Deployment", "shop", "web")
	f.Add("", "ConfigMap", "shop", "a.b")
	f.Add("rbac.authorization.k8s.io", "Role", "shop", "system: a name with spaces")
	f.Fuzz(func(t *testing.T, group, kind, namespace, name string) {
		// An owner with no namespace can always have a reference instead.
		if namespace == "" || strings.ContainsAny(group+kind+namespace, " /") || strings.Contains(kind, ".") {
			t.Skip("there is no such owner")
		}
		wantKind, wantKey := schema.GroupKind{Group: group, Kind: kind}, object.Key{Namespace: namespace, Name: name}
		text := wantKind.String() + " " + object.Name(wantKey)
		if kind, key := object.RemoteOwner(&metav1.ObjectMeta{Annotations: map[string]string{object.OwnerAnnotation: text}}); kind != wantKind || key != wantKey {
			t.Errorf("%q gives %#v and %#v", text, kind, key)
		}
	})
}
