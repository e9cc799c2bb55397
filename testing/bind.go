package ktest

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	builtin "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"

	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/internal/bind"
)

// Bind makes a generated fake clientset work on the test's server, in place of
// its own tracker. Reactors and Actions work as before:
//
//	client := fake.NewClientset()
//	env.Bind(&client.Fake)
//
// A clientset for custom kinds also needs their AddToScheme. Objects given to
// its constructor are not carried over, so create them afterwards. Its requests
// count as a controller's.
func (e *Env) Bind(fake *clienttesting.Fake, addToScheme ...func(*runtime.Scheme) error) {
	e.t.Helper()
	scheme := builtin.Scheme
	if len(addToScheme) > 0 {
		scheme = runtime.NewScheme()
		for _, add := range addToScheme {
			e.must(add(scheme))
		}
		for gvk, goType := range scheme.AllKnownTypes() {
			if _, isObject := reflect.New(goType).Interface().(reconcile.Object); isObject {
				e.serve(reflect.PointerTo(goType), gvk)
			}
		}
	}
	client, err := dynamic.NewForConfig(e.controllerConfig(nil))
	e.must(err)
	server := bind.Server{Context: e.ctx, Client: client, Scheme: scheme}

	// A test can only usefully prepend, so the tracker is the last catch-all.
	fake.Lock()
	fake.ReactionChain = before(fake.ReactionChain, func(r *clienttesting.SimpleReactor) bool { return r.Verb == "*" && r.Resource == "*" })
	fake.WatchReactionChain = before(fake.WatchReactionChain, func(r *clienttesting.SimpleWatchReactor) bool { return r.Resource == "*" })
	fake.Unlock()
	fake.AddReactor("*", "*", server.React)
	fake.AddWatchReactor("*", server.Watch)
}

// before returns the part of chain that precedes its last catch-all.
func before[Reactor, Simple any](chain []Reactor, catchesAll func(Simple) bool) []Reactor {
	for i, r := range slices.Backward(chain) {
		if simple, ok := any(r).(Simple); ok && catchesAll(simple) {
			return chain[:i]
		}
	}
	return chain
}
