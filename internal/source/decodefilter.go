package source

import (
	"bytes"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// decodeFilter spares the decoding of two sorts of event, which it knows by name and
// resourceVersion: that of our own write, whose response is cached already, and that
// of another replica's object that has no shard label yet.
type decodeFilter struct {
	source *Source
	shards selection
	// listing reports whether a list is arriving. Its objects may have new contents under a known resourceVersion.
	listing func() bool
}

// shardsByName reports whether an object's name says if it is in the selection.
func (f decodeFilter) shardsByName() bool {
	return !f.shards.all() && f.shards.label == f.source.set.Layout.ObjectLabel
}

func (f decodeFilter) Useful() bool { return f.shardsByName() || f.source.Store.HasOverlays() }

func (f decodeFilter) Substitute(key object.Key, resourceVersion string, encoded []byte) runtime.Object {
	if e := f.alreadyCached(key, resourceVersion); e != nil && !f.listing() {
		f.source.Shards.inspect(e)
		return e
	}
	// One that has the label is decoded, since that may be wrong.
	if f.shardsByName() && !f.shards.held.Has(f.source.set.Layout.Of(key)) && !bytes.Contains(encoded, []byte(f.shards.label)) {
		return otherShardEntry(key, resourceVersion)
	}
	return nil
}

func (f decodeFilter) alreadyCached(key object.Key, resourceVersion string) *cache.Entry {
	s := f.source
	if s.Options.partial() || resourceVersion == "" {
		return nil
	}
	// The response to the removal of a last finalizer has new contents under the old resourceVersion.
	if e := s.Peek(key); e.ResourceVersion() == resourceVersion && !e.Partial && !e.Terminating() && !s.Shards.excludes(f.shards, e) {
		return e
	}
	return nil
}

// otherShardEntry keeps no more than the name, since a list is held in memory until its end.
func otherShardEntry(key object.Key, resourceVersion string) *cache.Entry {
	return &cache.Entry{OtherShard: true, Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, ResourceVersion: resourceVersion,
	}}}
}
