//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/proxy"
	"github.com/evenkeel-dev/evenkeel/internal/checks/soak/verdict"
)

// The faults that the proxies do not count. One that does not take effect ends the run.
const (
	killed     = "leaders killed with SIGKILL"
	terminated = "leaders ended with SIGTERM"
	frozen     = "leaders frozen past their lease"
	isolated   = "leaders cut off past their lease"
	restarted  = "restarts of the API server"
	compacted  = "compactions behind a broken watch"
)

// usual is the network between faults.
var usual = proxy.Faults{Loss: 0.03}

type fault func(context.Context) error

func (s *soak) shuffledFaults() []fault {
	depose := []fault{s.freeze, s.isolate}
	first := s.random.IntN(2)
	faults := []fault{
		s.killLeader(depose[first], syscall.SIGKILL, killed), s.killLeader(depose[1-first], syscall.SIGTERM, terminated),
		s.restartServer, s.compact, s.loseAnswers, s.cutWatches,
	}
	s.random.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func (s *soak) faultCounts() (counts []verdict.Count) {
	for _, what := range []string{killed, terminated, frozen, isolated, restarted, compacted} {
		counts = append(counts, verdict.Count{What: what, Times: s.faults[what]})
	}
	return append(counts,
		verdict.Count{What: "writes whose answer was dropped", Times: int(s.network.Lost.Load())},
		verdict.Count{What: "watches cut", Times: int(s.network.Cut.Load())},
		verdict.Count{What: "watches refused as too old", Times: int(s.network.Expired.Load())})
}

func (s *soak) setNetwork(f proxy.Faults) {
	s.veteran.network.Set(f)
	s.mortal.network.Set(f)
}

// killLeader has the veteran lose its lease, and then ends its successor at work.
func (s *soak) killLeader(depose fault, signal syscall.Signal, what string) fault {
	return func(ctx context.Context) error {
		if err := s.putToWork(ctx, s.veteran, s.mortal); err != nil {
			return err
		}
		if err := depose(ctx); err != nil {
			return err
		}
		s.pause(ctx)
		if err := s.putToWork(ctx, s.mortal, s.veteran); err != nil {
			return err
		}
		if err := s.end(ctx, signal); err != nil {
			return err
		}
		s.faults[what]++
		if err := s.awaitTakeover(ctx, s.veteran); err != nil {
			return err
		}
		return s.mortal.Start()
	}
}

func (s *soak) freeze(ctx context.Context) error {
	if err := s.veteran.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	s.faults[frozen]++
	return errors.Join(s.awaitTakeover(ctx, s.mortal), s.veteran.Signal(syscall.SIGCONT))
}

func (s *soak) isolate(ctx context.Context) error {
	s.veteran.network.Set(proxy.Faults{Isolated: true})
	defer s.veteran.network.Set(usual)
	s.faults[isolated]++
	return s.awaitTakeover(ctx, s.mortal)
}

// end signals the mortal, and waits for it to exit.
func (s *soak) end(ctx context.Context, signal syscall.Signal) error {
	// A process that does not serve yet has no handler for SIGTERM either.
	if err := await(ctx, "the mortal to start", func() error { return s.holds(ctx, s.mortal, 0) }); err != nil {
		return err
	}
	if err := s.mortal.Signal(signal); err != nil {
		return err
	}
	err := await(ctx, "the mortal to exit", func() error {
		if s.mortal.Exit() == nil {
			return fmt.Errorf("it has outlived signal %d", signal)
		}
		return nil
	})
	if err == nil && signal == syscall.SIGTERM && !s.mortal.Exit().Success() {
		return fmt.Errorf("after SIGTERM, a replica ended with %v", s.mortal.Exit())
	}
	return err
}

// everything is how many leases on Foos there are.
func (s *soak) everything() int { return max(s.shards, 1) }

// holds returns nil if m has at least n of those.
func (s *soak) holds(ctx context.Context, m member, n int) error {
	metric := "leader_election_master_status"
	if s.shards > 0 {
		metric = "evenkeel_shard_held"
	}
	held, err := m.Metric(ctx, metric)
	if err == nil && held < n {
		return fmt.Errorf("%s is %d for the replica of %s, want %d", metric, held, m.Log, n)
	}
	return err
}

func (s *soak) awaitTakeover(ctx context.Context, m member) error {
	return await(ctx, "a takeover", func() error { return s.holds(ctx, m, s.everything()) })
}

// putToWork sees to it that m has Foos, which an outage or a busy machine may have given to the other.
func (s *soak) putToWork(ctx context.Context, m, other member) error {
	if s.holds(ctx, m, 1) == nil {
		return nil
	}
	if s.shards == 0 { // Shards come back by themselves.
		other.network.Set(proxy.Faults{Isolated: true})
		defer other.network.Set(usual)
	}
	return await(ctx, "a replica to get work", func() error { return s.holds(ctx, m, 1) })
}

func (s *soak) restartServer(ctx context.Context) error {
	if err := s.plane.StopAPIServer(); err != nil {
		return err
	}
	s.faults[restarted]++
	return s.plane.StartAPIServer(ctx)
}

// compact goes on until a replica has tried to resume a watch from a version
// that is gone. One that happens to be listing again anyway does not notice.
func (s *soak) compact(ctx context.Context) error {
	before := s.network.Expired.Load()
	return await(ctx, "a watch to be refused as too old", func() error {
		if err := s.outrunWatches(ctx); err != nil {
			return err
		}
		if s.pause(ctx); s.network.Expired.Load() == before {
			return errors.New("no replica resumed its watch")
		}
		return nil
	})
}

// outrunWatches keeps the replicas blind, and at work, until what they missed is gone from etcd.
func (s *soak) outrunWatches(ctx context.Context) error {
	s.setNetwork(proxy.Faults{Loss: usual.Loss, NoWatches: true})
	defer s.setNetwork(usual)
	s.veteran.network.EndWatches()
	s.mortal.network.EndWatches()
	s.pause(ctx)
	version, err := s.users.Version(ctx)
	if err != nil {
		return err
	}
	s.faults[compacted]++
	return await(ctx, "etcd to compact", func() error { return s.users.Forgotten(ctx, version) })
}

func (s *soak) loseAnswers(ctx context.Context) error {
	s.setNetwork(proxy.Faults{Loss: 0.4})
	enough := s.network.Lost.Load() + 10
	return await(ctx, "writes to lose the answers of", func() error {
		if s.network.Lost.Load() < enough {
			return errors.New("the replicas hardly write")
		}
		return nil
	})
}

func (s *soak) cutWatches(ctx context.Context) error {
	before := s.network.Cut.Load()
	return await(ctx, "a watch to cut", func() error {
		s.veteran.network.ResetWatches()
		if s.mortal.network.ResetWatches(); s.network.Cut.Load() == before {
			return errors.New("the replicas watch nothing")
		}
		return nil
	})
}
