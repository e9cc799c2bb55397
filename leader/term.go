package leader

import (
	"context"

	"github.com/evenkeel-dev/evenkeel/internal/elect"
)

// ErrLost is matched by the error of [Term.Check], and by the cause of
// [Term.Context], once a term is lost or over.
var ErrLost = elect.ErrLost

// Term is one unbroken stretch of leadership. Its methods are safe for
// concurrent use, also after it has ended.
type Term elect.Term

func (t *Term) inner() *elect.Term { return (*elect.Term)(t) }

// Check returns nil while the term lasts, and from then on an error that
// matches [ErrLost]. Call it before each write. It takes no lock and sends no
// request. It reads the clock, so a process that wakes from a pause is refused
// even before its timers have fired.
func (t *Term) Check() error { return t.inner().Check() }

// Context ends when the term is lost or its work has returned, and not when the
// context of [Elector.Run] ends, whose values it has. Requests that should
// finish during a graceful stop derive from it.
func (t *Term) Context() context.Context { return t.inner().Context() }

// Number is a fencing token: send it with each request to an outside system,
// and have that refuse a number lower than the highest it has seen. It is the
// Lease's leaseTransitions, and grows with each term, also when the same
// elector wins again.
//
// If the Lease is deleted or etcd is restored, the count goes on from the highest
// number that the next elector to write the Lease has seen. So it goes back if no
// running elector saw the Lease, and can repeat if that elector had missed a term.
func (t *Term) Number() int64 { return t.inner().Number() }
