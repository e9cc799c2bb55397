package apply

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/idle"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// A share is the fields that one object has applied to another, which is not its child. If it is to be taken
// back, it includes a label by which it is found again, and its owner has a finalizer for the kind.

var configMapKind, secretKind = schema.GroupKind{Kind: "ConfigMap"}, schema.GroupKind{Kind: "Secret"}

// holdsKeys reports whether an object of the kind is nothing without its keys.
func (a Applier) holdsKeys() bool {
	kind := a.kind.Source.GroupKind()
	return kind == configMapKind || kind == secretKind
}

// controllerNames returns the field manager of p's controller, and then those that it has had before.
func controllerNames(p *pass.Pass) []string {
	return append([]string{p.FieldManager}, slices.DeleteFunc(slices.Clone(p.Inherit), func(name string) bool { return name == p.FieldManager })...)
}

// shareManagers returns the field manager of the shares of p's object under each of those names.
func shareManagers(p *pass.Pass) []string {
	names := controllerNames(p)
	for i, name := range names {
		names[i] = shareManager(name, p)
	}
	return names
}

// markShare adds the share's label to body, and the annotation of an object that it creates.
func (a Applier) markShare(p *pass.Pass, key object.Key, body map[string]any) {
	metadata := object.Section(body, "metadata")
	object.Section(metadata, "labels")[object.ShareLabel(shareManager(p.FieldManager, p))] = a.labelValue(key)
	if a.holdsKeys() {
		object.Section(metadata, "annotations")[object.CreatedAnnotation(p.FieldManager)] = "true"
	}
}

// created reports whether a share of this controller created live. Each later share joins in owning the
// annotation, so that it lasts as long as any of them. A copy of it that no share owns proves nothing.
func (j *job) created(live *cache.Entry) bool {
	for _, name := range controllerNames(j.pass) {
		annotation := object.CreatedAnnotation(name)
		for claim := range live.Claims() {
			if !claim.Applied || !strings.Contains(claim.Fields, annotation) {
				continue
			} else if claim.Manager == j.manager || strings.Contains(claim.Fields, object.ShareLabel(claim.Manager)) {
				return true
			}
		}
	}
	return false
}

// narrow begins a step with all that was asked for, except for a claim to have created live that is not true.
func (j *job) narrow(live *cache.Entry) {
	j.desired, j.held = j.asked, nil
	switch {
	case !j.Relation.Shared:
	case live == nil:
		j.desired = j.listing(j.ownFields(fieldset.Stored{}, false))
	case j.holdsKeys() && !j.created(live):
		j.desired = j.asked.Omitting(fieldset.Fields("metadata", "annotations", object.CreatedAnnotation(j.pass.FieldManager)))
	}
}

type turns struct{ idle.Locks[object.Key] }

// awaitTurn comes before a job on an object that is no child. Many owners may have a share of it, and
// each write has a resourceVersion as its precondition, so of those that ran at once all but one would fail.
func (j *job) awaitTurn(ctx context.Context) (release func(), _ error) {
	return source.Local(j.kind.Source, func() *turns { return &turns{} }).Acquire(ctx, j.key)
}

// holdOwner stores the finalizer under which the shares of this kind are withdrawn. A Singleton never goes.
func (a Applier) holdOwner(ctx context.Context, p *pass.Pass) error {
	if p.Found.Object.GetUID() == "" {
		return nil
	}
	return p.Owner.Hold(ctx, a.children.Finalizer(p, children.Shares))
}

// mayHaveShares reports whether holdOwner has been called for this kind, in any pass.
func (a Applier) mayHaveShares(p *pass.Pass) bool {
	owner := p.Found.Object
	return a.kind.Resource.Known() != nil && !p.Orphaning && (owner.GetUID() == "" || p.Owner.Holds(a.children.Finalizer(p, children.Shares)))
}
