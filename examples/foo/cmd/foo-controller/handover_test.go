//go:build unix

package main

import (
	"slices"
	"syscall"
	"testing"
	"time"
)

// shortLease expires soon. Yet a busy machine must not cost a leader its term,
// which would be a second handover.
const shortLease = "--leader-elect-lease-duration=9s"

// pair is a leader that has converged the Foo, and a standby with warm caches.
type pair struct {
	*cluster
	leader, standby *process
	link            *proxy
	writes          journal
}

func startPair(c *cluster, args ...string) *pair {
	p := &pair{cluster: c}
	args = append(args, "--leader-elect", quickStart)
	p.link = c.proxy("leader", &p.writes)
	p.leader = c.start(p.link.config, args...)
	await(c.t, "a leader", p.leader.leads)
	p.standby = c.start(c.proxy("standby", &p.writes).config, args...)
	p.standby.awaitMessage("Started")
	c.scale(1)
	c.awaitReplicas(1)
	return p
}

func (p *pair) wantOneHandover() {
	p.t.Helper()
	if got, want := p.writes.turns(), []string{"leader", "standby"}; !slices.Equal(got, want) {
		p.t.Errorf("the writers were %q in turn, want %q", got, want)
	}
}

func TestStandbyTakesOverAfterSIGTERM(t *testing.T) {
	// This Lease never expires, so only a release can pass it on.
	p := startPair(deploy(t), "--leader-elect-lease-duration=1h")
	p.leader.stop()
	p.scale(2)
	p.awaitReplicas(2)
	p.wantOneHandover()
}

func TestStandbyTakesOverAfterSIGKILL(t *testing.T) {
	p := startPair(deploy(t), shortLease)
	p.leader.signal(syscall.SIGKILL)
	p.leader.exitCode()
	p.scale(2)
	p.awaitReplicas(2)
	p.wantOneHandover()
}

func TestLeaderThatIsCutOffNeverWritesAfterItsSuccessor(t *testing.T) {
	p := startPair(deploy(t), shortLease)
	p.link.cut.Store(true)
	// Each edit makes the old leader try again at once, for as long as it will.
	replicas := int64(1)
	await(t, "the standby's first write", func() bool {
		replicas++
		p.scale(replicas)
		return slices.Contains(p.writes.all(), "standby")
	})
	if p.leader.metric(`evenkeel_passes_total{controller="foo",result="error"}`) < 1 {
		t.Error("the old leader had no write to fail, so this shows nothing")
	}

	p.link.cut.Store(false)
	p.scale(0)
	p.awaitReplicas(0)
	if p.leader.leads() {
		t.Error("the old leader still says that it leads")
	}
	p.leader.stop()
	p.wantOneHandover()
}

// The benchmarks use the default settings. Run them with -benchtime 5x.

func BenchmarkHandoverAfterSIGTERM(b *testing.B) { benchmarkHandover(b, syscall.SIGTERM) }
func BenchmarkHandoverAfterSIGKILL(b *testing.B) { benchmarkHandover(b, syscall.SIGKILL) }

// benchmarkHandover measures from the signal until the standby has acted on an edit.
func benchmarkHandover(b *testing.B, signal syscall.Signal) {
	c := deploy(b)
	leader := c.start(c.account, "--leader-elect")
	await(b, "a leader", leader.leads)
	var times []time.Duration
	for b.Loop() {
		standby := c.start(c.account, "--leader-elect")
		standby.awaitMessage("Started")
		began, replicas := time.Now(), int64(len(times))
		leader.signal(signal)
		leader.exitCode()
		c.scale(replicas)
		c.awaitReplicas(replicas)
		times, leader = append(times, time.Since(began)), standby
	}
	report(b, times)
}

// BenchmarkResumeAfterOutage measures from the server's return, after 20 s in
// which the Lease was lost, until the controller has acted on an edit.
func BenchmarkResumeAfterOutage(b *testing.B) {
	c := deploy(b)
	await(b, "a leader", c.start(c.account, "--leader-elect").leads)
	var times []time.Duration
	for b.Loop() {
		c.outage(func() { time.Sleep(20 * time.Second) })
		began, replicas := time.Now(), int64(len(times))
		c.scale(replicas)
		c.awaitReplicas(replicas)
		times = append(times, time.Since(began))
	}
	report(b, times)
}

func report(b *testing.B, times []time.Duration) {
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds(), "median-s")
	b.ReportMetric(times[len(times)-1].Seconds(), "worst-s")
}
