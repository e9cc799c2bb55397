package kind

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Create stores a copy of obj. prepare, unless it is nil, may change or refuse that
// copy once its key is known. The name in that key is empty if it is to be generated.
func (k Kind) Create(ctx context.Context, obj object.Object, prepare func(object.Key, object.Object) error) (*cache.Entry, error) {
	obj = object.Copy(obj)
	keepMarks(obj, &metav1.ObjectMeta{})
	key, err := k.Place(ctx, object.KeyOf(obj))
	if err != nil {
		return nil, err
	}
	obj.SetNamespace(key.Namespace)
	obj.GetObjectKind().SetGroupVersionKind(k.Resource.GVK)
	if prepare != nil {
		if err := prepare(key, obj); err != nil {
			return nil, err
		}
	}
	// The name is made here, so that a create with an unknown outcome can be looked up.
	generate := key.Name == "" && obj.GetGenerateName() != ""
	for attempt := 1; ; attempt++ {
		if generate {
			key.Name = generatedName(obj.GetGenerateName())
			obj.SetName(key.Name)
		}
		created, err := k.send(ctx, write{verb: "create", key: key, do: func(manager string) (object.Object, error) {
			return k.Resource.Create(ctx, obj, manager)
		}})
		if !generate || !apierrors.IsAlreadyExists(err) || attempt == MaxAttempts {
			return created, err
		}
		Pause(ctx, attempt)
	}
}

// generatedName follows the server's rule, which keeps the name within a DNS label.
func generatedName(prefix string) string {
	const suffix, limit = 5, 63
	return prefix[:min(len(prefix), limit-suffix)] + rand.String(suffix)
}
