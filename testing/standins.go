package ktest

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
	"github.com/evenkeel-dev/evenkeel/testing/internal/standin"
)

// StandIn plays a part of a cluster that the test's API server lacks.
type StandIn string

// The stand-ins.
const (
	// Deployments makes ReplicaSets and their Pods, and rolls them out by the Deployment's strategy.
	Deployments = StandIn(standin.Deployments)
	// StatefulSets makes Pods and claims by ordinal, and follows revisions, partitions and OnDelete.
	StatefulSets = StandIn(standin.StatefulSets)
	// DaemonSets keeps a Pod on each Node that suits it, or one Pod if the test has no Nodes.
	DaemonSets = StandIn(standin.DaemonSets)
	// Jobs makes Pods until enough have succeeded or too many have failed.
	Jobs = StandIn(standin.Jobs)
	// Pods plays the scheduler and the kubelet: Pods start, become ready and terminate gracefully.
	Pods = StandIn(standin.Pods)
	// Claims binds PersistentVolumeClaims, and expands them.
	Claims = StandIn(standin.Claims)
	// Budgets keeps the status of PodDisruptionBudgets, which decides on evictions.
	Budgets = StandIn(standin.Budgets)
)

// StandIns runs every [StandIn]. They take one step whenever the controllers are idle, so
// those see each stage of a rollout, and a helper returns when it has ended or stalled. A
// status that the test stores stays until the stand-in has something new to report, unless
// its observedGeneration is behind.
func StandIns() Option { return func(s *settings) { s.standIns = standin.Roles() } }

// StandInsFor runs only the given stand-ins, and leaves the other kinds to the test or to
// a real controller. Without [Pods], for example, the test makes each Pod ready itself.
func StandInsFor(kinds ...StandIn) Option {
	return func(s *settings) {
		s.standIns = nil
		for _, kind := range kinds {
			s.standIns = append(s.standIns, standin.Role(kind))
		}
	}
}

// PodsTake makes the stand-ins take virtual time, which only [Env.Advance] moves: a Pod
// takes d to start, to stop and, for a Job, to finish, and a claim takes d to grow.
// minReadySeconds and a Job's backoff then count too. By default none of these is waited for.
func PodsTake(d time.Duration) Option { return func(s *settings) { s.podsTake = d } }

// standIns connects the stand-ins to a test. Only the test's goroutine uses it, but for Set.Observe.
type standIns struct {
	// set is nil in a test without stand-ins.
	set      *standin.Set
	failures []*podFailure
	// alarm wakes Advance when a stand-in has something to do.
	alarm *time.Timer
}

type podFailure struct {
	matches     func(*corev1.Pod) bool
	hit, undone bool
}

// openStandIns must be called before any object that they look at is stored.
func (e *Env) openStandIns() {
	e.t.Helper()
	if len(e.settings.standIns) == 0 && e.settings.podsTake == 0 {
		return
	}
	if len(e.settings.standIns) == 0 || e.settings.podsTake < 0 {
		e.must(errors.New("PodsTake needs StandIns, and a time that is not negative"))
	}
	if e.settings.podsTake > 0 {
		e.backend.needMemory("PodsTake")
	}
	var err error
	e.standIns.set, err = standin.New(e.ctx, e.config, standin.Options{
		Roles: e.settings.standIns, Delay: e.settings.podsTake, Fails: e.standIns.fails,
		Tell:  func(what string) { e.locked(func() { e.note(moment{at: time.Now(), standIn: what}) }) },
		Wrote: e.standInWrote, Advise: e.noticeStandInGap,
	})
	e.must(err)
}

// standInWrote lets the controllers react. What they write to follow a long rollout is no hot loop, so
// its counts start again: a real one trips before the stand-ins' next write. The counts stay for
// the objects that the stand-ins act on, since writing those can keep a rollout going for ever.
func (e *Env) standInWrote() {
	e.locked(func() {
		written := e.watchdog.sinceStandIn
		e.watchdog.sinceStandIn = nil
		for _, r := range written {
			if resource, subresource, _ := strings.Cut(r.Resource, "/"); subresource == "status" || !e.standIns.set.Watches(r.Group, resource) {
				e.watchdog.writes[r] = 0
			}
		}
	})
	e.backend.yield()
}

// noticeStandInGap is silent in a run with faults, where what a Pod needs may only be late.
func (e *Env) noticeStandInGap(text string) {
	faulty := e.trial != nil && e.trial.clean != nil
	if !faulty && !slices.Contains(e.settings.accepted, apiserver.Workloads) {
		e.notice(apiserver.Notice{Gap: apiserver.Workloads, Text: text})
	}
}

// FailPods makes the Pods fail that match, now or later, and settles. Their first container
// crashes, so they are not ready; with restartPolicy Never they fail for good. A Job whose
// Pods fail does so itself at its backoffLimit. undo lets the crashing Pods recover, and settles.
//
// It needs the stand-in for [Pods]. matches is called many times for each Pod, and must not
// call helpers. If it never matches, the test fails.
func (e *Env) FailPods(matches func(*corev1.Pod) bool) (undo func()) {
	e.t.Helper()
	if set := e.standIns.set; set == nil || !set.Plays(standin.Pods) {
		e.t.Fatal("ktest: FailPods needs the stand-in for Pods; pass ktest.StandIns()")
	}
	failure := &podFailure{matches: matches}
	recheck := func(step string, change func()) {
		e.t.Helper()
		e.step(step)
		change()
		e.standIns.set.RecheckPods()
		e.settle()
	}
	recheck("make Pods fail", func() { e.standIns.failures = append(e.standIns.failures, failure) })
	return func() {
		e.t.Helper()
		recheck("let Pods recover", func() { failure.undone = true })
	}
}

func (s *standIns) fails(pod *corev1.Pod) (fails bool) {
	for _, f := range s.failures {
		if !f.undone && f.matches(pod.DeepCopy()) {
			f.hit, fails = true, true
		}
	}
	return fails
}

func (e *Env) checkPodFailuresHit() {
	e.t.Helper()
	if slices.ContainsFunc(e.standIns.failures, func(f *podFailure) bool { return !f.hit }) {
		e.t.Error("ktest: a call of FailPods matched no Pod that had started")
	}
}

// runStandIns runs one round, and reports whether it changed anything.
func (e *Env) runStandIns() bool {
	e.t.Helper()
	s := &e.standIns
	if s.set == nil {
		return false
	}
	e.backend.updateView(s.set)
	progress, err := s.set.Round()
	e.must(err)
	if s.alarm != nil {
		s.alarm.Stop()
	}
	if next := s.set.Next(); !next.IsZero() && e.backend.virtualTime() {
		s.alarm = time.AfterFunc(time.Until(next), func() { signal(e.progress) })
	}
	return progress
}

// roundsLeft reports whether settling may go on after so many rounds.
func (e *Env) roundsLeft(rounds int) bool {
	return rounds < maxRounds || e.standIns.set != nil && rounds < maxRounds+e.standIns.set.Rounds()
}
