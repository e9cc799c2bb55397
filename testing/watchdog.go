package ktest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/internal/diff"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// The limits for one object in one step of the test, while the controllers never become idle.
const (
	maxWrites = 100
	maxPasses = 10_000
)

// watchdog detects controllers that never become idle. It has to stop them too, since a
// synctest bubble with a busy goroutine never settles.
type watchdog struct {
	// These start afresh with each step of the test.
	instant time.Time
	writes  map[wire.Request]int
	passes  map[passKey]int
	retries map[passKey]int
	changes []change // the latest by the controllers, since anyone else changed their object
	// sinceStandIn has the keys of writes that were counted since the stand-ins last wrote.
	sinceStandIn []wire.Request
	// withheld is set by a step after which settling retries nothing.
	withheld bool

	// working counts the workers that hold a key.
	working       int
	retrying      map[passKey]bool
	hasConditions map[schema.GroupKind]bool
	seen          map[string]bool

	findings         []string
	reported         int
	tripped, aborted bool
}

type passKey struct {
	controller string
	key        object.Key
}

func (w *watchdog) reset() {
	w.writes, w.passes, w.retries, w.changes = map[wire.Request]int{}, map[passKey]int{}, map[passKey]int{}, nil
	w.withheld, w.sinceStandIn = false, nil
}

func (w *watchdog) record(c change) {
	const kept = 16
	if len(w.changes) == kept {
		w.changes = slices.Delete(w.changes, 0, 1)
	}
	w.changes = append(w.changes, c)
}

// tick forgets the counts once virtual time has moved with no pass running: what
// waits for a timer is not hot.
func (e *Env) tick() {
	w := &e.watchdog
	if e.backend.virtualTime() && w.working == 0 && !w.instant.Equal(time.Now()) {
		clear(w.writes)
		clear(w.passes)
	}
	w.instant = time.Now()
}

// rested is called when a worker is done with a key, which mayPass may have counted.
func (e *Env) rested(counted bool) {
	e.mu.Lock()
	e.tick()
	if counted {
		e.watchdog.working--
	}
	e.mu.Unlock()
	signal(e.progress)
}

// first reports whether this is the first time that a finding is made.
func (e *Env) first(finding string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	seen := e.watchdog.seen[finding]
	e.watchdog.seen[finding] = true
	return !seen
}

func (e *Env) tripped() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.watchdog.tripped
}

func (e *Env) retrying(controller string, key object.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.watchdog.retrying[passKey{controller, key}]
}

func (e *Env) grantRetry(controller string, key object.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchdog.retries[passKey{controller, key}]++
	return !e.watchdog.withheld && e.watchdog.retries[passKey{controller, key}] <= e.settings.retries
}

func (e *Env) withholdRetries() {
	e.locked(func() { e.watchdog.withheld = true })
}

// wroteLately reports whether a controller has written to key since the test's last step.
func (e *Env) wroteLately(key object.Key) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	for r := range e.watchdog.writes {
		if r.Namespace == key.Namespace && r.Name == key.Name {
			return true
		}
	}
	return false
}

// throttle counts a write, and refuses one too many.
func (e *Env) throttle(r wire.Request) (refused bool) {
	if !r.IsWrite() || r.IsDryRun() || r.Resource == "events" || r.Name == "" {
		return false
	}
	r.Verb, r.Query = "", ""
	e.mu.Lock()
	e.tick()
	e.watchdog.writes[r]++
	e.watchdog.sinceStandIn = append(e.watchdog.sinceStandIn, r)
	count := e.watchdog.writes[r]
	e.mu.Unlock()
	if count > maxWrites {
		e.trip(fmt.Sprintf("%s %s was written %d times without settling", r.Resource, r.Name, maxWrites))
	}
	return count > maxWrites
}

func (e *Env) mayPass(c *loop.Config, key object.Key) bool {
	_, singleton := manager.KindOf(c)
	controller, ours := c.Name, singleton || e.backend.owns(key)
	e.mu.Lock()
	e.tick()
	e.watchdog.working++
	e.watchdog.passes[passKey{controller, key}]++
	count := e.watchdog.passes[passKey{controller, key}]
	e.mu.Unlock()
	if count > maxPasses {
		e.trip(fmt.Sprintf("controller %s gave %s %d passes without settling", controller, object.Name(key), maxPasses))
	}
	return ours && count <= maxPasses && !e.tripped()
}

// trip ends the test, unless it allows hot loops.
func (e *Env) trip(what string) {
	if e.settings.skipped[HotLoops] {
		return
	}
	if e.first("tripped") {
		e.violated(HotLoops, "%s, so a controller spins or two fight%s", what, e.flipping())
	}
	e.locked(func() { e.watchdog.tripped = true })
}

// undoneByAController reports whether the latest changes to the named object are all the controllers' own.
func (e *Env) undoneByAController(name string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	const enough = 4
	return len(slices.DeleteFunc(slices.Clone(e.watchdog.changes), func(c change) bool { return c.name() != name })) >= enough
}

// flipping describes the controllers' last changes.
func (e *Env) flipping() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	changes := e.watchdog.changes
	var text strings.Builder
	for i, c := range changes[max(len(changes)-4, 0):] {
		if i == 0 {
			text.WriteString("; the last changes:")
		}
		text.WriteString("\n  " + c.String())
	}
	return text.String()
}

// change is a stored change. Either side may be nil.
type change struct{ before, after *unstructured.Unstructured }

func (c change) object() *unstructured.Unstructured { return cmp.Or(c.after, c.before) }

func (c change) name() string {
	return c.object().GetKind() + " " + object.Name(object.KeyOf(c.object()))
}

func (c change) String() string {
	switch {
	case c.before == nil:
		return c.name() + " created"
	case c.after == nil:
		return c.name() + " deleted"
	}
	return fmt.Sprintf("%s: %s", c.name(), diff.Fields(c.before.Object, c.after.Object))
}
