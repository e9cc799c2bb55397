package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
)

// Shared is one control plane for all the tests of a package. It starts on first
// use, so a run of tests that do not need it pays nothing.
type Shared struct {
	// Options must not change after the first call of Get.
	Options Options

	mu    sync.Mutex
	plane *ControlPlane
	err   error
}

// Get returns the control plane, which it starts if need be. If a binary is
// missing, it skips the test and says how to get it. When the environment
// variable CI is set it fails the test instead, so that a build cannot pass by
// testing nothing.
func (s *Shared) Get(t testing.TB) *ControlPlane {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plane == nil && s.err == nil {
		s.plane, s.err = Start(context.Background(), s.Options)
	}
	missing := errors.Is(s.err, ErrNoBinaries) || errors.Is(s.err, ErrNoControllerManager)
	switch {
	case missing && os.Getenv("CI") == "":
		t.Skip(s.err)
	case missing:
		t.Fatalf("CI is set, so this test is not skipped: %v", s.err)
	case s.err != nil:
		t.Fatal(s.err)
	}
	return s.plane
}

// Stop stops the control plane if it was started, and reports a failure to do so
// on standard error. Call it in TestMain, after the tests. A later Get starts a
// new one.
func (s *Shared) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.plane != nil {
		if err := s.plane.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, "stop control plane:", err)
		}
	}
	s.plane, s.err = nil, nil
}

// StopAfter returns m with a Run that ends by calling [Shared.Stop], for a check
// that runs the tests itself and then looks for leaked goroutines:
//
//	func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }
func (s *Shared) StopAfter(m *testing.M) interface{ Run() int } { return thenStop{m, s} }

type thenStop struct {
	tests *testing.M
	plane *Shared
}

func (t thenStop) Run() int {
	defer t.plane.Stop()
	return t.tests.Run()
}
