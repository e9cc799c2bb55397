// Package release holds the tests that keep the module's shape from one release
// to the next: here its layout, in operating what a program offers to whoever
// runs it, and in stored what it leaves in a cluster.
//
// The checks that need more dependencies are in internal/checks/peers/release.
// docs/compatibility.md states the promises.
package release
