// Package peers holds the tests that run evenkeel beside other controller
// libraries. It is a module of its own, so that those libraries do not become
// dependencies of evenkeel.
package peers
