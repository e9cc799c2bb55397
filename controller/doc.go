// Package controller runs reconcilers against a cluster.
//
// A [Manager] holds the connection and the caches. [Watch] declares a kind and
// returns the [Kind] through which it is read and written. [New] adds a
// controller, which reconciles the objects of one kind. [Manager.Run] runs it all.
//
// Each call of Watch is a declaration, and a Kind is also called a handle. Setup
// means your own func(*Manager) error that calls Watch and New; see [Manager.Setup].
//
// # The pass
//
// A pass is one call of Reconcile, with what the loop does around it:
//
//  1. It stores the finalizer, if there is one.
//  2. It calls Reconcile with a private copy of the object. If the object is
//     being deleted, it calls the finalizer's cleanup instead.
//  3. If that returned nil, it deletes the children that [Kind.Prune] asked for.
//  4. It reports the result in the conditions, and saves the status if it changed.
//  5. It schedules the next pass, as package errors describes.
//
// # Reading subscribes
//
// There is nothing to wire. Whatever a pass reads or applies through a Kind, it
// is subscribed to until the next pass, and a change to that answer starts one.
// If a pass itself changes something that it had read, its own status included,
// another follows at once, unless it failed. So for a status with a live value,
// such as bytes used, filter Config.For with [Kind.When], and poll with
// reconcile.Again.
//
// # Writes are safe to repeat
//
// A read sees every write that the Manager has completed, so "look, then
// create" never creates twice. No write lands on an object that was created again
// under the same name. [Kind.Apply], [Kind.Update] and the saving of status send nothing
// when nothing differs.
//
// docs/promises.md has the full contract, and its limits.
package controller
