package ktest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/testing/internal/plan"
	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

// Request is a request that a controller sent.
type Request struct {
	// Verb is get, list, watch, create, update, patch, apply, delete or deletecollection.
	Verb  string
	Group string
	// Resource is the plural, with any subresource: "foos" or "foos/status".
	Resource        string
	Namespace, Name string
	// Code is the HTTP status of the response, or 0 if none came.
	Code int
	// DryRun is set if the URL asks the server only to judge the request.
	DryRun bool
}

// String reads as "update foos/status shop/site: 200". The name of a whole
// namespace's collection is "shop/".
func (r Request) String() string {
	target := r.Name
	if r.Namespace != "" && r.Name != "" {
		target = r.Namespace + "/" + r.Name
	}
	if r.DryRun {
		target += " (dry run)"
	}
	return fmt.Sprintf("%s: %d", strings.TrimSpace(r.Verb+" "+r.Resource+" "+target), r.Code)
}

// Pass is a finished pass.
type Pass struct {
	Controller      string
	Namespace, Name string
	// Cause says what woke it.
	Cause string
	Start time.Time
	// Err is what Reconcile or cleanup returned, joined with any failure of the loop.
	Err error
	// Next is the time until the next pass, or 0 if it set no timer.
	Next time.Duration

	_ [0]func() // not comparable, so that a field of any type can be added
}

type history struct {
	requests []Request
	passes   []Pass
	logs     []string
	timeline []moment
	// tellsWrites puts writes in the timeline. It is set once a program runs whose passes cannot be seen.
	tellsWrites bool
	// activity counts requests and passes.
	activity int
}

// moment is a step of the test, a fault, a CrashPoint, an act of a stand-in, a pass, or a request of a hand-written controller.
type moment struct {
	at      time.Time
	step    string
	fault   string
	mark    string
	standIn string
	pass    *loop.Record
	write   *Request
	// killed is set for a pass that a crash ended.
	killed bool
}

// timelineLength is how many moments a failure prints.
const timelineLength = 40

func (h *history) note(m moment) {
	if len(h.timeline) == 2*timelineLength {
		h.timeline = slices.Delete(h.timeline, 0, timelineLength)
	}
	h.timeline = append(h.timeline, m)
}

// note needs e.mu.
func (e *Env) note(m moment) {
	e.history.note(m)
	if tr := e.trial; tr != nil && tr.state == nil {
		tr.moments = append(tr.moments, m)
	}
}

// recorded returns a copy of one of the history's lists.
func recorded[T any](e *Env, what string, list *[]T) []T {
	return historic(e, what, func() []T {
		e.mu.Lock()
		defer e.mu.Unlock()
		return slices.Clone(*list)
	})
}

// Requests returns the controllers' requests so far, except for discovery.
func (e *Env) Requests() []Request { return recorded(e, "requests", &e.history.requests) }

// Writes returns the [Env.Requests] that asked for a change, except for Events and dry runs.
func (e *Env) Writes() []Request {
	return slices.DeleteFunc(e.Requests(), func(r Request) bool {
		return !wire.Request{Verb: r.Verb}.IsWrite() || r.Resource == "events" || r.DryRun
	})
}

// Passes returns the passes so far, in the order in which they ended.
func (e *Env) Passes() []Pass { return recorded(e, "passes", &e.history.passes) }

// Logs returns the lines that the Manager and its passes have logged, up to
// verbosity 1.
func (e *Env) Logs() []string { return recorded(e, "logs", &e.history.logs) }

// ClearHistory empties [Env.Requests], [Env.Writes], [Env.Passes] and [Env.Logs].
func (e *Env) ClearHistory() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history.requests, e.history.passes, e.history.logs = nil, nil, nil
}

// Events settles, sends the repeated Events that are being held back, and returns the
// Kubernetes Events in the test's namespaces, oldest first.
func (e *Env) Events() []*corev1.Event {
	e.t.Helper()
	e.settle()
	return historic(e, "events", e.events)
}

func (e *Env) events() []*corev1.Event {
	e.t.Helper()
	for tries := 0; e.anySubject(subject.flushEvents) && tries < maxRounds; tries++ {
		e.backend.awaitEvents()
	}
	events := decodeAll[*corev1.Event](e, e.list(kindFor[*corev1.Event](e)))
	stamp := func(event *corev1.Event) string { return event.Name[strings.LastIndex(event.Name, ".")+1:] }
	slices.SortStableFunc(events, func(a, b *corev1.Event) int {
		return cmp.Or(a.FirstTimestamp.Compare(b.FirstTimestamp.Time), cmp.Compare(stamp(a), stamp(b)))
	})
	return events
}

func (e *Env) logger() logr.Logger {
	return funcr.New(func(prefix, args string) {
		e.locked(func() { e.history.logs = append(e.history.logs, strings.TrimSpace(prefix+" "+args)) })
	}, funcr.Options{Verbosity: 1})
}

// step notes something that the test does, unless what is empty.
func (e *Env) step(what string) { e.beginStep(plan.Step{Label: what}) }

// writeStep is step for a write, which Explore can make come early.
func (e *Env) writeStep(what string) { e.beginStep(earlyStep(what)) }

// beginStep resets the controllers' limits on retries and writes.
func (e *Env) beginStep(step plan.Step) {
	e.t.Helper()
	e.traceStep(step)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.watchdog.reset()
	if step.Label != "" {
		e.note(moment{at: time.Now(), step: step.Label})
	}
}

func (e *Env) activity() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.history.activity
}

func (e *Env) requestDone(r wire.Request) {
	e.authorizeResult(r)
	e.mu.Lock()
	request := Request{r.Verb, r.Group, r.Resource, r.Namespace, r.Name, r.Code, r.IsDryRun()}
	e.history.requests = append(e.history.requests, request)
	e.history.activity++
	if r.IsWrite() && r.Resource != "events" && e.history.tellsWrites {
		e.note(moment{at: time.Now(), write: &request})
	}
	e.mu.Unlock()
	signal(e.progress)
}

func (e *Env) passEnded(r loop.Record) {
	e.checkPass(r)
	r.Found, r.Left = nil, nil
	e.mu.Lock()
	defer e.mu.Unlock()
	e.history.activity++
	e.history.passes = append(e.history.passes, Pass{Controller: r.Controller, Namespace: r.Key.Namespace, Name: r.Key.Name, Cause: r.Cause.String(), Start: r.Start, Err: r.Err, Next: r.Next.After})
	e.note(moment{at: r.Start, pass: &r})
	if e.trial != nil {
		e.traceEnding(r)
	}
}

// passKilled records a pass that a crash has ended, for the timeline only.
func (e *Env) passKilled(r loop.Record) {
	r.Found, r.Left = nil, nil
	e.locked(func() { e.note(moment{at: r.Start, pass: &r, killed: true}) })
}

func (e *Env) timeline() string {
	e.mu.Lock()
	moments := slices.Clone(e.history.timeline)
	e.mu.Unlock()
	if len(moments) > timelineLength {
		return "timeline:\n  ..." + e.tellMoments(moments[len(moments)-timelineLength:])
	}
	return "timeline:" + e.tellMoments(moments)
}

// tellMoments returns a line for each of the first moments.
func (e *Env) tellMoments(moments []moment) string {
	if len(moments) > timelineLength {
		return e.tellMoments(moments[:timelineLength]) + "\n  ..."
	}
	var text strings.Builder
	line := func(m moment) string { return fmt.Sprintf("\n%8v  %s", m.at.Sub(e.began).Round(time.Millisecond), m) }
	for len(moments) > 0 {
		first, repeats := line(moments[0]), 1
		for repeats < len(moments) && line(moments[repeats]) == first {
			repeats++
		}
		if text.WriteString(first); repeats > 1 {
			fmt.Fprintf(&text, " [%d times]", repeats)
		}
		moments = moments[repeats:]
	}
	return text.String()
}

func (m moment) String() string {
	switch {
	case m.fault != "":
		return m.fault
	case m.mark != "":
		return fmt.Sprintf("    past %q", m.mark)
	case m.standIn != "":
		return "  stand-in: " + m.standIn
	case m.write != nil:
		return "  " + m.write.String()
	case m.pass == nil:
		return "test: " + m.step
	}
	r := m.pass
	text := fmt.Sprintf("  %s %s, woken by %s:", r.Controller, object.Name(r.Key), r.Cause)
	for _, step := range r.Steps {
		if step.Write {
			text += strings.TrimRight(fmt.Sprintf(" %s %s %s %s", step.Verb, step.Kind, step.Name, step.Note), " ") + ";"
		}
	}
	switch {
	case m.killed:
		return text + " cut short"
	case r.Err == nil:
		text += " ok"
	case r.Verdict.Poll && !r.Verdict.Failed:
		text += fmt.Sprintf(" waiting: %.200q", r.Err)
	default:
		text += fmt.Sprintf(" returned %.200q", r.Err)
	}
	if r.Next.Why != "" {
		text += fmt.Sprintf(" (next: %s in %v)", r.Next.Why, r.Next.After.Round(time.Millisecond))
	}
	return text
}
