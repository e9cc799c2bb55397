package api

import (
	"bytes"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// DecodeFilter spares a watch the decoding of objects that its reader has already, or does not want.
type DecodeFilter interface {
	// Useful reports whether it is worth finding out which object the next event has.
	Useful() bool
	// Instead returns what stands in for an object, or nil. It must not keep encoded.
	Instead(key object.Key, version string, encoded []byte) runtime.Object
}

// sift returns what stands in for the object of an event, or nil.
func (s *stream) sift(eventType watch.EventType, data []byte, identity func([]byte) (namespace, name, version []byte, ok bool)) runtime.Object {
	if s.sieve == nil || eventType == watch.Bookmark || eventType == watch.Error || !s.sieve.Useful() {
		return nil
	}
	namespace, name, version, ok := identity(data)
	if !ok {
		return nil
	}
	return s.sieve.Instead(object.Key{Namespace: string(namespace), Name: string(name)}, string(version), data)
}

func (s *stream) siftJSON(eventType watch.EventType, data []byte) runtime.Object {
	return s.sift(eventType, data, typed.Identity)
}

// siftProtobuf relies on the metadata being the first field of every built-in kind.
func (s *stream) siftProtobuf(eventType watch.EventType, data []byte) runtime.Object {
	return s.sift(eventType, data, func(data []byte) (namespace, name, version []byte, ok bool) {
		envelope, wrapped := bytes.CutPrefix(data, []byte(protobufPrefix))
		metadata := member(member(envelope, 2), 1)
		namespace, name, version = member(metadata, 3), member(metadata, 1), member(metadata, 6)
		return namespace, name, version, wrapped && len(name) > 0 && len(version) > 0
	})
}
