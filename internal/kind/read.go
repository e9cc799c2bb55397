package kind

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Get returns a copy of one object, or a NotFound error.
func (k Kind) Get(ctx context.Context, key object.Key) (object.Object, error) {
	e, key, err := k.Reader.Get(ctx, key)
	switch {
	case err != nil:
		return nil, k.readFailed(ctx, err)
	case e == nil:
		k.Trace(ctx, "get", object.Name(key), "none")
		return nil, k.notFound(key)
	case e.Err != nil:
		return nil, k.readFailed(ctx, e.Err)
	}
	k.Trace(ctx, "get", object.Name(key), "found")
	pass.From(ctx).Saw(e)
	pass.From(ctx).NoteRead(e.Object)
	return e.Copy(), nil
}

// List returns copies of the objects that match.
func (k Kind) List(ctx context.Context, namespace string, selector labels.Selector) ([]object.Object, error) {
	entries, err := k.Reader.List(ctx, namespace, selector)
	return k.Copies(ctx, k.Source.NamespaceOr(namespace), entries, err)
}

// Lookup returns copies of the objects that index has under key.
func (k Kind) Lookup(ctx context.Context, index *cache.Index, key any) ([]object.Object, error) {
	result, err := k.Reader.Lookup(ctx, index, key)
	if result.Err != nil {
		pass.From(ctx).Missed(result.Err)
	}
	return k.Copies(ctx, "by index", result.Entries, err)
}

// Copies turns the result of a list, which the trace calls what, into copies for the
// user. It leaves out those that do not decode, after which the pass prunes nothing.
func (k Kind) Copies(ctx context.Context, what string, entries []*cache.Entry, err error) ([]object.Object, error) {
	if err == nil {
		entries, err = k.Reader.Loaded(ctx, entries)
	}
	if err != nil {
		return nil, k.readFailed(ctx, err)
	}
	p, objs := pass.From(ctx), make([]object.Object, 0, len(entries))
	for _, e := range entries {
		if e.Err != nil {
			p.Missed(e.Err)
			continue
		}
		p.Saw(e)
		objs = append(objs, e.Copy())
	}
	if p != nil && p.Tracing {
		k.Trace(ctx, "list", what, fmt.Sprint(len(objs), " found"))
	}
	return objs, nil
}

// readFailed returns err. If that says nothing of what exists, the pass prunes
// nothing, even if the reconciler goes on without the answer.
func (k Kind) readFailed(ctx context.Context, err error) error {
	if !k.Source.IsAnswer(err) {
		pass.From(ctx).Missed(err)
	}
	return err
}

// Trace records a step of the pass that sent no write.
func (k Kind) Trace(ctx context.Context, verb, name, note string) {
	pass.From(ctx).Trace(pass.Step{Verb: verb, Kind: k.Resource.GVK.Kind, Name: name, Note: note})
}
