// Package loop runs one controller: it decides when each object gets a pass, and
// takes it through the steps of that pass. Start reading at [Loop.process].
package loop

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/queue"
)

// Config is controller.Config without its type parameter, and with defaults
// filled in.
type Config struct {
	Name string
	For  kind.Kind
	// Predicate, if set, says which edits of an object call for a pass.
	Predicate *cache.Predicate
	Reconcile func(context.Context, object.Object) error

	Finalizer         *finalizer.Finalizer[object.Object]
	ReconcileDeleting bool
	Claims            func(object.Object) bool
	CleanupUnclaimed  bool
	OnGone            func(context.Context, object.Object)

	Conditions func(object.Object) *[]metav1.Condition
	Report     func(object.Object, error)

	FieldManager string
	Inherit      []string
	KeepPrevious bool

	Workers int
	Timeout time.Duration
	Backoff queue.Backoff
	Resync  time.Duration
	// QPS and Burst limit requests, and PassRate limits passes. Zero is no limit.
	QPS, PassRate float64
	Burst         int

	StartAfter   []string
	EveryReplica bool
	Unsharded    bool
}

// Host is what a loop needs from its Manager.
type Host struct {
	Log    logr.Logger
	Events *events.Recorder
	// Observers returns who wants a Record of each pass.
	Observers func() []func(Record)
	Hooks
	Shared *Shared
	// Shard, if set, limits the loop to its objects.
	Shard *shard.ID
	// Term returns the check of the present leadership, which is nil without
	// leader election. leading is false on a standby.
	Term func() (check func() error, leading bool)
	// Once Halt ends no pass begins. Work ends the reconcilers' contexts, and
	// Saving ends the loop's own writes.
	Halt, Work, Saving context.Context
}

// Hooks let the test fixture steer a loop. Each may be nil.
type Hooks struct {
	// Allow says whether an object may have a pass.
	Allow func(config *Config, key object.Key) bool
	// Idle is called whenever a worker has finished with a key, and told
	// whether Allow was asked about it. It is also called, with false, when the
	// predicates have caught up.
	Idle func(asked bool)
}
