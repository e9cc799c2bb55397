package apply

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Contested is the reason of the error with which an apply backs off.
const Contested = "Contested"

const (
	// freeRepairs is how often one field is repaired at once before that counts as a fight.
	freeRepairs = 8
	// The pause before each further repair doubles between these.
	firstPause, longestPause = time.Second, 5 * time.Minute
	// truce is how long after a repair was allowed the field must stay right for a fight to be over.
	truce = time.Minute
)

// fights counts how often the same apply has had to be sent again.
type fights struct {
	mu      sync.Mutex
	byField map[contested]*fight
	sweepAt int
}

type contested struct {
	key     object.Key
	manager string
	// field is empty if the whole object keeps being deleted.
	field string
}

type fight struct {
	request fieldset.Fingerprint
	repairs int
	// next is the earliest time for another repair.
	next   time.Time
	warned bool
}

func (f *fight) over() bool { return time.Since(f.next) > truce }

func (all *fights) begin(field contested) *fight {
	if len(all.byField) >= all.sweepAt {
		maps.DeleteFunc(all.byField, func(_ contested, f *fight) bool { return f.over() })
		all.sweepAt = 2*len(all.byField) + 64
	}
	all.byField[field] = &fight{next: time.Now()}
	return all.byField[field]
}

// deleted notes that a child has gone, so that creating it again counts as a repair.
func (all *fights) deleted(whole contested) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f := all.byField[whole]; f == nil || f.over() {
		all.begin(whole)
	}
}

func (all *fights) has(field contested) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byField[field] != nil
}

// wait counts a repair, unless that has to wait. warn is set once for each pause.
func (all *fights) wait(field contested, request fieldset.Fingerprint) (pause time.Duration, warn bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f := all.byField[field]
	if f == nil || f.over() || f.request != request && f.repairs > 0 {
		f = all.begin(field)
	}
	f.request = request
	if pause = time.Until(f.next); pause > 0 {
		warn, f.warned = !f.warned, true
		return pause, warn
	}
	f.repairs, f.next, f.warned = f.repairs+1, time.Now(), false
	if over := f.repairs - freeRepairs; over >= 0 {
		f.next = f.next.Add(min(firstPause<<min(over, 16), longestPause))
	}
	return 0, false
}

// failed takes back the count of a repair that was not stored, since retries are no fight.
func (all *fights) failed(field contested) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if f := all.byField[field]; f != nil {
		f.repairs, f.next = f.repairs-1, time.Now()
	}
}

// holdBack returns an error if another writer keeps undoing the change, and it is too soon to make it again.
func (j *job) holdBack(ctx context.Context, c *change) error {
	field := contested{j.key, j.manager, c.field.String()}
	if j.counted != nil || field.field == "" && !j.memory().fights.has(field) {
		return nil
	}
	pause, warn := j.memory().fights.wait(field, j.desired.At(nil))
	if pause <= 0 {
		j.counted = &field
		return nil
	}
	rival := "a writer that removes it"
	if len(c.rivals) > 0 {
		rival = "field manager " + strings.Join(c.rivals, " or ")
	}
	err := fmt.Errorf("will not apply %s yet, since %s is in a fight with %s; stop naming it, or stop the other writer",
		j.kind.Resource.Describe(j.key), cmp.Or(field.field, "the whole object"), rival)
	if warn {
		logr.FromContextOrDiscard(ctx).Error(err, "Another writer keeps undoing an Apply; backing off", "field", field.field, "managers", c.rivals, "pause", pause.String())
	}
	return errors.WithReason(errors.RequeueAfter(err, pause), Contested)
}
