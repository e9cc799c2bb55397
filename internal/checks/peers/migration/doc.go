// Package migration holds the code of docs/adopting.md: one controller written
// on controller-runtime, on plain client-go and on evenkeel, and a test in which
// the last takes over from each of the others on a real API server.
package migration
