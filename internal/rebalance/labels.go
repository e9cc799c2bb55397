package rebalance

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// AddLabel gives p's object its shard label before Reconcile, if it lacks that, so
// that the other replicas' watches leave it out. The pass does not depend on it.
//
// failures counts the object's passes in a row that ended without the label. Only every
// power of two of them tries again, so that a refusal costs ever less. The error is for the log.
func AddLabel(ctx context.Context, k kind.Kind, p *pass.Pass, failures *uint32) error {
	before := *failures
	if *failures++; before&(before-1) != 0 {
		return nil
	}
	stored, err := k.EditMetadata(ctx, p.Found.Object, func(current *cache.Entry) (kind.Metadata, error) {
		return kind.Metadata{Labels: k.Source.LabelsDue(p, current)}, p.CheckUnchanged(current)
	})
	if err == nil {
		if p.Found = k.Source.AsRead(stored); k.Source.LabelsDue(p, p.Found) == nil {
			*failures = 0
		}
	} else if ctx.Err() == nil && !errors.Is(err, pass.ErrChanged) && !apierrors.IsNotFound(err) {
		return err
	}
	return nil
}

// OnlyMislabelled reports whether an object has left the cache because someone gave it
// another shard's label. It comes back once that is corrected.
func OnlyMislabelled(ctx context.Context, s *source.Source, last *cache.Entry) bool {
	if !s.Shards.Split() || !s.Watches(last.Key().Namespace) {
		return false
	}
	now, _ := s.Fetch(ctx, last.Key()) // A deletion is by far the likelier cause.
	return now.Is(last.Object) && !now.OutOfScope
}

// mislabelled is an object whose label may hide it from its own shard.
type mislabelled struct {
	source *source.Source
	key    object.Key
}

// CorrectLabels corrects the wrong labels that the watches find, until ctx ends.
// Only this replica may be able to see them. writable returns a context in which
// it may write, or nil while it holds no shard.
func (r *Rebalancer) CorrectLabels(ctx context.Context, writable func() context.Context) {
	defer context.AfterFunc(ctx, r.mislabelled.ShutDown)()
	for {
		m, shutdown := r.mislabelled.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		corrected, done := false, !slices.Contains(r.cluster.Sources.All(), m.source)
		if term := writable(); term != nil && !done {
			corrected, done = r.correct(term, m)
		}
		switch {
		case !done:
			r.mislabelled.AddRateLimited(m)
		case corrected: // It keeps its backoff for a while, in case someone puts the label back.
			r.mislabelled.AddAfter(m, 10*time.Minute)
		default:
			r.mislabelled.Forget(m)
		}
		r.mislabelled.Done(m)
	}
}

func (r *Rebalancer) correct(ctx context.Context, m mislabelled) (corrected, done bool) {
	ctx, cancel := context.WithTimeout(ctx, 40*time.Second) // The server can queue each of two requests for 15 s.
	defer cancel()
	e, err := m.source.Fetch(ctx, m.key)
	if e != nil {
		if change := m.source.Shards.Correction(e); change != nil {
			corrected = true
			_, err = kind.Of(r.cluster, m.source).EditMetadata(ctx, e.Object, func(*cache.Entry) (kind.Metadata, error) { return kind.Metadata{Labels: change}, nil })
		}
	}
	if err != nil && !apierrors.IsNotFound(err) {
		r.cluster.Sources.Log.Error(err, "Cannot correct a wrong shard label, which hides the object from its replica; retrying",
			"kind", m.source.Resource.GVK.Kind, "namespace", m.key.Namespace, "name", m.key.Name)
		return false, false
	}
	return corrected, true
}
