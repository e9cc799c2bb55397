//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/load"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/proxy"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
)

const (
	stepInterval = 100 * time.Millisecond
	// patience bounds every wait. It is far above what a busy machine needs.
	patience = 2 * time.Minute
)

// rounds is the story of a run. A change of leader passes over every object and
// so mends what was missed, which is why each round is judged, and not only the end.
func (s *soak) rounds(ctx context.Context) error {
	defer repeat(ctx, 500*time.Millisecond, s.users.Tend)()
	if err := errors.Join(s.veteran.Start(), s.settle(ctx)); err != nil {
		return err
	}
	fmt.Fprintf(s.out, "seed %d, %d Foos, %d shards\nround    time  passes  heap KiB  goroutines  cleanups\n", s.seed, load.Population, s.shards)
	s.began = time.Now()
	for round := 1; round == 1 || !s.quick && (round <= verdict.MinSamples || time.Since(s.began) < s.duration); round++ {
		for _, phase := range []func(context.Context) error{s.storm, s.settle, s.sample} {
			if err := phase(ctx); err != nil {
				s.keepProfiles(ctx)
				return fmt.Errorf("round %d: %w", round, err)
			}
		}
		last := s.samples[round-1]
		fmt.Fprintf(s.out, "%5d %7v %7d %9d %11d %9d\n", round, time.Since(s.began).Round(time.Second), last.Passes, last.Heap>>10, last.Goroutines, s.cleanups)
	}
	return s.conclude(ctx)
}

// storm lets every fault happen once, in a random order, under load.
func (s *soak) storm(ctx context.Context) error {
	if err := s.mortal.Start(); err != nil {
		return err
	}
	steps := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	faults := s.shuffledFaults()
	defer repeat(ctx, stepInterval, func(ctx context.Context) { s.users.Step(ctx, steps) })()
	defer s.setNetwork(proxy.Faults{})
	for _, fault := range faults {
		s.setNetwork(usual)
		if err := fault(ctx); err != nil {
			return err
		}
		s.setNetwork(usual)
		s.pause(ctx)
	}
	return nil
}

// pause lets the load run for a while.
func (s *soak) pause(ctx context.Context) {
	d := 4 * time.Second
	if s.quick {
		d /= 8
	}
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// settle waits until all Foos exist and have converged, and then judges the cleanups.
func (s *soak) settle(ctx context.Context) error {
	var cluster verdict.Cluster
	// Its own source keeps the number of refills from changing the order of faults.
	refills := rand.New(rand.NewPCG(s.random.Uint64(), 0))
	err := await(ctx, "the Foos to converge", func() (err error) {
		if cluster, err = s.users.Cluster(ctx); err != nil {
			return err
		} else if !s.users.Fill(ctx, cluster, refills) {
			return fmt.Errorf("there are %d Foos, want %d", len(cluster.Foos), load.Population)
		}
		return failure(cluster.Unconverged(), cluster.Orphans())
	})
	cleaned := map[types.UID]bool{}
	if err != nil || s.began.IsZero() {
		return err
	} else if err := errors.Join(s.veteran.Cleaned(cleaned), s.mortal.Cleaned(cleaned)); err != nil {
		return err
	}
	var problems []string
	s.cleanups, problems = cluster.Cleanups(s.users.Owed(), cleaned)
	return failure(problems)
}

// sample measures the veteran in the same state each time: alone, in charge of
// every Foo, and at rest.
func (s *soak) sample(ctx context.Context) error {
	if err := s.end(ctx, syscall.SIGTERM); err != nil {
		return err
	}
	var sample verdict.Sample
	err := await(ctx, "the veteran to come to rest", func() (err error) {
		if err := s.holds(ctx, s.veteran, s.everything()); err != nil {
			return err
		}
		before := sample.Passes
		if sample, err = s.veteran.Sample(ctx); err == nil && (sample.Passes != before || sample.Objects != 2*load.Population) {
			err = fmt.Errorf("it has made %d passes since the last look, and caches %d objects for %d Foos", sample.Passes-before, sample.Objects, load.Population)
		}
		return err
	})
	s.samples = append(s.samples, sample)
	return err
}

func (s *soak) conclude(ctx context.Context) error {
	counts := slices.Concat(s.users.Counts(), s.faultCounts(), []verdict.Count{{What: "cleanups proven by UID", Times: s.cleanups}})
	for _, c := range counts {
		fmt.Fprintf(s.out, "%7d %s\n", c.Times, c.What)
	}
	var growth []string
	if s.quick {
		fmt.Fprintln(s.out, "One round does not show whether heap and goroutines are flat.")
	} else if growth = verdict.Growth(s.samples); len(growth) > 0 {
		s.keepProfiles(ctx)
	}
	return failure(verdict.Missing(counts), growth)
}

// keepProfiles adds to the evidence of a failure, if the veteran still answers.
func (s *soak) keepProfiles(ctx context.Context) {
	if text, err := s.veteran.Profiles(ctx); err == nil {
		_ = os.WriteFile(s.path("veteran.profiles"), []byte(text), 0o600)
	}
}

func failure(lists ...[]string) error {
	const shown = 20
	problems := slices.Concat(lists...)
	if len(problems) > shown {
		problems = append(problems[:shown], fmt.Sprintf("and %d more", len(problems)-shown))
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

// await calls try until it returns nil. If patience runs out, its last error is the evidence.
func await(ctx context.Context, what string, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		if err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("waited %v for %s:\n%w", patience, what, err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(300 * time.Millisecond):
		}
	}
}

// repeat calls f at an interval until stop is called. A call that has begun is
// completed, so that no write of it lands after stop returns.
func repeat(ctx context.Context, interval time.Duration, f func(context.Context)) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var group wait.Group
	group.Start(func() { wait.NonSlidingUntil(func() { f(ctx) }, interval, running.Done()) })
	return func() {
		cancel()
		group.Wait()
	}
}
