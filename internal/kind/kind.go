package kind

import "k8s.io/apimachinery/pkg/runtime/schema"

// GroupKind is the same for every declaration of a kind, whatever its version.
func (k *Kind) GroupKind() schema.GroupKind { return k.Resource.GVK.GroupKind() }
