// Package scenario puts controllers through the same work, and measures them.
package scenario

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

const ours = "evenkeel"

// Contestants are the Foo binary, and the peer in its two settings.
func Contestants() []string { return []string{ours, "tuned", "default"} }

// Names lists the scenarios.
func Names() []string {
	return []string{"new", "edits", "restart", "idle", "handover", "size", "queue", "unit", "linear", "shards"}
}

// Options says what to measure.
type Options struct {
	Scenarios, Contestants []string
	Foos, Rounds           int
	// Handovers is the number in each round.
	Handovers int
	// Small and Large are the numbers of Foos for "linear".
	Small, Large int
	// Idle is how long an idle controller is observed.
	Idle time.Duration
	// BenchTime is how long each benchmark of a queue lasts.
	BenchTime time.Duration
	// Profiles, if set, is the folder for profiles of the Foo binary.
	Profiles string
	// Save gets each record as soon as it is complete.
	Save     func(results.Record) error
	Progress io.Writer
}

func (o Options) validate() error {
	problems := []error{child.Supported(), among("scenario", o.Scenarios, Names()), among("contestant", o.Contestants, Contestants())}
	if min(o.Foos, o.Rounds, o.Handovers, o.Small) < 1 || min(o.Idle, o.BenchTime) <= 0 {
		problems = append(problems, errors.New("every number and duration must be positive"))
	}
	if o.Large <= o.Small {
		problems = append(problems, fmt.Errorf("the large size, %d, must be above the small one, %d", o.Large, o.Small))
	}
	return errors.Join(problems...)
}

func among(what string, given, known []string) error {
	for _, name := range given {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no %s %q; there are %s", what, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// session is one call of Run.
type session struct {
	Options
	dir      string
	binaries map[string]binary
}

func (s *session) wants(scenarios ...string) bool {
	return slices.ContainsFunc(scenarios, func(name string) bool { return slices.Contains(s.Scenarios, name) })
}

// Run builds what it needs and measures. It must be called from a folder of this
// module, and not beside another control plane of the same program.
func Run(ctx context.Context, o Options) error {
	if err := o.validate(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "compare-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &session{Options: o, dir: dir, binaries: map[string]binary{}}
	var steps []func(context.Context) error
	if s.wants("size") {
		steps = append(steps, s.sizes)
	}
	for round := range o.Rounds {
		steps = append(steps, s.round(round)...)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// round starts each time with another contestant, so that no one always follows the same.
func (s *session) round(number int) (steps []func(context.Context) error) {
	add := func(wanted bool, contestant string, serve func(*run), body func(*run)) {
		if wanted {
			steps = append(steps, func(ctx context.Context) error { return s.on(ctx, contestant, serve, body) })
		}
	}
	for i := range s.Contestants {
		add(s.wants("new", "edits", "restart", "idle", "handover"), s.Contestants[(i+number)%len(s.Contestants)], (*run).realServer, (*run).life)
	}
	add(s.wants("linear"), ours, (*run).memoryServer, func(r *run) { r.linear("small", s.Small) })
	add(s.wants("linear"), ours, (*run).memoryServer, func(r *run) { r.linear("large", s.Large) })
	add(s.wants("shards"), ours, (*run).realServer, (*run).alone)
	add(s.wants("shards"), ours, (*run).realServer, (*run).sharded)
	if s.wants("queue") {
		steps = append(steps, s.queues)
	}
	if s.wants("unit") {
		steps = append(steps, s.unitTests)
	}
	return steps
}

func (s *session) save(r results.Record) error {
	r.Time = time.Now().UTC().Truncate(time.Second)
	var figures []string
	for _, name := range slices.Sorted(maps.Keys(r.Figures)) {
		figures = append(figures, fmt.Sprintf("%s %.4g", name, r.Figures[name]))
	}
	s.say("%s, %s: %s", r.Scenario, r.Contestant, strings.Join(figures, " "))
	return s.Save(r)
}

func (s *session) say(format string, args ...any) {
	fmt.Fprintln(s.Progress, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}
