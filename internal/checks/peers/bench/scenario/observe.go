package scenario

import (
	"os"
	"path/filepath"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
)

// quiet is how long nothing must happen before a piece of work counts as over.
const quiet = 500 * time.Millisecond

// cpu returns seconds.
func (r *run) cpu(p *child.Process) float64 {
	used, err := p.CPU()
	r.ok(err)
	return used.Seconds()
}

func (r *run) peakRSS(p *child.Process) float64 {
	size, err := p.PeakRSS()
	r.ok(err)
	return size
}

func (r *run) liveHeap(p *child.Process) float64 {
	size, err := p.LiveHeap(r.ctx)
	r.ok(err)
	return size
}

func (r *run) metric(p *child.Process, name string) map[string]float64 {
	values, err := p.Metric(r.ctx, name)
	r.ok(err)
	return values
}

func (r *run) total(p *child.Process, metric string) (sum float64) {
	for _, value := range r.metric(p, metric) {
		sum += value
	}
	return sum
}

// rest waits until p is ready, has made some passes and uses next to no CPU. It
// returns the CPU used by then. A scrape costs CPU too, so it comes last.
func (r *run) rest(p *child.Process, passes int) (cpu float64) {
	r.until("the controller to come to rest", 0, func() bool {
		before := r.cpu(p)
		r.sleep(quiet)
		cpu = r.cpu(p)
		return cpu-before < 1.5*child.Tick.Seconds() && p.Ready(r.ctx) &&
			(passes == 0 || r.total(p, "controller_runtime_reconcile_total") >= float64(passes))
	})
	return cpu
}

// drain returns the writes since its last call, once they have stopped: Events
// trail the passes. It calls sample before each pause, the last included.
func (r *run) drain(sample func()) []write {
	all, err := r.audit.read()
	r.ok(err)
	r.until("the writes to stop", 0, func() bool {
		sample()
		r.sleep(quiet)
		more, err := r.audit.read()
		r.ok(err)
		all = append(all, more...)
		return count(more).leases == float64(len(more))
	})
	return all
}

func (r *run) profiled() bool { return r.Profiles != "" && r.contestant == ours }

// profile records p until stop is called, if profiles are wanted. A later round
// replaces the files.
func (r *run) profile(p *child.Process, name string) (stop func()) {
	if !r.profiled() || !r.ok(os.MkdirAll(r.Profiles, 0o755)) {
		return func() {}
	}
	keep := func(suffix string, get func() ([]byte, error)) {
		if data, err := get(); r.ok(err) {
			r.ok(os.WriteFile(filepath.Join(r.Profiles, name+suffix), data, 0o644))
		}
	}
	allocations := func() ([]byte, error) { return p.Allocations(r.ctx) }
	var cpu func() ([]byte, error)
	r.until("the metrics address", 2*time.Millisecond, func() bool {
		var err error
		cpu, err = p.ProfileCPU()
		return err == nil
	})
	if time.Since(p.Started) > quiet { // A new process has no past to subtract.
		keep(".allocs-base.pprof", allocations)
	}
	return func() {
		if cpu != nil {
			keep(".cpu.pprof", cpu)
			keep(".allocs.pprof", allocations)
		}
	}
}
