package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// Cause is what woke a pass.
type Cause struct {
	// What is a word or two, such as "start", "retry" or "changed".
	What string
	// Kind and Key name the object that changed, if one did.
	Kind string
	Key  object.Key
}

// Start is the cause of the pass that each object gets when its loop begins.
const Start = "start"

func (c Cause) String() string {
	if c.Kind == "" {
		return c.What
	}
	return c.Kind + " " + object.Name(c.Key) + " " + c.What
}

func causeOf(c cache.Change) Cause {
	what, e := "changed", c.New
	switch {
	case c.Old == nil && c.New == nil:
		return Cause{What: "a cache became ready"}
	case c.Old == nil:
		what = "created"
	case c.New == nil:
		what, e = "deleted", c.Old
	}
	return Cause{What: what, Kind: e.Object.GetObjectKind().GroupVersionKind().Kind, Key: c.Key}
}

// Record tells of one finished pass.
type Record struct {
	Controller string
	Kind       string
	Key        object.Key
	Cause      Cause
	// Waited is how long the key was ready in the queue.
	Waited   time.Duration
	Start    time.Time
	Duration time.Duration
	// Found is the object as the pass found it, and Left is the pass's copy
	// afterwards, or nil if it got none. Observers neither modify nor keep them.
	Found, Left object.Object
	Steps       []pass.Step
	Err         error
	Verdict     errors.Verdict
	// Next is the timer that the pass set, if any.
	Next Timer
}

// Timer is a pass that is due later.
type Timer struct {
	// Why is one of the constants below, or empty for no timer.
	Why   string
	After time.Duration
}

// The reasons for a Timer.
const (
	Retry        = "retry"
	RequeueAfter = "requeue-after"
	Poll         = "poll"
	Again        = "again"
	Resync       = "resync"
	OwnWrite     = "own write"
	AgainAtOnce  = "again at once"
)
