package cdevents_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// refusing is a sink that works, and calls the events about some image tags invalid.
func refusing(tags ...string) func(*http.Request, received) int {
	return func(_ *http.Request, e received) int {
		for _, tag := range tags {
			if e.Subject.Content.ArtifactID == purl(tag) {
				return http.StatusUnprocessableEntity
			}
		}
		return http.StatusOK
	}
}

// wantTags checks the image tags of all events so far about a Deployment.
func (w *world) wantTags(name, want string) {
	w.t.Helper()
	var tags []string
	for _, e := range w.sink.events() {
		if strings.HasSuffix(e.Subject.ID, "/"+name) {
			tags = append(tags, strings.TrimPrefix(e.Subject.Content.ArtifactID, purl("")))
		}
	}
	equal(w.t, "the events of "+name, strings.Join(tags, " "), want)
}

func TestASinkThatRefusesEverythingLosesNothingAndKeepsTheOrder(t *testing.T) {
	t.Parallel()
	for _, code := range []int{400, 413, 422} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			run(t, func(w *world) {
				w.settings.Delivery.MaxPending = 3
				w.start()
				w.deploy("games", "1") // That the sink took this says nothing of later.
				w.sink.answerWith(always(code))
				w.deploy("films", "1")
				w.deploy("books", "1")
				for _, tag := range []string{"2", "3", "4"} {
					w.rollOut("books", tag)
				}
				w.Advance(150 * time.Minute)
				w.Restart()
				w.Advance(90 * time.Minute)
				if requests, _ := w.sink.counts(); requests > 2*240*5/4 {
					w.t.Errorf("%d requests in four hours, want about one a minute for each service", requests)
				}
				w.sink.answerWith(nil)
				w.Advance(2 * time.Minute)
				w.wantTags("films", "1")
				w.wantTags("books", "1 2 3 4")
			}, ktest.Retries(0))
		})
	}
}

func TestASinkThatTakesAnEventNowAndThenBetweenRefusalsOfAllLosesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(always(http.StatusBadRequest))
		w.start()
		w.deploy("books", "1")
		for i := range 3 {
			w.Advance(70 * time.Minute)
			w.sink.answerWith(nil)
			w.deploy(fmt.Sprint("films", i), "1")
			w.sink.answerWith(always(http.StatusBadRequest))
		}
		w.Advance(70 * time.Minute)
		w.sink.answerWith(nil)
		w.Advance(2 * time.Minute)
		w.wantTags("books", "1")
	}, ktest.Retries(0))
}

func TestASinkWhoseReplicasAreMendedOneByOneLosesNothing(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(always(http.StatusBadRequest))
		w.start()
		for i := range 10 {
			w.deploy(fmt.Sprint("books", i), "1")
			w.rollOut(fmt.Sprint("books", i), "2")
		}
		w.Advance(59 * time.Minute)
		var requests atomic.Int32
		w.sink.answerWith(func(*http.Request, received) int {
			return map[bool]int{true: 200, false: 400}[requests.Add(1)%3 == 0]
		})
		w.Advance(5 * time.Minute)
		w.sink.answerWith(nil)
		w.Advance(2 * time.Minute)
		equal(w.t, "events", len(w.sink.events()), 20)
	}, ktest.Retries(0))
}

func TestRestartsAndOutagesDoNotLetARefusedEventBlockItsService(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(refusing("bad"))
		w.start()
		w.deploy("books", "bad")
		w.rollOut("books", "2")
		w.rollOut("books", "3")
		for range 3 {
			w.Advance(15 * time.Minute)
			w.sink.answerWith(always(http.StatusServiceUnavailable))
			w.Advance(3 * time.Minute)
			w.sink.answerWith(refusing("bad"))
			w.Restart()
		}
		w.wantTags("books", "")
		w.Advance(10 * time.Minute)
		w.wantTags("books", "2 3")
		equal(w.t, "keys of the record, which are its version and its state", len(w.records()[0].Data), 2)
	}, ktest.Retries(0))
}

func TestSeveralRefusedEventsInARowHoldBackTheRestOnlyForAWhile(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(refusing("1", "2"))
		w.start()
		w.deploy("books", "1")
		for _, tag := range []string{"2", "3", "4", "5"} {
			w.rollOut("books", tag)
		}
		w.Advance(130 * time.Minute)
		w.wantTags("books", "3 4 5")
	}, ktest.Retries(0))
}

func TestAnOutboxFullOfRefusedEventsMovesOnceTheSinkTakesThoseOfOthers(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Delivery.MaxPending = 1
		w.sink.answerWith(refusing("bad"))
		w.start()
		w.deploy("books", "bad")
		w.rollOut("books", "2")
		w.Advance(3 * time.Hour)
		w.deploy("films", "1")
		w.Advance(30 * time.Minute)
		w.Restart()
		w.Advance(35 * time.Minute)
		w.wantTags("books", "")
		w.rollOut("films", "2")
		w.Advance(time.Minute)
		w.wantTags("books", "2")
	}, ktest.Retries(0))
}

func TestAnEventThatOvertookIsNotRepeatedWhileTheRecordCannotBeSaved(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(refusing("bad"))
		w.start()
		w.deploy("books", "bad")
		w.rollOut("books", "2")
		w.rollOut("books", "3")
		undo := w.Fail(ktest.Failure{Verb: "patch", Resource: "configmaps"})
		w.Advance(3 * time.Hour)
		undo()
		w.Advance(2 * time.Minute)
		w.wantTags("books", "2 3")
		_, repeats := w.sink.counts()
		equal(w.t, "repeats", repeats, 0)
	}, ktest.Retries(0))
}
