package apply

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
)

// ErrHeld matches the error of an apply that has left fields to other writers.
var ErrHeld = errors.New("another writer holds")

// yield takes out of the job what it would take from other writers, if it is for a share. live is not partial.
func (j *job) yield(ctx context.Context, live *cache.Entry) error {
	if !j.Relation.Shared {
		return nil
	}
	if !api.IsDryRun(ctx) {
		if err := j.reclaim(ctx, live); err != nil {
			return err
		}
	}
	stored, desired, untracked := j.stored(live), j.desired, false
	if stored.Mine == nil && len(stored.Others) == 0 { // The cache keeps fields only once someone has applied.
		current, _, entries, err := j.fetchWhole(ctx, live)
		if err != nil {
			return err
		}
		stored.Others, untracked = j.allOthers(current, entries), len(entries) == 0
	}
	if desired.BuiltIn && !untracked { // That schema is large, and managedFields tell as much.
		desired.Schema = nil
	}
	// What an earlier controller has written is this one's to change.
	stored.Others = slices.DeleteFunc(stored.Others, func(o fieldset.Owner) bool {
		return o.Manager != j.pass.FieldManager && slices.Contains(j.pass.Inherit, o.Manager)
	})
	// No one else has a say in the share's marks, although a copy of another object may have them.
	held := slices.DeleteFunc(desired.Held(stored, untracked), func(h fieldset.Holding) bool { return kind.IsMark(h.Within[len(h.Within)-1].Field) })
	if held = append(held, j.takenTwins(stored, untracked)...); len(held) > 0 {
		omitted := make([]fieldset.Path, len(held))
		for i, h := range held {
			omitted[i] = h.Within
		}
		j.desired, j.held = j.desired.Omitting(omitted...), j.heldError(held)
	}
	j.desired = j.listing(j.ownFields(stored, untracked))
	return nil
}

// takenTwins returns each key of a ConfigMap that someone else has in the other of data and
// binaryData. The server refuses a ConfigMap that has both.
func (j *job) takenTwins(stored fieldset.Stored, untracked bool) (held []fieldset.Holding) {
	if j.kind.Source.GroupKind() != configMapKind {
		return nil
	}
	for _, pair := range [...][2]string{{"data", "binaryData"}, {"binaryData", "data"}} {
		keys, _ := j.desired.Body[pair[0]].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			twin := fieldset.Fields(pair[1], key)
			if holders := stored.Others.At(twin); len(holders) > 0 || untracked && twin.In(stored.Values) != nil {
				held = append(held, fieldset.Holding{Field: twin.String(), Managers: holders.Managers(), Within: fieldset.Fields(pair[0], key)})
			}
		}
	}
	return held
}

// heldError is permanent, because the pass is subscribed to the object.
func (j *job) heldError(held []fieldset.Holding) error {
	const most = 5
	var fields []string
	for _, h := range held[:min(most, len(held))] {
		text := h.Field
		if len(h.Managers) > 0 {
			text += " (" + strings.Join(h.Managers[:min(most, len(h.Managers))], ", ") + ")"
		}
		fields = append(fields, text)
	}
	if len(held) > most {
		fields = append(fields, fmt.Sprintf("%d more", len(held)-most))
	}
	return errors.WithReason(errors.Permanent(fmt.Errorf("in %s, %w %s with another value, which stays",
		j.kind.Resource.Describe(j.key), ErrHeld, strings.Join(fields, ", "))), "Held")
}
