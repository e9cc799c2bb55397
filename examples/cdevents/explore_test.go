package cdevents_test

import (
	"net/http"
	"testing"
	"time"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// explore holds every run to the same events. The collector checks that a repeat
// is identical and in order. A record's state is full of hashes of UIDs, so the
// comparison covers which records and events are left, and what the sink was told.
func explore(t *testing.T, body func(*world), opts ...ktest.Option) {
	t.Parallel()
	ktest.Explore(t, inWorld(func(w *world) {
		w.Outside("the collector", func() any {
			var told []string
			for _, e := range w.sink.events() {
				told = append(told, e.shortType()+" "+e.Subject.Content.ArtifactID+" "+e.CustomData.IncidentType)
			}
			return told
		})
		body(w)
	}), append(opts, rights, ktest.Ignore("ConfigMap", "data.state"), ktest.Combinations(5, 1))...)
}

func TestNoFaultLosesOrInventsARolloutsEvent(t *testing.T) {
	explore(t, func(w *world) {
		w.start()
		w.deploy("books", "1")
		w.want("deployed")
		w.begin("books", "2")
		w.fail("books")
		w.want("detected")
		w.rollOut("books", "1")
		w.want("rolledback", "resolved")
		w.remove("books")
		w.want("removed")
	})
}

func TestNoFaultSplitsAnIncidentOrLeavesItOpen(t *testing.T) {
	explore(t, func(w *world) {
		w.start()
		w.addPod(newPod("a"), "StatefulSet", "db")
		w.addPod(newPod("b"), "StatefulSet", "db")
		w.befall("a", crashes)
		w.befall("b", crashes)
		detected := w.want("detected")
		w.befall("a", runs)
		w.removePod("b")
		w.Settle()
		w.Advance(time.Minute)
		equal(w.t, "subject", w.want("resolved")[0].Subject.ID, detected[0].Subject.ID)
	})
}

func TestNoFaultDisordersABacklog(t *testing.T) {
	explore(t, func(w *world) {
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		w.start()
		w.deploy("books", "1")
		w.Settle()
		w.remove("books")
		w.deploy("books", "2")
		w.want()
		w.sink.answerWith(nil)
		w.want("deployed", "removed", "deployed")
	}, ktest.Retries(3), ktest.Except(ktest.LaggingWatches, ktest.Relists, ktest.EarlySteps)) // The other two cover what is seen.
}
