package errors

import (
	"fmt"
	"time"
)

// Class says how the loop treats an error.
type Class int

// The classes. The zero Class leaves the decision to the wrapped error.
const (
	ClassTemporary Class = iota + 1
	ClassPermanent
	ClassRequeueAfter
	ClassWaiting
	ClassSkip
	ClassPaused
)

// ReconcileError is an error with instructions for the loop.
type ReconcileError struct {
	// Err is the cause. Its text becomes the conditions' message.
	Err   error
	Class Class
	// RequeueAfter is the delay of ClassRequeueAfter.
	RequeueAfter time.Duration
	// Reason, if set, becomes the conditions' reason.
	Reason string
}

func (e *ReconcileError) Error() string {
	switch {
	case e == nil:
		return "a nil *ReconcileError was returned as an error"
	case e.Err != nil:
		return e.Err.Error()
	case e.Reason != "":
		return e.Reason
	}
	return "reconcile error with no cause"
}

func (e *ReconcileError) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}

// Skip ends a pass that has nothing to do or to say: nothing is saved, and no retry follows.
var Skip error = &ReconcileError{Err: New("skipped"), Class: ClassSkip}

// Paused ends a pass over an object that someone has paused. As after [Skip], nothing is pruned
// or retried, and Ready, Progressing, Degraded and observedGeneration still describe the last pass
// that did its work. But the status is saved, with the condition Paused and this message.
// The next other result that is saved removes that condition.
func Paused(format string, args ...any) error {
	return &ReconcileError{Err: fmt.Errorf(format, args...), Class: ClassPaused}
}

// Temporary marks err as worth retrying with a backoff. Plain errors are
// treated that way already; use it to overrule a class inside err.
func Temporary(err error) error {
	return wrap(ReconcileError{Err: err, Class: ClassTemporary})
}

// Permanent marks err as one that no retry can fix. The next pass comes when the object,
// or something that the pass read, changes.
func Permanent(err error) error {
	return wrap(ReconcileError{Err: err, Class: ClassPermanent})
}

// RequeueAfter marks err as a failure to retry after d. If d is not positive,
// the usual backoff applies, so that a deadline in the past cannot spin.
// A nil err gives nil: to come back after a success, call reconcile.Again.
func RequeueAfter(err error, d time.Duration) error {
	return wrap(ReconcileError{Err: err, Class: ClassRequeueAfter, RequeueAfter: d})
}

// Waiting reports that all is well, but the object is not ready yet.
func Waiting(reason, format string, args ...any) error {
	return &ReconcileError{Err: fmt.Errorf(format, args...), Class: ClassWaiting, Reason: reason}
}

// WithReason gives err a CamelCase reason for conditions, and keeps its class.
func WithReason(err error, reason string) error {
	return wrap(ReconcileError{Err: err, Reason: reason})
}

func wrap(e ReconcileError) error {
	if e.Err == nil {
		return nil
	}
	return &e
}
