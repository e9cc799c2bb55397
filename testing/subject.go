package ktest

import (
	"context"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// subject is a part of the code under test: a Manager, or a program.
type subject interface {
	// run starts it, and returns when ctx has ended and it has stopped.
	run(ctx context.Context) error
	// busy reports whether work is queued or running, apart from what has hung.
	busy() bool
	// deadlines returns when each piece of running work will count as hung.
	deadlines() []time.Time
	// silence is how long it must send no request to count as idle.
	silence() time.Duration
	// retryNow ends the backoffs that the test allows, and flushEvents the waits of
	// Events. Each reports whether there were any.
	retryNow() bool
	flushEvents() bool
	caches() []manager.CacheState
	controllers() []*manager.Controller
}

// fromSubjects joins the answers of the running subjects.
func fromSubjects[T any](e *Env, ask func(subject) []T) (all []T) {
	for _, s := range e.subjects() {
		all = append(all, ask(s)...)
	}
	return all
}

func (e *Env) anySubject(is func(subject) bool) bool { return slices.ContainsFunc(e.subjects(), is) }

func (e *Env) subjects() []subject {
	if e.process == nil {
		return nil
	}
	return e.process.subjects
}

// program is a controller written without evenkeel. Only its requests can be seen.
type program struct {
	main   func(context.Context, *rest.Config) error
	config *rest.Config
}

func (p program) run(ctx context.Context) error    { return p.main(manager.OutsidePod(ctx), p.config) }
func (program) silence() time.Duration             { return time.Second }
func (program) busy() bool                         { return false }
func (program) deadlines() []time.Time             { return nil }
func (program) retryNow() bool                     { return false }
func (program) flushEvents() bool                  { return false }
func (program) caches() []manager.CacheState       { return nil }
func (program) controllers() []*manager.Controller { return nil }

// managed is a Manager, whose queues and caches can be seen.
type managed struct {
	env *Env
	*manager.Manager
}

func (managed) silence() time.Duration               { return 0 }
func (m managed) flushEvents() bool                  { return m.Events().SendNow() }
func (m managed) caches() []manager.CacheState       { return m.CacheStates() }
func (m managed) controllers() []*manager.Controller { return m.Controllers() }

func (m managed) run(ctx context.Context) error {
	err := m.Run(ctx)
	if m.WaitForSync(context.WithoutCancel(ctx)) != nil {
		return nil //nolint:nilerr // Env.runManager reports a failed start.
	}
	return err
}

func (m managed) busy() bool {
	return slices.ContainsFunc(m.ControllerStates(), func(c manager.ControllerState) bool {
		return c.Starting || c.Queue.Ready > 0 || len(deadlinesOf(c)) > 0
	})
}

func (m managed) deadlines() (hungAt []time.Time) {
	for _, c := range m.ControllerStates() {
		hungAt = append(hungAt, deadlinesOf(c)...)
	}
	return hungAt
}

func deadlinesOf(c manager.ControllerState) (hungAt []time.Time) {
	if c.Queue.InProgress > len(c.Running) { // A worker waits for the controller's PassRate.
		hungAt = append(hungAt, time.Now().Add(time.Second))
	}
	for _, pass := range c.Running {
		hungAt = append(hungAt, pass.HungAt)
	}
	for _, since := range c.Predicates { // One gets as long as a pass.
		hungAt = append(hungAt, since.Add(c.Timeout))
	}
	return slices.DeleteFunc(hungAt, func(at time.Time) bool { return !at.After(time.Now()) })
}

func (m managed) retryNow() (retried bool) {
	for _, l := range m.env.loops() {
		retried = l.SkipPauses() || retried
		for _, key := range l.BackingOff() {
			if m.env.grantRetry(l.Name, key) {
				l.FireTimer(key)
				retried = true
			}
		}
	}
	return retried
}

func (e *Env) loops() (loops []*loop.Loop) {
	for _, c := range fromSubjects(e, subject.controllers) {
		loops = append(loops, c.Loops()...)
	}
	return loops
}
