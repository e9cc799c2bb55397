package ktest

import (
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/leader"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// ownElection is for a test that has none. Its Lease needs no renewing, however
// far the test moves the clock.
func ownElection() *leader.Options {
	return &leader.Options{Namespace: metav1.NamespacePublic, Name: "ktest-explore", LeaseDuration: 10 * 365 * 24 * time.Hour}
}

func changesLeader(f plan.Fault) bool { return f.Kind == plan.Failover || f.Kind == plan.Handover }

// election returns the options by which the test's Managers elect a leader, or nil.
func (e *Env) election() *leader.Options {
	if e.settings.manager.LeaderElection == nil && e.trial != nil && slices.ContainsFunc(e.trial.faults, changesLeader) {
		return ownElection()
	}
	return e.settings.manager.LeaderElection
}

func (e *Env) isElection(r wire.Request) bool {
	election := e.election()
	return election != nil && r.Resource == "leases" && r.Namespace == election.Namespace && r.Name == election.Name
}

func (e *Env) needsStandby() bool {
	if e.trial == nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	// Together exempts only the writes within it.
	return e.trial.exempt == e.unsettled && slices.ContainsFunc(e.trial.faults, func(f plan.Fault) bool { return changesLeader(f) && !slices.Contains(e.trial.fired, f) })
}

// setProcess makes p, which may be nil, the process that helpers and crashes act on.
func (e *Env) setProcess(p *process) {
	e.process = p
	if e.trial != nil {
		e.locked(func() { e.trial.victim = p })
	}
}

// dead reports whether p has crashed. A nil p is a fake clientset from [Env.Bind], which any crash hits.
func (e *Env) dead(p *process) bool {
	if e.trial == nil {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return p != nil && p.crashed || e.trial.dying.Load() && (p == nil || p == e.trial.victim)
}

// kill ends the crashed process, with no time to finish or save anything.
func (e *Env) kill() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p := e.trial.victim; p != nil && e.trial.dying.Load() {
		p.crashed = true
		p.cancel(manager.ErrKilled)
		signal(e.progress)
	}
}

// lifeline is the transport of a process, which fails every request once that has crashed.
type lifeline struct {
	env           *Env
	process       *process
	wired, direct http.RoundTripper
}

func (l lifeline) RoundTrip(req *http.Request) (*http.Response, error) {
	if l.process == nil && l.env.trial.onBody() { // The test itself uses a bound fake.
		l.env.barrier()
		return l.wired.RoundTrip(req)
	}
	if l.env.dead(l.process) && !l.env.trial.onBody() {
		return wire.Refuse(req, errCrashed)
	}
	// The fixture's own election is no part of the test.
	if l.env.settings.manager.LeaderElection == nil && l.env.election() != nil && strings.Contains(req.URL.Path, "/"+metav1.NamespacePublic+"/leases") {
		// A watch that timed out would pause for part of the RetryPeriod, which is months.
		req = req.Clone(req.Context())
		query := req.URL.Query()
		query.Del("timeoutSeconds")
		req.URL.RawQuery = query.Encode()
		return l.direct.RoundTrip(req)
	}
	resp, err := l.wired.RoundTrip(req)
	if err != nil && l.env.dead(l.process) { // Only now, or the write that it dies after would be cancelled.
		l.env.kill()
	}
	return resp, err
}

// revive replaces a crashed process, and reports whether there was one.
func (e *Env) revive() bool {
	e.t.Helper()
	tr := e.trial
	if tr == nil || !tr.dying.Load() {
		return false
	}
	e.kill()
	e.dropDelays()
	if !tr.failover {
		e.stopStandby()
	}
	e.stopProcess(e.process)
	e.setProcess(nil)
	e.mu.Lock()
	tr.dying.Store(false)
	tr.disturbed = nil // Every object gets a pass anyway.
	e.watchdog.reset()
	e.mu.Unlock()
	e.succeed()
	return true
}

// handOver stops the leader cleanly.
func (e *Env) handOver(f plan.Fault) {
	e.t.Helper()
	e.mu.Lock()
	if len(e.trial.fired) == 0 {
		e.trial.moments = nil
	}
	e.fire(f)
	e.trial.disturbed = nil
	e.watchdog.reset()
	e.mu.Unlock()
	resume := e.exemptFromFaults()
	e.stopProcess(e.process)
	e.setProcess(nil)
	resume()
	e.succeed()
	e.settle()
}

// succeed lets the standby lead, or else starts the controllers again.
func (e *Env) succeed() {
	e.t.Helper()
	standby := e.standby
	if standby == nil {
		e.startAll()
		return
	}
	e.standby = nil
	e.setProcess(standby)
	if e.wait(); !standby.manager.Leading() {
		e.freeLease()
	}
	// A standby that is between two watches of the test's own Lease takes a moment.
	for range 100 {
		if e.wait(); standby.manager.Leading() || e.isPaused() || e.dead(standby) {
			break
		}
		e.sleep(50 * time.Millisecond)
	}
	for _, run := range e.programs {
		e.startProgram(run)
	}
}

// freeLease lets the next candidate lead at once. Waiting for a dead leader's
// Lease to expire, or for a missing one to stay so, would move the clock under the test.
func (e *Env) freeLease() {
	e.t.Helper()
	election := e.election()
	if election == nil || e.trial == nil {
		return
	}
	if election.Namespace != metav1.NamespacePublic { // That one exists, and must not become the test's.
		e.ensureNamespace(election.Namespace)
	}
	leases := e.dynamic.Resource(schema.GroupVersionResource{Group: "coordination.k8s.io", Version: "v1", Resource: "leases"})
	_, err := leases.Namespace(election.Namespace).Apply(e.ctx, election.Name, &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
		"metadata": map[string]any{"name": election.Name},
		"spec":     map[string]any{"holderIdentity": ""},
	}}, metav1.ApplyOptions{FieldManager: testAgent, Force: true})
	e.must(err)
}

func (e *Env) stopStandby() {
	e.stopProcess(e.standby)
	e.standby = nil
}

// ownRequests sees the requests that the test makes through a client. They may
// rely on the last step having settled.
type ownRequests struct {
	env  *Env
	next http.RoundTripper
}

func (o ownRequests) RoundTrip(req *http.Request) (*http.Response, error) {
	o.env.barrier()
	return o.next.RoundTrip(req)
}
