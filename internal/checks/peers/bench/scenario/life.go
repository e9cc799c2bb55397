package scenario

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/load"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

// life takes one set of Foos through the wanted scenarios, since making the set
// is what takes longest. Only the handover has leader election.
func (r *run) life() {
	keep := func(scenario string, figures results.Figures) {
		if r.wants(scenario) {
			r.record(scenario, r.contestant, foos(r.Foos), figures)
		}
	}
	p := r.start()
	r.rest(p, 0)
	keep("new", r.work("new", r.foos.Create, p))
	if r.wants("edits") {
		keep("edits", r.work("edits", r.editThrice, p))
	}
	if !r.wants("restart", "idle", "handover") {
		return
	}
	r.ok(r.foos.RollOut(r.ctx))
	if r.wants("restart") {
		var figures results.Figures
		p, figures = r.restart(p)
		keep("restart", figures)
	}
	if r.wants("idle") {
		keep("idle", r.idle(p))
	}
	if r.wants("handover") {
		r.stop(p)
		keep("handover", r.handovers())
	}
}

func (r *run) editThrice(ctx context.Context, i int) error {
	return errors.Join(r.foos.Edit(ctx, i), r.foos.Edit(ctx, i), r.foos.Edit(ctx, i))
}

func (r *run) stop(p *child.Process) {
	p.Signal(syscall.SIGTERM)
	p.Wait(r.ctx)
}

// work does something to each Foo, and measures until all have converged. No
// Deployment becomes available meanwhile. There is a sample of "cpu" for each replica.
func (r *run) work(name string, do func(context.Context, int) error, replicas ...*child.Process) results.Figures {
	r.drain(func() {})
	sample := func() []float64 {
		used := []float64{child.ServerCPU().Seconds()}
		for _, p := range replicas {
			used = append(used, r.cpu(p))
		}
		return used
	}
	stopProfile := r.profile(replicas[0], name)
	before, start := sample(), time.Now()
	r.each(r.Foos, do)
	wall, after := r.converge().Sub(start), before
	writes := r.drain(func() { after = sample() })
	observed := time.Since(start)
	stopProfile()
	r.verify()

	r.say("%s, %s: %v", name, r.contestant, byKind(writes))
	t, n := count(writes), float64(r.Foos)
	figures := results.Figures{
		"wall": {wall.Seconds()}, "server": {(after[0] - before[0]) / n},
		"writes": {t.writes / n}, "failed": {t.failed}, "events": {t.events / n}, "leases": {t.leases / observed.Seconds()},
	}
	for i := range replicas {
		figures.Add("cpu", (after[i+1]-before[i+1])/n)
	}
	return figures
}

// restart edits one Foo while no controller runs. That one is in the middle of
// the list, which is the mean case for a queue that keeps the list's order.
func (r *run) restart(old *child.Process) (*child.Process, results.Figures) {
	r.stop(old)
	r.drain(func() {})
	changed := r.Foos / 2
	r.ok(r.foos.Edit(r.ctx, changed))
	p := r.start()
	stopProfile := r.profile(p, "restart")
	acted := r.converge().Sub(p.Started)
	figures := results.Figures{"acted": {acted.Seconds()}}
	figures.Add("cpu", r.rest(p, r.Foos))
	figures.Add("rss", r.peakRSS(p))
	stopProfile()
	t := count(slices.DeleteFunc(r.drain(func() {}), func(w write) bool { return strings.HasPrefix(w.ObjectRef.Name, load.Name(changed)) }))
	figures.Add("writes", t.writes+t.events)
	r.verify()
	return p, figures
}

func (r *run) idle(p *child.Process) results.Figures {
	r.ok(r.foos.RollOut(r.ctx))
	r.rest(p, r.Foos)
	defer r.profile(p, "idle")()
	before := r.cpu(p)
	r.sleep(r.Idle)
	return results.Figures{"cpu": {(r.cpu(p) - before) / r.Idle.Seconds()}}
}

// handovers run over all the Foos. Each lasts from SIGTERM to the leader until
// the standby has acted on an edit, which is made once the leader has exited.
func (r *run) handovers() results.Figures {
	// client-go's standby polls the Lease every 2 to 4.4 seconds.
	const longestPoll = 4400 * time.Millisecond
	figures := results.Figures{}
	edit := func() time.Time {
		r.ok(r.foos.Edit(r.ctx, r.Foos/2))
		return r.converge()
	}
	leader := r.candidate()
	edit()
	for range r.Handovers {
		r.rest(leader, r.Foos)
		standby := r.candidate()
		r.rest(standby, 0)
		if r.contestant == "tuned" { // Its probe passes before it is warm.
			r.until("a warm standby", quiet, func() bool { return r.total(standby, "workqueue_depth") >= float64(r.Foos) })
		}
		r.sleep(rand.N(longestPoll))
		stopProfile := r.profile(standby, "handover")
		start := time.Now()
		r.stop(leader)
		figures.Add("acted", edit().Sub(start).Seconds())
		stopProfile()
		if leader = standby; !r.ok(nil) {
			break
		}
	}
	r.verify()
	return figures
}
