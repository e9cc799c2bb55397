// Package status reports the result of a pass in its object's conditions, and saves
// the status: once, only if it has changed, and without undoing other writers.
package status

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/intent"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Reporter saves the statuses of one controller's objects.
type Reporter struct {
	Kind kind.Kind
	// These are as in controller.Config. The functions may be nil.
	Conditions func(object.Object) *[]metav1.Condition
	Report     func(object.Object, error)
	Backoff    queue.Backoff

	ownTypes ownTypes
	// keptOthers keeps a notice to one line of the log.
	keptOthers atomic.Bool
}

// Memory is what one pass over an object leaves for the next. For most objects its
// unexported fields stay empty.
type Memory struct {
	// FailingSince is when the first of the failed passes in a row began.
	FailingSince time.Time
	// Conflicts counts the passes in a row that have just ended in a write conflict.
	Conflicts int

	authorship   *authorship
	statusOwners *statusOwners
	writers      writers
}

// Host is what an Update needs from the loop.
type Host interface {
	Log() logr.Logger
	// LoopContext returns a context for the loop's own requests, which outlive the pass's deadline.
	LoopContext() (context.Context, context.CancelFunc)
	// Stopping reports whether the pass was cut short by a stop.
	Stopping() bool
	// Saving is called before the write, and told whether that reports a failure.
	Saving(failure bool)
	// Changed is called after a write that may call for another pass.
	Changed(cache.Change)
}

// Update is the status of one pass's object.
type Update struct {
	reporter *Reporter
	kind     kind.Kind
	pass     *pass.Pass
	memory   *Memory
	host     Host

	// copy is the object that the reconciler was given.
	copy object.Object
	// base replaces the pass's object in comparisons, once the reconciler has saved a status itself.
	base atomic.Pointer[cache.Entry]
	// stored are the conditions of storedOf, and shown those that copy had at first.
	storedOf      *cache.Entry
	stored, shown []metav1.Condition
	edits         *conditionEdits
	removals      *intent.Removals
	trialDue      bool
}

// Update returns the Update for p, which changes memory. End must follow.
func (r *Reporter) Update(p *pass.Pass, memory *Memory, host Host) *Update {
	return &Update{reporter: r, kind: r.Kind, pass: p, memory: memory, host: host}
}

// End reports whether a trial pass has to follow, to show who keeps a condition.
func (u *Update) End() (trialDue bool) {
	u.removals.Stop()
	return u.trialDue
}
