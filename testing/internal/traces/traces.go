// Package traces removes what tests create on a real API server that they share,
// so that the same tests can run on it again.
package traces

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Object names something that a test has written.
type Object struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
	uid             types.UID
	// implied is set for a namespace that was made only because an object named it.
	implied bool
}

func (o Object) sameName(other Object) bool {
	return o.Resource.GroupResource() == other.Resource.GroupResource() && o.Namespace == other.Namespace && o.Name == other.Name
}

// holdsOthers reports whether deleting o deletes objects that do not name it as an owner.
func (o Object) holdsOthers() bool {
	return o.Resource.GroupResource() == namespaces() || o.Resource.GroupResource() == definitions()
}

func namespaces() schema.GroupResource { return schema.GroupResource{Resource: "namespaces"} }

func definitions() schema.GroupResource {
	return schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
}

// server is what the tests on one API server have in common.
type server struct {
	// mu is held while shared objects are removed, so that no test begins meanwhile.
	mu      sync.Mutex
	running int
	shared  []Object
	// made has the UID of each object that a test has created.
	made sync.Map
}

func (s *server) hasMade(uid types.UID) bool {
	_, ok := s.made.Load(uid)
	return ok
}

// servers maps a URL to its *server. Tests have nothing else in common but the process.
var servers sync.Map

// Test records what one test creates.
type Test struct {
	server  *server
	remover remover

	mu               sync.Mutex
	created, deleted []Object
	// owners has the owners of each object that the test has written, as of its last write.
	owners map[Object][]types.UID
}

// Begin starts a test on the server that admin leads to. Call [Test.End] when it is over.
func Begin(admin *rest.Config) (*Test, error) {
	r, err := newRemover(admin)
	if err != nil {
		return nil, err
	}
	found, _ := servers.LoadOrStore(admin.Host, &server{})
	s := found.(*server)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running++
	return &Test{server: s, remover: r, owners: map[Object][]types.UID{}}, nil
}

// End removes the test's private objects. A parallel test may be using the others, and any
// namespace or CRD, so the last test to end removes those.
func (t *Test) End(ctx context.Context, private func(Object) bool) error {
	created, adopted := t.traces()
	var err error
	for o, owners := range adopted {
		err = errors.Join(err, t.remover.disown(ctx, o, owners))
	}
	var own, shared []Object
	for _, o := range created {
		if private(o) && !o.holdsOthers() {
			own = append(own, o)
		} else {
			shared = append(shared, o)
		}
	}
	err = errors.Join(err, t.remover.removeAll(ctx, own))

	s := t.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shared = append(s.shared, shared...)
	if s.running--; s.running == 0 {
		err = errors.Join(err, t.remover.removeAll(ctx, s.shared))
		s.shared = nil
	}
	return err
}

// traces returns what is to be removed, and the objects that are to stay, with their owners among the former.
func (t *Test) traces() (created []Object, adopted map[Object][]types.UID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	foreign := slices.DeleteFunc(slices.Clone(t.deleted), func(o Object) bool { return t.server.hasMade(o.uid) })
	goes := map[types.UID]bool{}
	for _, o := range t.created {
		if restored := slices.ContainsFunc(foreign, o.sameName); !restored {
			created, goes[o.uid] = append(created, o), true
		}
	}
	adopted = map[Object][]types.UID{}
	for o, owners := range t.owners {
		if owners = slices.DeleteFunc(slices.Clone(owners), func(uid types.UID) bool { return !goes[uid] }); len(owners) > 0 && !goes[o.uid] {
			adopted[o] = owners
		}
	}
	return created, adopted
}
