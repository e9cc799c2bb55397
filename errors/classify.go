package errors

import (
	"cmp"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Verdict is what an error asks of the loop. The zero Verdict is success.
// Where a joined error sets several of Backoff, Poll and After, the soonest
// applies, unless RetryAfter is set.
type Verdict struct {
	// Failed is set for a failure, as opposed to waiting, a skip or a conflict.
	Failed bool
	// Skip is set if nothing is to be retried or, unless Paused is set too, saved.
	Skip, Paused bool
	// Conflict is set if a write lost a race, and nothing else went wrong.
	Conflict bool

	// Backoff asks for a retry after the object's backoff.
	Backoff bool
	// Poll asks for another look at an object that is waiting.
	Poll bool
	// After, if positive, asks for a retry after that time.
	After time.Duration
	// RetryAfter, if positive, is the longest wait that an API server has asked for.
	// The retry should come after the longer of that and the object's backoff.
	RetryAfter time.Duration

	// Reason is the reason of the worst part of the error, if it has one.
	Reason string
}

// Retries reports whether another pass follows even if nothing changes.
func (v Verdict) Retries() bool { return v.Backoff || v.Poll || v.After > 0 }

// Classify returns the verdict on err, seeing through wrapping and joining.
func Classify(err error) Verdict {
	if err == nil {
		return Verdict{}
	}
	if v := reflect.ValueOf(err); v.Kind() == reflect.Pointer && v.IsNil() {
		return temporary() // A nil pointer in an error is not nil, and its methods may panic.
	}
	switch e := err.(type) { //nolint:errorlint // Walks the tree itself: As would stop at the first part of a join.
	case *ReconcileError:
		return e.verdict()
	case apierrors.APIStatus:
		return serverVerdict(e.Status())
	case interface{ Unwrap() []error }:
		return joinedVerdict(e.Unwrap())
	case interface{ Errors() []error }: // apimachinery's Aggregate
		return joinedVerdict(e.Errors())
	case interface{ Unwrap() error }:
		return joinedVerdict([]error{e.Unwrap()})
	}
	return temporary()
}

func temporary() Verdict { return Verdict{Failed: true, Backoff: true} }

func (e *ReconcileError) verdict() Verdict {
	inner := joinedVerdict([]error{e.Err})
	v := inner
	switch e.Class {
	case ClassTemporary:
		v = temporary()
		v.RetryAfter = inner.RetryAfter
	case ClassPermanent:
		v = Verdict{Failed: true}
	case ClassRequeueAfter:
		v = Verdict{Failed: true, After: max(e.RequeueAfter, 0), Backoff: e.RequeueAfter <= 0}
	case ClassWaiting:
		v = Verdict{Poll: true}
	case ClassSkip:
		v = Verdict{Skip: true}
	case ClassPaused:
		v = Verdict{Skip: true, Paused: true}
	}
	v.Reason = cmp.Or(e.Reason, inner.Reason)
	return v
}

func serverVerdict(status metav1.Status) Verdict {
	switch {
	case status.Reason == metav1.StatusReasonConflict:
		return Verdict{Conflict: true, Backoff: true}
	case status.Details != nil && status.Details.RetryAfterSeconds > 0:
		wait := time.Duration(status.Details.RetryAfterSeconds) * time.Second
		return Verdict{Failed: true, After: wait, RetryAfter: wait}
	}
	return temporary()
}

func joinedVerdict(parts []error) Verdict {
	var verdicts []Verdict
	for _, part := range parts {
		if part != nil {
			verdicts = append(verdicts, Classify(part))
		}
	}
	if len(verdicts) == 0 {
		return temporary()
	}
	joined := verdicts[0]
	for _, v := range verdicts[1:] {
		worse, other := joined, v
		if v.severity() > joined.severity() {
			worse, other = v, joined
		}
		worse.Backoff = worse.Backoff || other.Backoff
		worse.Poll = worse.Poll || other.Poll
		worse.RetryAfter = max(worse.RetryAfter, other.RetryAfter)
		if worse.After == 0 || (other.After > 0 && other.After < worse.After) {
			worse.After = other.After
		}
		if worse.severity() == other.severity() {
			worse.Reason, worse.Paused = cmp.Or(worse.Reason, other.Reason), worse.Paused || other.Paused
		}
		joined = worse
	}
	return joined
}

func (v Verdict) severity() int {
	switch {
	case v.Failed:
		return 3
	case v.Poll:
		return 2
	case v.Conflict:
		return 1
	}
	return 0
}
