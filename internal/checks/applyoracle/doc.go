// Package applyoracle holds Apply to its promise: when it returns nil, the child is
// what a fresh Apply of the same object would have made, whatever its past. The package
// has only tests, and they use only the public API.
//
// TestAChildIsWhatWasAskedForWhateverItsPast draws histories from seeds. A history has
// applies of related variants, edits and additions by other writers, an adoption, restores,
// crashes and restarts. After each Apply the child is compared with what the server makes of the
// variant alone, and each difference needs one of the promise's exceptions. The server
// itself decides, by dry runs, what is a default, what clashes and what is immutable.
// The variants are drawn from the templates in testdata/kinds.
//
// TestARestartWritesNothingToAnyBuiltInKind applies the objects in testdata/samples.
//
//	go test ./internal/checks/applyoracle                                  # a quick slice
//	go test ./internal/checks/applyoracle -run Past/real -histories 5000 -limit 20m -timeout 30m
//	go test ./internal/checks/applyoracle -run Past -kind Service -histories 200
//	go test ./internal/checks/applyoracle -run Past -seed 1234 -histories 1 # a replay
//	go test ./internal/checks/applyoracle -run Past/memory                  # only on testing/apiserver
package applyoracle
