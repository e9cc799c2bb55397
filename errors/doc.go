// Package errors lets a reconciler say what should happen next, with the one
// value that it returns.
//
//	Reconcile returns        Next pass, unless a change comes first  Ready  Progressing  Degraded
//	nil                      none                                    True   False        False
//	Waiting(reason, ...)     polled, from 5 s to 5 min               False  True         False
//	Temporary(err), or any   after a backoff, from 10 ms to 5 min    False  True         True
//	RequeueAfter(err, d)     after d                                 False  True         True
//	Permanent(err)           none                                    False  False        True
//	Skip                     none, and nothing is saved              as before
//	Paused(...)              none, and the condition Paused is set   as before
//	a write conflict         after a backoff                         as before
//
// An object that is Ready at its current generation keeps its conditions through
// temporary failures. That ends at the eighth in a row, or earlier if the next retry
// would come more than 5 s after the first failed pass began.
//
// The API server's errors are temporary, Invalid too, since a webhook or a CRD can be fixed with no
// change to the object. If one carries Retry-After, the retry waits for the longer of that and the
// backoff, whatever else is joined with it.
//
// The class survives wrapping with %w, and the outermost class wins. A joined
// error takes the soonest retry of its parts. It is Degraded if any part is a
// failure, and Progressing if any is retried or polled. [Skip], [Paused] and a
// conflict count only when nothing else is joined with them. Wrapping nil gives nil, so
// `return errors.Permanent(validate(obj))` is safe.
//
// The standard library's names are forwarded, so one import serves a file. A
// hand-written loop can act on these errors through [Classify].
package errors
