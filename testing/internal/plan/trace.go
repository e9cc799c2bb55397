package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxSpan is how many steps may come early together. Recreating an object takes two: a delete and a create.
const maxSpan = 2

// Trace is what one run did.
type Trace struct {
	Steps  []Step
	Points []Point
}

// Step is something that the test did.
type Step struct {
	Label string
	// MayComeEarly is set for a write through a helper, if nothing since the
	// step before relies on that one having settled.
	MayComeEarly bool
	// MayBeOvertaken is set if the step ends by settling.
	MayBeOvertaken bool
	// Changes counts the changes that the step led to, for each resource that was
	// watched when it began. It is nil if the watches must not be held.
	Changes map[string]int
	// Led is set if a Manager was running when the step began, so that leadership can change.
	Led bool
	// Starts is set if the step starts a controller. Its Changes begin with the
	// first write, when the caches have been filled.
	Starts bool
	// Deletes is set if the step deletes an object.
	Deletes bool
}

// Point is a place for a fault: a write of the controller, or an Env.CrashPoint.
type Point struct {
	// What is the verb and the resource, or the CrashPoint's name.
	What, Object string
	// Name identifies the point in any run; see [Namer].
	Name   string
	Step   int
	Marked bool
	// Exists is set for a write to a stored object.
	Exists bool
	// Restartable is set if the fixture started the writer, and Led if that has a Manager.
	Restartable, Led bool
}

// Namer names points by verb, object and occurrence, which do not depend on the
// order of goroutines.
type Namer struct {
	// Unstable holds each What whose objects have different names in every run.
	Unstable map[string]bool
	seen     map[string]int
}

// Name returns the name of p, which has just been reached.
func (n *Namer) Name(p Point) string {
	name := p.What
	if p.Object != "" && !n.Unstable[p.What] {
		name += " " + p.Object
	}
	name = strings.ReplaceAll(name, ";", ",") // That separates faults.
	if n.seen == nil {
		n.seen = map[string]int{}
	}
	n.seen[name]++
	return fmt.Sprintf("%s #%d", name, n.seen[name])
}

// Stabilize renames the points of t whose objects do not occur in other, a run
// of the same test. It returns the value for [Namer.Unstable].
func (t *Trace) Stabilize(other Trace) map[string]bool {
	known := map[[2]string]bool{}
	for _, p := range other.Points {
		known[[2]string{p.What, p.Object}] = true
	}
	namer := Namer{Unstable: map[string]bool{}}
	for _, p := range t.Points {
		if !known[[2]string{p.What, p.Object}] {
			namer.Unstable[p.What] = true
		}
	}
	for i, p := range t.Points {
		t.Points[i].Name = namer.Name(p)
	}
	return namer.Unstable
}

// Reach returns how many of the following steps may come before the given one has settled.
func (t *Trace) Reach(step int) (span int) {
	for n := step; span < maxSpan && n > 0 && n < len(t.Steps) && t.Steps[n-1].MayBeOvertaken && t.Steps[n].MayComeEarly; n++ {
		span++
	}
	return span
}

// Holds reports whether the watch of a resource may be held during a step. An
// empty resource stands for all.
func (t *Trace) Holds(step int, resource string) bool {
	if step > len(t.Steps) {
		return false
	}
	_, watched := t.Steps[step-1].Changes[resource]
	return watched || resource == "" && len(t.Steps[step-1].Changes) > 0
}

// Faults returns every single fault, the simpler ones first.
func (t *Trace) Faults() []Fault {
	var faults []Fault
	points := slices.Clone(t.Points)
	// By name within a step, so that a seed picks the same faults in every run.
	slices.SortStableFunc(points, func(a, b Point) int {
		if a.Step != b.Step {
			return a.Step - b.Step
		}
		return strings.Compare(a.Name, b.Name)
	})
	for _, p := range points {
		faults = append(faults, t.faultsAt(p)...)
	}
	for i := range t.Steps {
		faults = append(faults, t.faultsFrom(i+1)...)
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return a.Span - b.Span })
	return faults
}

func (t *Trace) faultsAt(p Point) (faults []Fault) {
	add := func(applies bool, kind Kind, span int) {
		if applies {
			faults = append(faults, Fault{Kind: kind, Point: p.Name, Span: span})
		}
	}
	add(p.Restartable, Crash, 0)
	add(p.Restartable && !p.Marked, CrashAfter, 0)
	add(!p.Marked, Fail, 0)
	add(p.Exists, Conflict, 0)
	add(!p.Marked, Lose, 0)
	add(p.Led && !p.Marked, Failover, 0)
	for span := range t.Reach(p.Step) {
		add(true, Pause, span+1)
		// Any other step leaves the next pass a chance to finish what was half done.
		add(p.Restartable && t.Steps[p.Step+span].Deletes, Crash, span+1)
	}
	return faults
}

func (t *Trace) faultsFrom(n int) (faults []Fault) {
	step := t.Steps[n-1]
	if step.Led {
		faults = append(faults, Fault{Kind: Handover, Step: n})
	}
	if step.Starts {
		for _, resource := range slices.Sorted(maps.Keys(step.Changes)) {
			if step.Changes[resource] > 0 {
				faults = append(faults, Fault{Kind: Lag, Step: n, Resource: resource})
			}
		}
		return faults
	}
	for span := 0; len(step.Changes) > 0 && span <= t.Reach(n); span++ {
		if span > 0 {
			faults = append(faults, Fault{Kind: Early, Step: n, Span: span})
		}
		// A resource that the step does not change loses nothing yet: a later step's fault covers it.
		for _, resource := range slices.Sorted(maps.Keys(step.Changes)) {
			if step.Changes[resource] > 0 {
				faults = append(faults, Fault{Kind: Lag, Step: n, Resource: resource, Span: span}, Fault{Kind: Relist, Step: n, Resource: resource, Span: span})
			}
		}
	}
	return faults
}
