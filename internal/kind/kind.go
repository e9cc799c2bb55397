package kind

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/api"
)

// GroupKind is the same for every declaration of a kind, whatever its version.
func (k *Kind) GroupKind() schema.GroupKind { return k.Resource.GVK.GroupKind() }

// absent reports whether err says only that an optional kind is not to be had.
func (k *Kind) absent(err error) bool {
	_, hidden := errors.AsType[unreadable](err)
	return k.Options.Optional && errors.Is(err, ErrUnavailable) && !hidden
}

// notInstalled reports whether err shows that an optional kind has no objects. A
// missing permission does not.
func (k *Kind) notInstalled(err error) bool {
	_, missing := errors.AsType[notServed](err)
	return k.Options.Optional && (missing || errors.Is(err, api.ErrNotServed))
}
