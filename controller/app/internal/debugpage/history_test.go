package debugpage

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

func TestALargeStartRemembersOnlyWhatHappened(t *testing.T) {
	h := newHistory(historyBytes)
	observe := func(name string, err error) int {
		key := object.Key{Name: name}
		h.observe(loop.Record{Key: key, Found: widget.New(name), Cause: loop.Cause{What: loop.Start}, Err: err, Verdict: errors.Classify(err)})
		return len(h.get(trailKey{object: key}).passes)
	}
	for i := range 2 * maxUneventful {
		observe(strconv.Itoa(i), nil)
	}
	if n := len(h.all()); n != maxUneventful {
		t.Errorf("%d objects are remembered", n)
	}
	if failed, mended := observe("a", io.EOF), observe("a", nil); failed != 1 || mended != 2 {
		t.Errorf("%d passes are remembered after a failure, and %d after its end", failed, mended)
	}
}

func TestPollsThatFindNothingNewDoNotPushOutWhatLedToTheWait(t *testing.T) {
	h, key := newHistory(historyBytes), object.Key{Name: "a"}
	observe := func(cause, message string) {
		err := errors.Waiting("Booting", "%s", message)
		h.observe(loop.Record{Key: key, Found: widget.New("a"), Cause: loop.Cause{What: cause}, Err: err, Verdict: errors.Classify(err)})
	}
	observe("created", "0 of 2")
	for i := range 4 * maxPasses {
		observe(loop.Poll, strconv.Itoa(i/(2*maxPasses))+" of 2")
	}
	var kept []string
	for _, p := range h.get(trailKey{object: key}).passes {
		kept = append(kept, p.Cause+": "+p.Error)
	}
	if want := []string{"poll: 1 of 2", "poll: 0 of 2", "created: 0 of 2"}; !slices.Equal(kept, want) {
		t.Errorf("kept %q, want %q", kept, want)
	}
}

func finished(name string, steps int, err error) loop.Record {
	r := loop.Record{Controller: "widget", Key: object.Key{Name: name}, Found: widget.New(name), Err: err, Verdict: errors.Classify(err)}
	for i := range steps {
		r.Steps = append(r.Steps, pass.Step{Verb: "get", Kind: "Secret", Name: fmt.Sprint("default/secret-", i)})
	}
	return r
}

func TestHistoryStaysWithinItsBudget(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const budget = 4 << 20
	for name, next := range map[string]func(int) loop.Record{
		"many objects": func(i int) loop.Record { return finished(fmt.Sprint(i), 0, nil) },
		"many passes":  func(i int) loop.Record { return finished(fmt.Sprint(i/10), 3, nil) },
		"long passes": func(i int) loop.Record {
			return finished(fmt.Sprint(i), 2*maxSteps, errors.New(strings.Repeat("x", 4*maxText)))
		},
	} {
		h, before := newHistory(budget), heap()
		for i := range 20_000 {
			h.observe(next(i))
		}
		if used := heap() - before; used > budget {
			t.Errorf("%s: %d bytes are in use, over the budget of %d", name, used, budget)
		}
		runtime.KeepAlive(h)
	}
}

func TestHealthyObjectsDoNotPushOutOneInTrouble(t *testing.T) {
	h := newHistory(64 << 10)
	for range 2 * maxPasses {
		h.observe(finished("stuck", 100, errors.New("no")))
	}
	for i := range 1000 {
		h.observe(finished(fmt.Sprint(i), 1, nil))
	}
	passes := h.get(trailKey{"widget", object.Key{Name: "stuck"}}).passes
	if len(passes) != maxPasses {
		t.Fatalf("%d passes are remembered, want %d", len(passes), maxPasses)
	}
	if p := passes[0]; len(p.Steps)+p.OmittedSteps != 100 || !slices.ContainsFunc(p.Steps, func(s stepRecord) bool { return s.Name == "default/secret-99" }) {
		t.Errorf("the last step is lost, or the count is wrong: %+v", p)
	}
}

func TestARecreatedObjectInheritsNoHistory(t *testing.T) {
	h, recreated := newHistory(historyBytes), finished("a", 0, nil)
	recreated.Found.SetUID("another")
	h.observe(finished("a", 0, errors.New("no")))
	h.observe(recreated)
	if got := h.get(trailKey{"widget", recreated.Key}).passes; len(got) != 1 {
		t.Errorf("got %+v, want one pass", got)
	}
}
