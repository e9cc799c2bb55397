package apply

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// ErrHeld matches the error of an apply that has left fields to other writers.
var ErrHeld = errors.New("another writer holds")

// yield takes out of the job what it would take from other writers, if it must not. live is not partial.
func (j *job) yield(ctx context.Context, live *cache.Entry) error {
	if !j.Relation.Yield {
		return nil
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
	held := desired.Held(stored, untracked)
	blamed := slices.Clone(held)
	for named, twin := range j.takenTwins(stored, untracked) {
		held, blamed = append(held, named), append(blamed, twin)
	}
	if len(held) > 0 {
		j.desired, j.held = j.desired.Omitting(held...), j.heldError(blamed, stored.Others)
	}
	return nil
}

// takenTwins yields each key of a ConfigMap that someone else has in the other of data and
// binaryData, with that twin. The server refuses a ConfigMap that has both.
func (j *job) takenTwins(stored fieldset.Stored, untracked bool) iter.Seq2[fieldset.Path, fieldset.Path] {
	return func(yield func(named, twin fieldset.Path) bool) {
		if j.kind.Source.GroupKind() != configMapKind {
			return
		}
		for _, pair := range [...][2]string{{"data", "binaryData"}, {"binaryData", "data"}} {
			keys, _ := j.desired.Body[pair[0]].(map[string]any)
			for _, key := range slices.Sorted(maps.Keys(keys)) {
				twin := fieldset.Fields(pair[1], key)
				taken := len(stored.Others.At(twin)) > 0 || untracked && twin.In(stored.Values) != nil
				if taken && !yield(fieldset.Fields(pair[0], key), twin) {
					return
				}
			}
		}
	}
}

// heldError is permanent, because the pass is subscribed to the object.
func (j *job) heldError(held []fieldset.Path, others fieldset.Owners) error {
	const most = 5
	var fields []string
	for _, p := range held[:min(most, len(held))] {
		text := p.String()
		if managers := others.At(p).Managers(); len(managers) > 0 {
			text += " (" + strings.Join(managers[:min(most, len(managers))], ", ") + ")"
		}
		fields = append(fields, text)
	}
	if len(held) > most {
		fields = append(fields, fmt.Sprintf("%d more", len(held)-most))
	}
	return errors.WithReason(errors.Permanent(fmt.Errorf("in %s, %w %s with another value, which stays",
		j.kind.Resource.Describe(j.key), ErrHeld, strings.Join(fields, ", "))), "Held")
}
