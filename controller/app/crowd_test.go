package app

import (
	"io"
	"slices"
	"strconv"
	"testing"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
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
