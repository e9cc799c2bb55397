package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Reader reads a Kind in one of several ways.
type Reader struct {
	*Kind
	// Live asks the server.
	Live bool
	// Untracked does not subscribe.
	Untracked bool
	// Filter, if set, says which edits wake a subscriber.
	Filter *cache.Predicate
}

func (r Reader) interest(ctx context.Context, mode cache.Mode) cache.Interest {
	if r.Untracked {
		return cache.Interest{}
	}
	in := pass.From(ctx).Interest(mode)
	in.Predicate = r.Filter
	return in
}

func (r Reader) unwatched(ctx context.Context) {
	if !r.Untracked {
		r.Kind.unwatched(ctx)
	}
}

// noteIncomplete is deferred by each read. After an error that says nothing of what
// exists, the pass prunes nothing, even if the reconciler goes on without the answer.
func (r Reader) noteIncomplete(ctx context.Context, failure *error) {
	if err := *failure; err != nil && !apierrors.IsNotFound(err) && !errors.Is(err, ErrOutOfScope) && !r.notInstalled(err) {
		pass.From(ctx).Missed(err)
	}
}

// Get returns a copy of one object, or a NotFound error.
func (r Reader) Get(ctx context.Context, key object.Key) (_ object.Object, err error) {
	defer r.noteIncomplete(ctx, &err)
	key, err = r.resolveReady(ctx, key)
	if err != nil {
		return nil, err
	}
	e, err := r.lookUp(ctx, key, r.interest(ctx, cache.Read), false)
	if e == nil && err == nil && !r.Live && r.Options.NamespaceLabels != nil {
		err = r.ready(ctx, key.Namespace) // The namespace may have just left the scope.
	}
	switch {
	case err != nil:
		return nil, err
	case e == nil:
		r.traceRead(ctx, "get", object.Name(key), "none")
		return nil, r.notFound(key)
	case e.OutOfScope && !r.Live:
		return nil, r.outOfScope(key)
	case e.Err != nil:
		return nil, e.Err
	}
	r.traceRead(ctx, "get", object.Name(key), "found")
	pass.From(ctx).Saw(e)
	pass.From(ctx).NoteRead(e.Object)
	return e.Copy(), nil
}

func (r Reader) resolveReady(ctx context.Context, key object.Key) (object.Key, error) {
	if r.Live {
		return r.resolve(ctx, key)
	}
	if r.Resource.Known() == nil || r.state() != nil { // A read must not wait for discovery.
		if err := r.ready(ctx, key.Namespace); err != nil && !errors.Is(err, ErrOutOfScope) {
			return key, err
		}
	}
	key, err := r.resolve(ctx, key)
	if err != nil {
		return key, err
	}
	return key, r.ready(ctx, key.Namespace)
}

// lookUp returns an object as a read shows it, or nil. It asks the server where
// the cache cannot tell, and may then find one that is Unwatched. For a child it
// does not look in other shards: the apply that follows can only create.
func (r Reader) lookUp(ctx context.Context, key object.Key, in cache.Interest, child bool) (*cache.Entry, error) {
	elsewhere := func() bool { return !child && r.partial(key.Namespace) }
	direct := r.Live || r.Options.Mode == Uncached
	if !direct {
		if err := r.settleDoubt(ctx, key); err != nil {
			return nil, err
		}
		sure := !elsewhere()
		if e := r.Store.Get(key, cache.Interest{}); r.answers(e) && !r.mayLag(ctx, e) && (e != nil || sure) && r.Store.Get(key, in) == e && (e != nil || !elsewhere()) {
			return r.filled(ctx, e)
		}
	}
	e, err := r.Fetch(ctx, key)
	if err != nil {
		r.Store.Get(key, in) // A change may mend it.
		return nil, err
	}
	// Subscribing after the fetch keeps the pass from being woken by what it has just seen.
	r.Store.Subscribe(key, e, in)
	if e != nil && e.Unwatched() || e == nil && elsewhere() && !r.inShard(ctx, key) || r.Options.Mode == Uncached || r.Live && len(r.feedsFor(key.Namespace)) == 0 {
		r.unwatched(ctx)
	}
	if r.keepForFilter(e); direct {
		return e, nil
	} else if r.Options.Mode == OnDemand {
		return r.transformed(e), nil
	}
	return r.cached(e), nil
}

// answers reports whether a cached entry, or its absence, spares a request.
func (k *Kind) answers(e *cache.Entry) bool {
	if e == nil {
		return !k.Options.Selective()
	}
	return k.Options.Mode != OnDemand || k.Store.FullObject(e) != nil
}

// filled returns a cached entry with the contents that mode OnDemand leaves out.
// It returns nil for an object that has gone meanwhile.
func (k *Kind) filled(ctx context.Context, e *cache.Entry) (*cache.Entry, error) {
	if e == nil || k.Options.Mode != OnDemand {
		return e, nil
	}
	if whole := k.Store.FullObject(e); whole != nil {
		return k.transformed(whole), nil
	}
	whole, err := k.Fetch(ctx, e.Key())
	return k.transformed(whole), err
}

// List returns copies of the objects that match.
func (r Reader) List(ctx context.Context, namespace string, selector labels.Selector) (_ []object.Object, err error) {
	defer r.noteIncomplete(ctx, &err)
	if info := r.Resource.Known(); info != nil && !info.Namespaced {
		namespace = ""
	}
	if !r.Live {
		if err := r.ready(ctx, namespace); err != nil {
			return nil, err
		}
	}
	var entries []*cache.Entry
	inShard := r.inShard(ctx, object.Key{Namespace: namespace})
	if !r.Live && !inShard {
		if err := r.needWhole(ctx, namespace, "it is listed"); err != nil {
			return nil, err
		}
	}
	if r.Live || r.Options.Mode == Uncached {
		if r.Split() && !inShard {
			r.unwatched(ctx)
		}
		r.Store.SubscribeToList(namespace, selector, r.interest(ctx, cache.Read))
		entries, err = r.listLive(ctx, namespace, selector)
	} else if err = r.settleDoubts(ctx, namespace); err == nil {
		entries = r.Store.List(namespace, selector, r.interest(ctx, cache.Read))
	}
	return r.hand(ctx, namespace, entries, err)
}

// Owned returns copies of the objects that the pass's object controls.
func (r Reader) Owned(ctx context.Context) (_ []object.Object, err error) {
	defer r.noteIncomplete(ctx, &err)
	p, err := r.inPass(ctx, "Owned")
	if err != nil {
		return nil, err
	}
	entries, err := r.children(ctx, p, r.interest(ctx, cache.Read))
	for _, e := range entries {
		if e.Err != nil { // Left out, it would be made a second time.
			return nil, e.Err
		}
	}
	return r.hand(ctx, "owned", entries, err)
}

func (r Reader) children(ctx context.Context, p *pass.Pass, in cache.Interest) (found []*cache.Entry, err error) {
	if p.Orphaning { // They are no longer its own, however far the garbage collector has come.
		return nil, nil
	}
	owner := p.Object.Object
	// Without the finalizer it has no children outside its namespace.
	namespace := owner.GetNamespace()
	if err := r.ready(ctx, r.namespaceOr(namespace)); err != nil && !errors.Is(err, ErrOutOfScope) {
		return nil, err
	}
	remote := p.Holds(r.childFinalizer(p.Controller))
	if !r.Resource.Known().Namespaced && namespace != "" && !remote {
		r.Store.Owned(owner.GetUID(), in)
		return nil, nil
	}
	if namespace = r.namespaceOr(namespace); remote {
		namespace = ""
	}
	if err := r.ready(ctx, namespace); errors.Is(err, ErrOutOfScope) { // Then no child can have been written there.
		r.Store.Owned(owner.GetUID(), in)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := r.needChildren(ctx, p, namespace); err != nil {
		return nil, err
	}
	if err := r.recoverHidden(ctx, p, namespace); err != nil {
		return nil, err
	}
	// No label can keep a child within a field selector, so only the server knows them all.
	if r.Live || r.Options.Mode == Uncached || r.Options.Fields != nil {
		r.Store.Owned(owner.GetUID(), in)
		found, err = r.listWhere(ctx, namespace, nil, "")
	} else if err = r.settleDoubts(ctx, namespace); err == nil {
		found = r.Store.Owned(owner.GetUID(), in)
	}
	found = slices.DeleteFunc(found, func(e *cache.Entry) bool {
		ours, failure := r.controls(ctx, p, e)
		err = cmp.Or(err, failure)
		return !ours
	})
	if len(found) > 0 {
		p.Note(func(a *pass.Notes) { a.HasChildren = true })
	}
	if r.Options.Fields != nil && slices.ContainsFunc(found, func(e *cache.Entry) bool { return !r.Selects(e.Object) }) {
		r.unwatched(ctx)
	}
	return found, err
}

// namespaceOr returns namespace, or "" if the kind is known to have none.
func (k *Kind) namespaceOr(namespace string) string {
	if info := k.Resource.Known(); info != nil && !info.Namespaced {
		return ""
	}
	return namespace
}

// hand turns the result of a list into copies for the caller.
func (r Reader) hand(ctx context.Context, what string, entries []*cache.Entry, err error) ([]object.Object, error) {
	objs := make([]object.Object, 0, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		e := entries[i]
		if e.Partial && e.Err == nil {
			e, err = r.filled(ctx, e)
		}
		r.keepForFilter(e)
		switch {
		case e == nil || e.OutOfScope:
		case e.Err != nil:
			pass.From(ctx).Missed(e.Err)
		default:
			pass.From(ctx).Saw(e)
			objs = append(objs, e.Copy())
		}
	}
	if err != nil {
		return nil, err
	}
	if p := pass.From(ctx); p != nil && p.Tracing {
		r.traceRead(ctx, "list", what, fmt.Sprint(len(objs), " found"))
	}
	return objs, nil
}

func (k *Kind) traceRead(ctx context.Context, verb, name, note string) {
	pass.From(ctx).Trace(pass.Step{Verb: verb, Kind: k.Resource.GVK.Kind, Name: name, Note: note})
}
