// Package plan decides which faults to try, given what a run without them did.
package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Kind is what a fault does.
type Kind string

// These happen at a write. Crash and Pause also happen at an Env.CrashPoint.
const (
	Crash      Kind = "crash"
	CrashAfter Kind = "crash-after"
	Fail       Kind = "fail"
	Conflict   Kind = "conflict"
	Lose       Kind = "lose"
	Failover   Kind = "failover"
	Pause      Kind = "pause"
)

// These begin with a step of the test.
const (
	Lag      Kind = "lag"
	Relist   Kind = "relist"
	Early    Kind = "early"
	Handover Kind = "handover"
)

// Fault is one thing that goes wrong in a run.
type Fault struct {
	Kind Kind
	// Point is the name of a [Point], or empty for a fault that begins with a step.
	Point string
	// Step counts from 1.
	Step int
	// Resource is the watch that Lag and Relist affect.
	Resource string
	// Span is how many further steps of the test come before the fault ends.
	Span int
}

// String returns the form that [Parse] reads.
func (f Fault) String() string {
	text := string(f.Kind)
	if f.Resource != "" {
		text += " " + f.Resource
	}
	if f.Span > 0 {
		text += " +" + strconv.Itoa(f.Span)
	}
	if f.Point != "" {
		return text + ": " + f.Point
	}
	return text + ": step " + strconv.Itoa(f.Step)
}

// Format joins faults for [Parse].
func Format(faults []Fault) string {
	names := make([]string, len(faults))
	for i, f := range faults {
		names[i] = f.String()
	}
	return strings.Join(names, "; ")
}

// Parse reads what [Format] wrote.
func Parse(text string) ([]Fault, error) {
	var faults []Fault
	for name := range strings.SplitSeq(text, ";") {
		name = strings.TrimSpace(name)
		f, ok := parse(name)
		if !ok || f.String() != name {
			return nil, fmt.Errorf("%q is not a fault; copy the value from the report of a failure", name)
		}
		faults = append(faults, f)
	}
	return faults, nil
}

func parse(name string) (f Fault, ok bool) {
	what, where, _ := strings.Cut(name, ": ")
	for i, word := range strings.Fields(what) {
		switch {
		case i == 0:
			f.Kind = Kind(word)
		case word[0] == '+':
			f.Span, _ = strconv.Atoi(word) // The caller compares the result with the text.
		default:
			f.Resource = word
		}
	}
	ofOneWatch := f.Kind == Lag || f.Kind == Relist
	if (f.Resource != "") != ofOneWatch || !ofOneWatch && f.Kind != Crash && (f.Span > 0) != (f.Kind == Early || f.Kind == Pause) {
		return f, false
	}
	if slices.Contains([]Kind{Lag, Relist, Early, Handover}, f.Kind) {
		f.Step, _ = strconv.Atoi(strings.TrimPrefix(where, "step "))
		return f, f.Step > 0 && f.Step+f.Span > 0 // The sum can overflow.
	}
	f.Point = where
	return f, where != "" && slices.Contains([]Kind{Crash, CrashAfter, Fail, Conflict, Lose, Failover, Pause}, f.Kind)
}

// Tell describes f in words. steps are those of the test.
func (f Fault) Tell(steps []Step) string {
	step := func(n int) string {
		if n > len(steps) || steps[n-1].Label == "" {
			return fmt.Sprintf("step %d", n)
		}
		return fmt.Sprintf("step %d (%s)", n, steps[n-1].Label)
	}
	during := "during " + step(max(f.Step, 1))
	if f.Span > 0 && f.Step > 0 {
		during = "from " + step(f.Step) + " until after " + step(f.Step+f.Span)
	}
	switch f.Kind {
	case Crash:
		if f.Span > 0 {
			steps := "next step"
			if f.Span > 1 {
				steps = fmt.Sprintf("next %d steps", f.Span)
			}
			return "the controller crashes before " + f.Point + ", and restarts only after the test's " + steps
		}
		return "the controller crashes before " + f.Point + ", and restarts"
	case CrashAfter:
		return "the controller crashes after " + f.Point + ", and restarts"
	case Fail:
		return "the server fails " + f.Point
	case Conflict:
		return "someone else touches the object just before " + f.Point
	case Lose:
		return f.Point + " succeeds, but its response is lost"
	case Failover:
		return "the leader dies after " + f.Point + ", and a standby takes over"
	case Pause:
		if f.Span > 1 {
			return fmt.Sprintf("the test's next %d steps arrive in the middle of a pass, before %s", f.Span, f.Point)
		}
		return "the test's next step arrives in the middle of a pass, before " + f.Point
	case Lag:
		return "the watch of " + f.Resource + " lags " + during
	case Relist:
		return "the watch of " + f.Resource + " is down " + during + ", and a list shows only the result"
	case Early:
		return "the controller sees nothing " + during
	default:
		return "the leader hands over to a standby before " + step(f.Step)
	}
}
