// Package reconcile is what a reconciler implements, and what it can ask for
// during a pass.
//
// A [Reconciler] gets a private copy of an object, moves the world towards its
// spec, and writes what it found into its status. It returns one error, which
// package errors can classify. The loop does the rest: it saves the status,
// keeps the finalizer, and calls again when the object or anything that the
// pass read has changed.
//
// The context carries the pass, a deadline and a logr logger. [Again],
// [Attempt], [Event] and [Warning] take that context. With any other they do
// nothing, so a reconciler can be called directly in a test.
package reconcile
