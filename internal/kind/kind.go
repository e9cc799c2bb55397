// Package kind gets, lists, creates, updates, patches and deletes the objects of
// one kind. A read returns a private copy. A write never lands on another object of
// the same name, and the caches show its result before it returns.
package kind

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/cluster"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// Kind is a handle on the objects of one Source. It has no state of its own.
type Kind struct {
	Cluster  *cluster.Cluster
	Source   *source.Source
	Resource *api.Resource
	// Reader says how its reads are made.
	Reader source.Reader
}

// Of returns the plain handle on one of c's Sources.
func Of(c *cluster.Cluster, s *source.Source) Kind {
	return Kind{c, s, s.Resource, source.Reader{Source: s}}
}

// Plain returns k with reads that use the cache, subscribe, and have no predicate.
func (k Kind) Plain() Kind { return Of(k.Cluster, k.Source) }

// InPass returns the pass that ctx carries, or an error that names the method which needs one.
func (k Kind) InPass(ctx context.Context, method string) (*pass.Pass, error) {
	if p := pass.From(ctx); p != nil {
		return p, nil
	}
	return nil, errors.New(method + " of " + k.Resource.GVK.Kind + " needs an owner: call it with the context that Reconcile was given")
}

// Place resolves the key of an object that is about to be written. In a pass, its
// namespace defaults to that of the pass's object.
func (k Kind) Place(ctx context.Context, key object.Key) (object.Key, error) {
	if p := pass.From(ctx); p != nil && key.Namespace == "" {
		key.Namespace = p.Found.Object.GetNamespace()
	}
	return k.Source.Resolve(ctx, key)
}

// LaterVersions returns the versions of p's object, which is of this kind, that its
// reconciler may have refreshed its copy from.
func (k Kind) LaterVersions(p *pass.Pass) []*cache.Entry {
	versions := p.WrittenVersions()
	if now := k.Source.Peek(p.Found.Key()); now != p.Found && now.Is(p.Found.Object) {
		versions = append(versions, now)
	}
	return versions
}

func (k Kind) notFound(key object.Key) error {
	return apierrors.NewNotFound(k.Resource.Known().Resource, key.Name)
}
