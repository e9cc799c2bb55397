// Package finalizer makes sure that cleanup runs before an object is removed.
//
// A [Finalizer] pairs a name with a cleanup function. Give it to a controller
// in its Config, or call [Finalizer.Reconcile] from a hand-written one, with
// any client-go typed client. Both follow the state machine in
// [Finalizer.Next].
//
// # Guarantees
//
//   - The finalizer is stored before the object is first reconciled, so
//     nothing is made that cleanup would not get to see.
//   - It is removed only after cleanup has returned nil.
//   - Other finalizers are never dropped or brought back, a recreated object of
//     the same name is never touched, and a deleted object is never revived.
//
// # Assumptions
//
// Cleanup is idempotent: it runs again after a failure or a crash, and it may
// run for an object that was never reconciled.
package finalizer
