package apply

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// change is a write that is needed.
type change struct {
	desired fieldset.Desired
	// field is the first that differs. rivals are the other managers that own it.
	field  fieldset.Path
	rivals []string
	// beyond is set if an apply alone would not give the right object.
	beyond bool
}

// plan returns nil if live, which is not partial, is what the job asks for. It sends no request about the object.
func (j *job) plan(ctx context.Context, live *cache.Entry) (c *change, err error) {
	if !j.satisfied(j.desired, live) || j.rules().contradictable() {
		if c, err = j.planFully(ctx, live); c != nil || err != nil {
			return c, err
		}
	}
	if !j.kind.Source.KeepsAllFields() {
		known := j.memory().recall(j.key, j.manager)
		known.checked = j.checkedAt(live.ResourceVersion())
		known.converged, known.mustSee = j.noteConverged(live.ResourceVersion()), known.pinned != fieldset.Fingerprint{}
		j.memory().remember(j.key, j.manager, known)
	}
	return nil, nil
}

// satisfied is the cheap test, which nearly every pass ends at.
func (j *job) satisfied(desired fieldset.Desired, live *cache.Entry) bool {
	mine, current := j.mine(live)
	if !current || live.Err != nil {
		return false
	}
	within := mine
	if !desired.BuiltIn { // It may have empty lists that we named and could not own.
		within = nil
	}
	values, err := fieldset.View(live.Object, within)
	j.kind.Source.AddHiddenLabels(live, values)
	return err == nil && desired.Satisfied(mine, values)
}

func (j *job) planFully(ctx context.Context, live *cache.Entry) (*change, error) {
	stored, desired := j.stored(live), j.desired
	if !j.child() {
		desired = desired.Sparing(stored)
	}
	merged, err := j.predict(ctx, desired, stored)
	if err != nil {
		return nil, err
	}
	c, known := &change{desired: desired, field: merged.Beyond, beyond: merged.Beyond != nil}, j.memory().recall(j.key, j.manager)
	found := desired.Differences(stored)
	// If admission has made of the same request what is stored, it would do so again.
	rewritten := found != nil && known.rewritten == desired.Fingerprint(stored.Mine, stored.Values)
	contradicted := c.beyond && (found == nil || j.rules().contradictable()) && known.pinned != desired.At(specVersion(live))
	_, current := j.mine(live)
	unrecorded := !current && (stored.Mine != nil || found != nil)
	switch {
	case found != nil && !rewritten:
		c.field = found[0]
	case !contradicted && !unrecorded && live.Err == nil:
		return nil, nil
	}
	c.rivals = stored.Others.At(c.field).Managers()
	return c, nil
}

// specVersion changes with all of an object but its status, and for some kinds with that too.
func specVersion(e *cache.Entry) []any {
	obj := e.Object
	if obj.GetGeneration() == 0 {
		return []any{e.ResourceVersion()}
	}
	return []any{obj.GetUID(), obj.GetGeneration(), obj.GetLabels(), obj.GetAnnotations()}
}

// predict merges by what the cache has, and so can tell only whether the server's merge will do.
func (j *job) predict(ctx context.Context, desired fieldset.Desired, stored fieldset.Stored) (fieldset.Merged, error) {
	if desired.BuiltIn { // That schema is large, and is not needed for this.
		desired.Schema = nil
	}
	return j.merge(ctx, desired, stored)
}

// rememberResult notes what the next pass needs in order to skip the same apply, so
// that a mutating webhook costs one request and not one in each pass.
func (j *job) rememberResult(ctx context.Context, desired fieldset.Desired, result *cache.Entry) {
	o := outcome{emptyLists: j.desired.WereEmpty}
	if result.Err == nil && !j.satisfied(desired, result) {
		if stored := j.stored(result); len(desired.Differences(stored)) > 0 {
			o.rewritten = desired.Fingerprint(stored.Mine, stored.Values)
		}
	}
	if j.rules().contradictable() && result.Err == nil {
		if merged, err := j.predict(ctx, desired, j.stored(result)); err == nil && merged.Beyond != nil {
			o.pinned = desired.At(specVersion(result))
		}
	}
	if !j.kind.Source.KeepsAllFields() {
		o.checked = j.checkedAt(result.ResourceVersion())
		o.converged, o.mustSee = j.noteConverged(result.ResourceVersion()), o.pinned != fieldset.Fingerprint{}
	}
	if o != (outcome{}) {
		j.memory().remember(j.key, j.manager, o)
	}
}

func (j *job) rememberEmptyLists() {
	if now := j.desired.EmptyLists(); now != "" || j.desired.WereEmpty != "" {
		known := j.memory().recall(j.key, j.manager)
		known.emptyLists = now
		j.memory().remember(j.key, j.manager, known)
	}
}

// mine returns the fields of e that the job's manager has applied, and whether it did so in this API version.
func (j *job) mine(e *cache.Entry) (_ *fieldset.Owned, current bool) {
	for claim := range e.Claims() {
		if claim.Applied && claim.Manager == j.manager {
			return j.parse(e, claim), claim.APIVersion == j.apiVersion()
		}
	}
	return nil, false
}

func (j *job) parse(e *cache.Entry, claim cache.Claim) *fieldset.Owned {
	return j.memory().parse(claim.Fields).WithOwner(cache.OwnerMark, string(object.ControllerUID(e.Object)))
}

func (j *job) ownership(e *cache.Entry) (o fieldset.Ownership) {
	for claim := range e.Claims() {
		if owned := j.parse(e, claim); claim.Applied && claim.Manager == j.manager {
			o.Mine = owned
		} else if owned != nil {
			o.Others = append(o.Others, fieldset.Owner{Manager: claim.Manager, Copied: claim.Link && !claim.Applied, Owned: owned})
		}
	}
	return o
}

// stored returns all that the cache knows of e.
func (j *job) stored(e *cache.Entry) fieldset.Stored {
	s := fieldset.Stored{Ownership: j.ownership(e)}
	s.Values, _ = fieldset.View(e.Object, nil) // It came from the server.
	j.kind.Source.AddHiddenLabels(e, s.Values)
	if earlier := j.memory().earlier(e); earlier != nil {
		if s.Earlier = (&fieldset.Stored{Ownership: j.ownership(earlier)}); !earlier.Partial {
			s.Earlier.Values, _ = fieldset.View(earlier.Object, nil)
		}
	}
	return s
}
