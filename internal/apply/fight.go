package apply

import (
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

const (
	// freeRepairs is how often one field is repaired at once before that counts as a fight.
	freeRepairs = 8
	// The pause before each further repair doubles between these.
	firstPause, longestPause = time.Second, 5 * time.Minute
	// truce is how long after a repair was allowed the field must stay right for a fight to be over.
	truce = time.Minute
)

// FightError is the error with which an apply backs off from another writer.
type FightError struct {
	Kind string
	Key  object.Key
	// field is empty if the whole object keeps being deleted.
	field  string
	rivals []string
}

func (e *FightError) Error() string {
	what := fmt.Sprintf("will not apply %s %s yet, since", e.Kind, object.Name(e.Key))
	switch {
	case e.field == "":
		return what + " someone keeps deleting it"
	case e.rivals == nil:
		return fmt.Sprintf("%s someone keeps removing %s; stop naming that field, or stop the other writer", what, e.field)
	}
	return fmt.Sprintf("%s field manager %s keeps changing %s; stop naming that field, or stop the other writer", what, strings.Join(e.rivals, " or "), e.field)
}

// fights counts how often the same apply has had to be sent again.
type fights struct {
	mu      sync.Mutex
	all     map[applied]*repairs
	sweepAt int
}

// applied is one manager's part of an object.
type applied struct {
	key     object.Key
	manager string
}

// repairs are those of one request, by field.
type repairs struct {
	request fieldset.Fingerprint
	byField map[string]*fight
}

type fight struct {
	count int
	// next is the earliest time for another repair.
	next   time.Time
	warned bool
}

// of returns the repairs of a, without the fights that are over.
func (f *fights) of(a applied) *repairs {
	prune := func(_ applied, r *repairs) bool {
		maps.DeleteFunc(r.byField, func(_ string, over *fight) bool { return time.Since(over.next) > truce })
		return len(r.byField) == 0
	}
	if len(f.all) >= f.sweepAt {
		maps.DeleteFunc(f.all, prune)
		f.sweepAt = 2*len(f.all) + 64
	}
	if f.all[a] == nil || prune(a, f.all[a]) {
		f.all[a] = &repairs{byField: map[string]*fight{}}
	}
	return f.all[a]
}

// deleted notes that someone else has deleted a child, so that creating it again counts as a repair.
func (f *fights) deleted(a applied) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r := f.of(a); r.byField[""] == nil {
		r.byField[""] = &fight{next: time.Now()}
	}
}

func (f *fights) wasDeleted(a applied) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.all[a] != nil && f.all[a].byField[""] != nil
}

// wait counts a repair, unless that has to wait. warn is set once for each pause.
func (f *fights) wait(a applied, field string, request fieldset.Fingerprint) (pause time.Duration, warn bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.of(a)
	if r.request != request {
		r.request = request
		clear(r.byField)
	}
	if r.byField[field] == nil {
		r.byField[field] = &fight{}
	}
	this := r.byField[field]
	if pause = time.Until(this.next); pause > 0 {
		warn, this.warned = !this.warned, true
		return pause, warn
	}
	this.count, this.next, this.warned = this.count+1, time.Now(), false
	if over := this.count - freeRepairs; over >= 0 {
		this.next = this.next.Add(min(firstPause<<min(over, 16), longestPause))
	}
	return 0, false
}

// failed takes back the count of a repair that was not stored, since retries are no fight.
func (f *fights) failed(a applied, field string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if this := f.of(a).byField[field]; this != nil {
		this.count, this.next = this.count-1, time.Now()
	}
}

// holdBack returns an error if another writer keeps undoing the change, and it is too soon to make it again.
func (j *job) holdBack(ctx context.Context, c *change) error {
	a, field, fights := applied{j.key, j.manager}, c.field.String(), j.memory().fights
	if j.counted != nil || field == "" && !fights.wasDeleted(a) {
		return nil
	}
	pause, warn := fights.wait(a, field, j.desired.At(nil))
	if pause <= 0 {
		j.counted = &field
		return nil
	}
	err := &FightError{j.kind.Resource.GVK.Kind, j.key, field, c.rivals}
	if warn {
		logr.FromContextOrDiscard(ctx).Error(err, "Another writer keeps undoing an Apply; backing off", "field", field, "managers", c.rivals, "pause", pause.String())
	}
	return errors.WithReason(errors.RequeueAfter(err, pause), "Contested")
}
