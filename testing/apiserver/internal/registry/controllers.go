package registry

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

// settle passes the changes of a request to the server's controllers, and then their own
// changes, until there are no more. It runs in the request's goroutine, so nothing is
// left to wait for once the request returns.
//
// Requests settle side by side. That is safe because a controller acts on the
// state that it reads after a change, so the later of two changes sees both.
func (r *Registry) settle(ctx context.Context, q *Request) {
	as := func(manager, name string) actor {
		return actor{Registry: r, ctx: ctx, cause: q, manager: manager, agent: manager + "/" + name}
	}
	collector := as("kube-controller-manager", "generic-garbage-collector")
	sweeper := as("kube-controller-manager", "namespace-controller")
	definer := as("kube-apiserver", "crd-controller")
	services := as("kube-apiserver", "services")
	protector := as("kube-controller-manager", "pvc-protection-controller")
	for i, aged := 0, 0; i < len(*q.changes); i++ {
		event := (*q.changes)[i]
		if i >= aged && collector.lagBehind(event) {
			aged = len(*q.changes) // One wait serves all changes so far.
		}
		collector.collectGarbage(event)
		sweeper.sweepNamespace(event)
		definer.followDefinition(event)
		services.dropEndpoints(event)
		protector.protectClaims(event)
	}
	q.changes = nil
}

// dropEndpoints deletes the Endpoints of a Service that is gone, which has no
// owner reference to do that.
func (a actor) dropEndpoints(event store.Event) {
	if key := event.Latest().Key(); event.After == nil && key.Resource == (schema.GroupResource{Resource: "services"}) {
		key.Resource.Resource = "endpoints"
		if e := a.Store.Get(key); e != nil {
			a.delete(e, metav1.DeletePropagationBackground)
		}
	}
}

// actor writes in the name of one of the server's controllers.
type actor struct {
	*Registry
	ctx            context.Context
	cause          *Request
	manager, agent string
}

func (a actor) request(e *store.Entry, verb, subresource string) *Request {
	return &Request{
		Kind: e.Kind, Namespace: e.Object.GetNamespace(), Name: e.Object.GetName(), Subresource: subresource,
		Verb: verb, Manager: a.manager, UserAgent: a.agent, system: true, changes: a.cause.changes,
	}
}

// current returns the present state of e's object, or nil if it is gone.
func (a actor) current(e *store.Entry) *store.Entry {
	if e2 := a.Store.Get(e.Key()); e2 != nil && e2.Object.GetUID() == e.Object.GetUID() {
		return e2
	}
	return nil
}

// edit changes the present state of e's object, if it still has one.
func (a actor) edit(e *store.Entry, subresource string, change func(kinds.Object)) {
	q := a.request(e, "update", subresource)
	// What fails here is an edit that the object's own schema refuses. A real
	// controller would be stuck on it too, with nobody to tell.
	_, _ = a.write(a.ctx, q, func() (*store.Entry, error) {
		old := a.current(e)
		if old == nil {
			return nil, q.notFound()
		}
		return a.update(a.ctx, q, old, func(live *store.Entry) (kinds.Object, error) {
			obj := kinds.Copy(live.As(q.Kind))
			change(obj)
			return q.track(live.As(q.Kind), obj)
		})
	})
}

func (a actor) dropFinalizer(e *store.Entry, name string) {
	a.edit(e, "", func(obj kinds.Object) {
		obj.SetFinalizers(slices.DeleteFunc(obj.GetFinalizers(), func(f string) bool { return f == name }))
	})
}

func (a actor) delete(e *store.Entry, policy metav1.DeletionPropagation) {
	// It can fail only because the object is gone already.
	_, _, _ = a.Delete(a.ctx, a.request(e, "delete", ""), &metav1.DeleteOptions{
		PropagationPolicy: &policy, Preconditions: metav1.NewUIDPreconditions(string(e.Object.GetUID())),
	})
}

func deleting(e *store.Entry) bool { return e != nil && e.Object.GetDeletionTimestamp() != nil }

// waitsFor reports whether e is being deleted and has a finalizer.
func waitsFor(e *store.Entry, finalizer string) bool {
	return deleting(e) && slices.Contains(e.Object.GetFinalizers(), finalizer)
}
