// Package evenkeel is a library for Kubernetes controllers. You implement one
// typed Reconcile method; the library keeps the finalizer, saves the status,
// watches what you read and never shows you a cache older than your own writes.
//
// This package holds no code. Start with package controller:
//
//	controller            Manager, Controller and Kind: the loop, reads and writes
//	controller/app        a whole main: flags, signals, probes, metrics
//	reconcile             the interface that you implement, and what a pass can ask for
//	testing               the fixture: the real loop in memory, on virtual time
//
// These also work alone, with plain client-go:
//
//	errors                what a reconciler's error means
//	conditions            valid, stable status conditions
//	finalizer             cleanup before an object goes
//	queue                 a fair work queue with priorities
//	leader                leader election on a Lease
//	testing/apiserver     an API server in memory
//	testing/controlplane  a real one, as child processes
//
// examples/foo is a whole controller, with its tests and manifests.
package evenkeel
