package ktest

import (
	"slices"

	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
)

// Fault is a sort of fault that [Explore] tries, unless it is named to [Except].
type Fault string

// The sorts of fault.
const (
	// Crashes: the controllers die before or after a write, or at an
	// [Env.CrashPoint], and start again with nothing in memory.
	Crashes Fault = "Crashes"
	// FailedWrites: a write is refused, meets another's change to its object, or
	// succeeds with its response lost.
	FailedWrites Fault = "FailedWrites"
	// LaggingWatches: one resource's events come only when all else has settled.
	LaggingWatches Fault = "LaggingWatches"
	// Relists: one resource's events are lost, and a relist delivers only their result.
	Relists Fault = "Relists"
	// EarlySteps: the test's next one or two steps come before the controllers
	// have seen the last, in the middle of a pass, or while a watch lags or is down.
	// A delete can also come between a crash and the restart.
	EarlySteps Fault = "EarlySteps"
	// LeaderChanges: a standby, which has run since the start, takes over after a
	// write or between two steps. The Setup functions run for both replicas.
	LeaderChanges Fault = "LeaderChanges"
)

// Except keeps [Explore] from trying some sorts of fault.
func Except(kinds ...Fault) Option {
	return func(s *settings) { s.except = append(s.except, kinds...) }
}

// Combinations sets how many runs with two or three faults [Explore] makes, and
// the seed that picks them. The default is 20, by seed 1. With KTEST_SEEDS=n in
// the environment, it makes as many for each of n seeds, from that one up.
func Combinations(count int, seed uint64) Option {
	return func(s *settings) { s.combinations, s.seed = count, seed }
}

// Ignore leaves fields out when [Explore] compares end states. kind is a kind
// such as "Foo", or a name given to [Env.Outside]. A path holds for every element
// of a list, as in "status.conditions.message". With no paths, the whole kind is left out.
func Ignore(kind string, paths ...string) Option {
	return func(s *settings) {
		if s.ignored == nil {
			s.ignored = map[endstate.Field]bool{}
		}
		if len(paths) == 0 {
			s.ignored[endstate.Field{Kind: kind}] = true
		}
		for _, path := range paths {
			s.ignored[endstate.FieldOf(kind, path)] = true
			s.ignored[endstate.FieldOf(kind, endstate.Value+"."+path)] = true // For an outside list.
		}
	}
}

func (s settings) wants(f plan.Fault) bool {
	return !slices.Contains(s.except, kindOfFault(f)) && (f.Span == 0 || !slices.Contains(s.except, EarlySteps))
}

func kindOfFault(f plan.Fault) Fault {
	switch f.Kind {
	case plan.Crash, plan.CrashAfter:
		return Crashes
	case plan.Fail, plan.Conflict, plan.Lose:
		return FailedWrites
	case plan.Lag:
		return LaggingWatches
	case plan.Relist:
		return Relists
	case plan.Failover, plan.Handover:
		return LeaderChanges
	default:
		return EarlySteps
	}
}
