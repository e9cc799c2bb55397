package applyoracle

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// failure is a broken promise.
type failure struct {
	// rule and field tell one kind of failure from another.
	rule, field string
	detail      string
}

func (f *failure) signature() string { return strings.TrimSpace(f.rule + " " + f.field) }

// run is a history in progress.
type run struct {
	history
	server  *server
	program *program
	lane    int
	child   address
	// blank is an address where nothing is ever stored.
	blank address

	next int
	// live is the child as stored, or nil.
	live   object
	ledger ledger
	// applied is the variant of the last Apply, or nil if that failed.
	applied object
	// disturbed is set once another writer has done more than add to the child.
	disturbed bool
	// undisturbedBy is the program whose Apply was the last write, if any.
	undisturbedBy *program

	story   []string
	choices []string
	counts  map[string]int
	failure *failure
}

// names keeps the objects of all runs apart.
var names atomic.Int64

func (r *run) newAddress(namespace string) address {
	if r.kind.ClusterScoped {
		namespace = ""
	}
	return r.server.at(r.kind.gvk, namespace, fmt.Sprint("child-", names.Add(1)))
}

func (r *run) tell(format string, args ...any) {
	r.story = append(r.story, fmt.Sprintf(format, args...))
}

func (r *run) variant(v variant) object {
	obj, choices := r.draw(v)
	r.choices = append(r.choices, choices...)
	return obj
}

func (r *run) over() bool { return r.failure != nil || r.next == len(r.steps) }

// advance takes the steps up to the next restart.
func (r *run) advance(p *program) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			if strings.Contains(cause.Error(), "INTERNAL_ERROR") { // kube-apiserver panics on some of the oracle's own probes of Services.
				r.counts["server panics"]++
				r.next = len(r.steps)
				return
			}
			r.failure = &failure{rule: "the oracle could not go on", detail: cause.Error()}
		default:
			panic(cause)
		}
	}()
	r.program = p
	for r.program != nil && !r.over() {
		r.failure = r.steps[r.next].take(r)
		r.next++
	}
	if r.over() && r.live != nil {
		must(nil, r.child.remove(r.live))
	}
}

// restart stops the controller. The next step has a new Manager.
type restart struct{}

func (restart) take(r *run) *failure {
	r.tell("the controller restarts")
	r.program = nil
	return nil
}

// runAll runs histories side by side, so that they share a Manager and its restarts.
func runAll(t *testing.T, s *server, histories []history) []*run {
	t.Helper()
	runs := make([]*run, len(histories))
	for i, h := range histories {
		r := &run{history: h, server: s, lane: i % lanes, counts: map[string]int{}}
		r.child, r.blank = r.newAddress(laneName(r.lane)), r.newAddress(elsewhere).dry()
		r.ledger = ledger{kind: h.kind, origins: map[string]origin{}}
		runs[i] = r
	}
	for {
		var forms []form
		for _, r := range runs {
			if !r.over() {
				forms = append(forms, r.form())
			}
		}
		if forms == nil {
			return runs
		}
		p := start(t, s, forms)
		var wg sync.WaitGroup
		for lane := range lanes {
			wg.Go(func() {
				for _, r := range runs {
					if r.lane == lane && !r.over() {
						r.advance(p)
					}
				}
			})
		}
		wg.Wait()
		p.stop()
	}
}

func (r *run) report() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d, %v, %v: %s\n", r.seed, r.form(), r.relation, r.failure.signature())
	for i, line := range r.story {
		fmt.Fprintf(&text, "%2d. %s\n", i+1, line)
	}
	fmt.Fprintf(&text, "%s\nreplay: -run Past -seed %d -histories 1", r.failure.detail, r.seed)
	return text.String()
}
