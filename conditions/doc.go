// Package conditions keeps the list of [metav1.Condition] in an object's status.
//
//	conditions.Set(&foo.Status.Conditions, conditions.False("Connected", "DialFailed", "%v", err))
//	if conditions.IsTrue(foo.Status.Conditions, conditions.Ready) { ... }
//
// [Set] prevents two common faults. The server refuses a whole status for one
// bad condition, so Set makes any reason and message valid. A time that changes
// on every pass makes a controller write for ever, so Set moves
// lastTransitionTime only with the status.
//
// [Summarize] derives one condition from several.
//
// Set and [Remove] edit the list in place. Copy an object that came from an
// informer's cache first.
package conditions
