package controller_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// neighbour returns a Manager that competes for another Lease than a candidate does.
func (s *site) neighbour(shards int) *replica {
	s.Helper()
	return s.replica(controller.Options{Shards: shards, LeaderElection: &leader.Options{Namespace: s.namespace, Name: "neighbour"}})
}

func TestWorkOfOneManagerDoesNotOpenAnothersFence(t *testing.T) {
	for _, shards := range []int{0, 2} {
		onMemorySite(t, func(s *site) {
			s.neighbour(0).lead()
			standby := s.neighbour(shards)
			maps := standby.maps()
			standby.start()

			var tried notebook
			try := func(ctx context.Context, from string) {
				_, own := maps.Create(ctx, s.newMap("own"), controller.Unowned)
				for _, err := range []error{own, standby.writeBothWays(ctx, maps)[1]} {
					equal(s, fmt.Sprint("from a ", from, ", ", err, " is ErrNotLeader"), errors.Is(err, controller.ErrNotLeader), true)
				}
				_, leads := standby.Term(ctx)
				equal(s, "the standby has a term in a "+from, leads, false)
				tried.add(from)
			}
			r := s.replica(controller.Options{Shards: shards, LeaderElection: &leader.Options{Namespace: s.namespace, Name: "lease"}})
			r.control("widget", Config{}, func(ctx context.Context, _ *Widget) error {
				try(ctx, "pass")
				reconcile.Event(ctx, "Tried", "it tried")
				return nil
			})
			noError(s, r.AddTask(controller.Task{Name: "task", Run: func(ctx context.Context) error { try(ctx, "task"); return nil }}))
			s.create("a")
			r.start()
			elapse(time.Minute)
			equal(s, "both have tried", tried.count("pass") > 0 && tried.count("task") > 0, true)
			equal(s, "the standby's writes", fmt.Sprint(standby.writes()), "[]")
			equal(s, "Events of the pass's own Manager", r.requests.count("POST", "/events"), 1)
		})
	}
}

func TestAWriteThroughAnotherManagerNeedsBothTerms(t *testing.T) {
	for _, elected := range []bool{true, false} {
		onMemorySite(t, func(s *site) {
			other := s.replica(controller.Options{})
			if elected {
				other = s.neighbour(0)
			}
			maps := other.maps()
			other.start()
			r, kept := s.candidate(), make(chan context.Context, 1)
			noError(s, r.AddTask(controller.Task{Name: "task", Run: func(ctx context.Context) error {
				kept <- context.WithoutCancel(ctx)
				return nil
			}}))
			r.lead()
			elapse(time.Minute)

			ctx := <-kept
			own, _ := other.Term(s.Context())
			got, _ := other.Term(ctx)
			equal(s, "the other Manager's term is its own", got == own, true)
			for _, err := range other.writeBothWays(ctx, maps) {
				noError(s, err)
			}

			r.loseLease()
			for _, err := range other.writeBothWays(ctx, maps) {
				equal(s, fmt.Sprint(err, " is ErrNotLeader"), errors.Is(err, controller.ErrNotLeader), true)
			}
			_, leads := other.Term(ctx)
			equal(s, "a term for work whose own is over", leads, false)
		})
	}
}

func TestAManagerRunFromAnothersTaskSendsNothingAsAStandby(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.neighbour(0).lead()
		inner := s.neighbour(0)
		maps := inner.maps()
		var errs notebook
		noError(s, inner.AddTask(controller.Task{Name: "task", EveryReplica: true, Run: func(ctx context.Context) error {
			for _, err := range inner.writeBothWays(ctx, maps) {
				errs.add(errors.Is(err, controller.ErrNotLeader))
			}
			return nil
		}}))
		outer := s.candidate()
		noError(s, outer.AddTask(controller.Task{Name: "inner", Run: inner.Run}))
		outer.lead()
		elapse(time.Minute)
		equal(s, "refused", errs.String(), "true; true")
	})
}
