package ktest

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// backend is a test's API server: [memory], which is the test's alone and runs
// on virtual time, or [cluster], a real one that other tests share.
type backend interface {
	// open installs the CRDs, and sets Env.config and Env.namespace.
	open()
	close()
	// needMemory returns the in-memory server, or skips the test, saying what needs it.
	needMemory(what string) *apiserver.Server
	virtualTime() bool
	// serves reports whether a kind is known to be served, with no request.
	serves(schema.GroupVersionKind) bool
	// tune adjusts a Manager's options, and observe is called with the Manager before it runs.
	tune(*controller.Options)
	observe(*manager.Manager)

	// awaitIdle waits until the subjects have seen every change, and are idle.
	awaitIdle()
	// yield lets requests make progress, and reports whether one may still be unanswered.
	yield() (pending bool)
	// awaitEvents gives a Manager time to send its Events.
	awaitEvents()

	// owns reports whether an object is this test's, and namespaces says where to list those.
	owns(object.Key) bool
	namespaces() []string
	// creating is called before a cluster-scoped object is created, and deleting before any
	// is deleted. Call done after the delete.
	creating(kind servedKind, name string)
	deleting(servedKind, object.Key) (done func())
	// updateView tells the stand-ins what has changed since the last call.
	updateView(*standin.Set)
}
