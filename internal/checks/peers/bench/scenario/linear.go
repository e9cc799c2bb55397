package scenario

import (
	"fmt"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

// linear measures the cost of each of n Foos. What the process costs with none is
// taken off, or else the larger size would look cheaper than it is.
func (r *run) linear(column string, n int) {
	p := r.start()
	emptyCPU := r.rest(p, 0)
	emptyRSS, emptyHeap := r.peakRSS(p), r.liveHeap(p)
	figures := results.Figures{}
	note := func(phase string, p *child.Process, cpu float64, stopProfile func()) {
		figures.Add(phase+"-cpu", cpu/float64(n))
		figures.Add(phase+"-rss", (r.peakRSS(p)-emptyRSS)/float64(n))
		stopProfile()
		figures.Add(phase+"-heap", (r.liveHeap(p)-emptyHeap)/float64(n))
	}

	stopProfile, before := r.profile(p, "linear-new-"+column), r.cpu(p)
	r.each(n, r.foos.Create)
	r.converge()
	note("new", p, r.cpu(p)-before, stopProfile)
	r.verify()
	r.ok(r.foos.RollOut(r.ctx))
	r.stop(p)

	p = r.start()
	stopProfile = r.profile(p, "linear-start-"+column)
	note("start", p, r.rest(p, n)-emptyCPU, stopProfile)
	r.record("linear", column, fmt.Sprintf("%d and %s", r.Small, foos(r.Large)), figures)
}
