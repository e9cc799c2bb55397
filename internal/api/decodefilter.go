package api

import (
	"bytes"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// DecodeFilter lets a watch skip decoding the objects that its consumer already has, or does not want.
type DecodeFilter interface {
	// Useful reports whether it is worth reading the next event's name and resourceVersion for Substitute.
	Useful() bool
	// Substitute returns a substitute for an object, or nil to have it decoded. It must not keep encoded.
	Substitute(key object.Key, resourceVersion string, encoded []byte) runtime.Object
}

// substitute returns the filter's substitute for the object of an event, or nil.
func (s *stream) substitute(eventType watch.EventType, data []byte, identity func([]byte) (namespace, name, resourceVersion []byte, ok bool)) runtime.Object {
	if s.filter == nil || eventType == watch.Bookmark || eventType == watch.Error || !s.filter.Useful() {
		return nil
	}
	namespace, name, resourceVersion, ok := identity(data)
	if !ok {
		return nil
	}
	return s.filter.Substitute(object.Key{Namespace: string(namespace), Name: string(name)}, string(resourceVersion), data)
}

func (s *stream) substituteJSON(eventType watch.EventType, data []byte) runtime.Object {
	return s.substitute(eventType, data, typed.Identity)
}

// substituteProtobuf relies on the metadata being the first field of every built-in kind.
func (s *stream) substituteProtobuf(eventType watch.EventType, data []byte) runtime.Object {
	return s.substitute(eventType, data, func(data []byte) (namespace, name, resourceVersion []byte, ok bool) {
		envelope, wrapped := bytes.CutPrefix(data, []byte(protobufPrefix))
		metadata := protobufField(protobufField(envelope, 2), 1)
		namespace, name, resourceVersion = protobufField(metadata, 3), protobufField(metadata, 1), protobufField(metadata, 6)
		return namespace, name, resourceVersion, wrapped && len(name) > 0 && len(resourceVersion) > 0
	})
}
