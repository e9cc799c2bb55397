package kind

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// sieve knows two sorts of event by their name and version alone: the echo of our
// own write, and another replica's object that has no label yet.
type sieve struct {
	kind  *Kind
	share share
	// listing reports whether a list is arriving, whose objects may have new contents under a known version.
	listing func() bool
}

func (s sieve) byName() bool {
	return !s.share.whole() && s.share.label == s.kind.set.Layout.ObjectLabel
}

func (s sieve) Useful() bool { return s.byName() || s.kind.Store.HasOverlays() }

func (s sieve) Instead(key object.Key, version string, encoded []byte) runtime.Object {
	k := s.kind
	if e := k.twin(s.share, key, version); e != nil && !s.listing() {
		k.inspectLabels(e)
		return e
	}
	// One that has the label is decoded, since that may be wrong.
	if s.byName() && !s.share.held.Has(k.set.Layout.Of(key)) && !bytes.Contains(encoded, []byte(s.share.label)) {
		return foreignEntry(key, version)
	}
	return nil
}

// foreignEntry keeps no more than the name, since a list is held until its end.
func foreignEntry(key object.Key, version string) *cache.Entry {
	return &cache.Entry{OtherShard: true, Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, ResourceVersion: version,
	}}}
}

// twin returns the cached entry if that is the given version already, or nil. Each
// of our writes comes back twice, as the response and as an event.
func (k *Kind) twin(s share, key object.Key, version string) *cache.Entry {
	if k.Options.reduces() || k.Options.Informer != nil || version == "" {
		return nil
	}
	// The answer to the removal of a last finalizer has new contents under the old version.
	if e := k.Store.Get(key, cache.Interest{}); e.ResourceVersion() == version && !e.Partial && !e.Terminating() && !k.foreign(s, e) {
		return e
	}
	return nil
}
