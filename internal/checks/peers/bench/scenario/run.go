package scenario

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/load"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

// run is one contestant on one fresh server. The first error ends ctx, after
// which every step returns at once and nothing is saved. So scenarios read as
// plain lists of steps.
type run struct {
	*session
	ctx        context.Context
	fail       context.CancelCauseFunc
	cleanups   []func()
	contestant string
	binary     binary
	dir        string

	client *load.Client
	foos   *load.Foos
	audit  *audit // nil on the in-memory server
}

func (s *session) on(ctx context.Context, contestant string, serve, body func(*run)) error {
	r := &run{session: s, contestant: contestant}
	r.ctx, r.fail = context.WithCancelCause(ctx)
	defer func() {
		r.fail(nil)
		for _, cleanup := range slices.Backward(r.cleanups) {
			cleanup()
		}
	}()
	var err error
	if r.binary, err = s.build(ctx, binaryOf(contestant)); err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp(s.dir, "run-"); err != nil {
		return err
	}
	r.cleanups = append(r.cleanups, func() { os.RemoveAll(r.dir) })
	if serve(r); r.ok(nil) {
		r.foos = r.client.Foos(r.ctx)
		body(r)
	}
	if !r.ok(nil) {
		return fmt.Errorf("%s: %w", contestant, context.Cause(r.ctx))
	}
	return nil
}

// ok notes err, and reports whether the run goes on.
func (r *run) ok(err error) bool {
	if err != nil {
		r.fail(err)
	}
	return r.ctx.Err() == nil
}

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }

func (r *run) record(scenario, contestant, size string, figures results.Figures) {
	build := r.binary.build
	if r.profiled() {
		build += " profiled"
	}
	if r.ok(nil) {
		r.ok(r.save(results.Record{Scenario: scenario, Contestant: contestant, Size: size, Build: build, Figures: figures}))
	}
}

// start runs the contestant, which has eight workers unless told otherwise.
func (r *run) start(args ...string) *child.Process {
	command := []string{r.binary.path, "--kubeconfig=" + r.path(kubeconfigFile)}
	switch r.contestant {
	case ours:
		command = append(command, "--profiling")
	case "tuned":
		command = append(command, "--tuned")
	}
	p := child.Start(r.dir, append(command, args...), r.fail)
	r.cleanups = append(r.cleanups, p.Kill)
	return p
}

// candidate runs the contestant with leader election.
func (r *run) candidate(args ...string) *child.Process {
	return r.start(append(args, "--leader-elect", "--leader-elect-resource-namespace="+load.Namespace)...)
}

func (r *run) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-r.ctx.Done():
	}
}

func (r *run) until(what string, period time.Duration, holds func() bool) {
	const patience = 10 * time.Minute
	for start := time.Now(); r.ok(nil) && !holds(); r.sleep(period) {
		if time.Since(start) > patience {
			r.fail(fmt.Errorf("waited %v for %s", patience, what))
		}
	}
}

func (r *run) each(n int, do func(context.Context, int) error) { r.ok(load.Each(r.ctx, n, do)) }

func (r *run) converge() time.Time {
	at, err := r.foos.Converge(r.ctx)
	r.ok(err)
	return at
}

// verify fails the run unless the Deployments are what the statuses claim.
func (r *run) verify() {
	if wrong, err := r.foos.Wrong(r.ctx); r.ok(err) && wrong > 0 {
		r.fail(fmt.Errorf("%d Foos have converged by their status, but lack the right Deployment", wrong))
	}
}

func foos(n int) string { return fmt.Sprint(n, " Foos") }
