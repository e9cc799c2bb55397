// Package peers holds the tests that run evenkeel beside other controller
// libraries, and cmd/compare, which measures it against controller-runtime. It is
// a module of its own, so that those libraries do not become dependencies of
// evenkeel. The command release is here for the same reason.
package peers
