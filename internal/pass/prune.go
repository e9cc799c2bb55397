package pass

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Pruner deletes the children of one kind that a pass no longer wants.
type Pruner interface {
	// Unwanted returns the children that the controller applied before and p has not kept.
	Unwanted(ctx context.Context, p *Pass) ([]*cache.Entry, error)
	// Prune ends a pass that has returned nil, and Conclude any other.
	Prune(ctx context.Context, p *Pass) error
	Conclude(ctx context.Context, p *Pass, waiting bool) error
}

// pruning is what decides which children a pass deletes. Pass.mu guards it.
type pruning struct {
	pruners []Pruner
	// predicates has, for each of those, the predicates of the handles that asked for it.
	predicates [][]*cache.Predicate
	// kept goes by kind and not by handle, since one kind can have several.
	kept     map[kindKey]bool
	keptUIDs map[types.UID]bool
	// read are the children that the reconciler has asked for by name.
	read map[types.UID]bool
	// deferred are the children that PruneNow has left for the end of the pass.
	deferred map[types.UID]bool
	// wanted are the kinds of which a child has been applied or kept.
	wanted []schema.GroupKind
	// failedIn are the namespaces in which an Apply failed.
	failedIn       map[string]bool
	failedAnywhere bool
	// missed is why the first incomplete read was.
	missed error
}

type kindKey struct {
	kind schema.GroupKind
	key  object.Key
}

func put[K comparable](set *map[K]bool, member K) {
	if *set == nil {
		*set = map[K]bool{}
	}
	(*set)[member] = true
}

// Keep spares a child from pruning.
func (p *Pass) Keep(kind schema.GroupKind, key object.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.pruning.kept, kindKey{kind, key})
}

// KeepUID is Keep for an object that may be in another cluster, where its name means nothing.
func (p *Pass) KeepUID(uid types.UID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.pruning.keptUIDs, uid)
}

// Keeps reports whether child is spared.
func (p *Pass) Keeps(kind schema.GroupKind, child object.Object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.kept[kindKey{kind, object.KeyOf(child)}] || p.pruning.keptUIDs[child.GetUID()]
}

// NoteRead notes that the reconciler has asked for an object by name. p may be nil.
func (p *Pass) NoteRead(obj object.Object) {
	if p != nil && len(p.Inherit) > 0 {
		p.mu.Lock()
		defer p.mu.Unlock()
		put(&p.pruning.read, obj.GetUID())
	}
}

// HasRead reports whether NoteRead was given obj, if the controller inherits fields.
func (p *Pass) HasRead(obj object.Object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.read[obj.GetUID()]
}

// Defer notes a child that PruneNow has left for the end of the pass.
func (p *Pass) Defer(child object.Object) {
	p.mu.Lock()
	defer p.mu.Unlock()
	put(&p.pruning.deferred, child.GetUID())
}

// Deferred reports whether Defer was given child.
func (p *Pass) Deferred(child object.Object) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.deferred[child.GetUID()]
}

// Want notes that the pass has applied or kept a child of a kind.
func (p *Pass) Want(kind schema.GroupKind) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.pruning.wanted, kind) {
		p.pruning.wanted = append(p.pruning.wanted, kind)
	}
}

// Wants reports whether Want was called for kind.
func (p *Pass) Wants(kind schema.GroupKind) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Contains(p.pruning.wanted, kind)
}

// ApplyFailed holds back pruning in a namespace, where "" stands for the
// cluster-scoped objects, or everywhere if that is nil. A child there may be what
// the failed one was to replace.
func (p *Pass) ApplyFailed(namespace *string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if namespace == nil {
		p.pruning.failedAnywhere = true
	} else {
		put(&p.pruning.failedIn, *namespace)
	}
}

// ApplyFailedIn reports whether pruning is held back in a namespace.
func (p *Pass) ApplyFailedIn(namespace string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.failedAnywhere || p.pruning.failedIn[namespace]
}

// Missed notes that a read could not show all that it was asked for, so that the
// pass prunes nothing. p may be nil.
func (p *Pass) Missed(cause error) {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.pruning.missed = cmp.Or(p.pruning.missed, cause)
	}
}

// Incomplete returns the first cause that Missed was given, or nil.
func (p *Pass) Incomplete() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.missed
}

// MarkForPruning asks for the children of kind that are not kept to go. predicate, which
// may be nil, is that of the handle that asks.
func (p *Pass) MarkForPruning(kind Pruner, predicate *cache.Predicate) {
	p.mu.Lock()
	defer p.mu.Unlock()
	marked := &p.pruning
	if i := slices.Index(marked.pruners, kind); i < 0 {
		marked.pruners, marked.predicates = append(marked.pruners, kind), append(marked.predicates, []*cache.Predicate{predicate})
	} else if !slices.Contains(marked.predicates[i], predicate) {
		marked.predicates[i] = append(marked.predicates[i], predicate)
	}
}

// PruningPredicates returns those that MarkForPruning was given with kind, which must be marked.
func (p *Pass) PruningPredicates(kind Pruner) []*cache.Predicate {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.predicates[slices.Index(p.pruning.pruners, kind)]
}

// Pruners returns the marked kinds.
func (p *Pass) Pruners() []Pruner {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.pruning.pruners
}

// Prune prunes the marked kinds.
func (p *Pass) Prune(ctx context.Context) error {
	var errs []error
	for _, kind := range p.Pruners() {
		errs = append(errs, kind.Prune(ctx, p))
	}
	return errors.Join(errs...)
}
