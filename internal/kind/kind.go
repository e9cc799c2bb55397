package kind

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupKind is the same for every declaration of a kind, whatever its version.
func (k *Kind) GroupKind() schema.GroupKind { return k.Resource.GVK.GroupKind() }

// absent reports whether err says only that an optional kind is not to be had.
func (k *Kind) absent(err error) bool {
	_, hidden := errors.AsType[unreadable](err)
	return k.Options.Optional && errors.Is(err, ErrUnavailable) && !hidden
}
