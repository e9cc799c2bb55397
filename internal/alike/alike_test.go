package alike_test

import (
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/alike"
	"github.com/evenkeel-dev/evenkeel/internal/checks/typedtest"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func random(t *testing.T, seed int64) []object.Object {
	objects := typedtest.Random(seed)
	for _, obj := range objects[1:3] {
		fields, err := object.Fields(obj)
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, &unstructured.Unstructured{Object: fields})
	}
	return objects
}

func TestSharingChangesNeitherObject(t *testing.T) {
	for seed := range int64(60) {
		for _, other := range []int64{seed, seed + 1} {
			objects, likes, wantObjects, wantLikes := random(t, seed), random(t, other), random(t, seed), random(t, other)
			for i := range objects {
				if alike.Share(objects[i], likes[i]); !reflect.DeepEqual(objects[i], wantObjects[i]) || !reflect.DeepEqual(likes[i], wantLikes[i]) {
					t.Fatalf("seeds %d and %d: a %T changed", seed, other, objects[i])
				}
			}
		}
	}
}

func TestEqualPartsAreSharedWithTheOtherObjectAndWithinOne(t *testing.T) {
	deployment := func(name string) *appsv1.Deployment {
		d := &appsv1.Deployment{}
		d.Labels, d.Spec.Template.Labels = map[string]string{"app": name}, map[string]string{"app": name}
		d.Spec.Template.Spec.Containers = []corev1.Container{{Name: "nginx"}}
		return d
	}
	a, b := deployment("a"), deployment("b")
	alike.Share(a, b)
	if &a.Spec.Template.Spec.Containers[0] != &b.Spec.Template.Spec.Containers[0] {
		t.Error("the containers are not shared")
	}
	if reflect.ValueOf(a.Labels).Pointer() != reflect.ValueOf(a.Spec.Template.Labels).Pointer() {
		t.Error("the labels are not shared")
	}
}
