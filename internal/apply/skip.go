package apply

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// needless reports whether applying desired to live would change nothing. For a
// partial entry it may fetch, and returns what it found then, which may be nil.
func (a Applier) needless(ctx context.Context, manager string, desired fieldset.Desired, live *cache.Entry) (bool, *cache.Entry, error) {
	known := a.memory().recall(live.Key(), manager)
	if live.Partial && live.Err == nil {
		if known.checked == desired.At(live.ResourceVersion()) {
			return true, live, nil
		}
		full, err := a.kind.Source.Fetch(ctx, live.Key())
		if err != nil || full == nil || full.ResourceVersion() != live.ResourceVersion() {
			return false, full, err
		}
		live = full
	}
	owned, values, ok := a.inspect(manager, live)
	ok = ok && (desired.Satisfied(owned, values) || known.rewritten != fieldset.Fingerprint{} && known.rewritten == desired.Fingerprint(owned, values))
	if ok && !a.kind.Source.KeepsAllFields() {
		known.checked = desired.At(live.ResourceVersion())
		a.memory().remember(live.Key(), manager, known)
	}
	return ok, live, nil
}

// rememberResult notes what the next pass needs in order to skip the same apply, so
// that a mutating webhook costs one request and not one in each pass.
func (a Applier) rememberResult(manager string, desired fieldset.Desired, result *cache.Entry) {
	var o outcome
	if owned, values, ok := a.inspect(manager, result); ok && !desired.Satisfied(owned, values) {
		o.rewritten = desired.Fingerprint(owned, values)
	}
	if !a.kind.Source.KeepsAllFields() {
		o.checked = desired.At(result.ResourceVersion())
	}
	if o != (outcome{}) {
		a.memory().remember(result.Key(), manager, o)
	}
}

// inspect returns the fields of e that manager has applied, and at least their values.
func (a Applier) inspect(manager string, e *cache.Entry) (owned *fieldset.Owned, values map[string]any, ok bool) {
	if applied, found := e.Applied(manager); found {
		owned = a.memory().parse(applied).WithOwner(cache.OwnerMark, string(object.ControllerUID(e.Object)))
	}
	values, err := owned.NamedOf(e.Object)
	a.kind.Source.AddHiddenLabels(e, values)
	return owned, values, err == nil && e.Err == nil
}
