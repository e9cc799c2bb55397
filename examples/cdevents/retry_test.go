package cdevents_test

import (
	"net/http"
	"testing"
	"time"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// busy is a collector whose every answer asks for two minutes of peace.
type busy struct{ *collector }

func (b busy) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.collector.RoundTrip(r)
	if err == nil {
		response.Header = http.Header{"Retry-After": {"120"}}
	}
	return response, err
}

func TestNewEventsDoNotCutARetryAfterShort(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Transport = busy{w.sink}
		w.sink.answerWith(always(http.StatusTooManyRequests))
		w.start()
		w.deploy("books", "1")
		w.Advance(time.Minute)
		w.rollOut("books", "2")
		w.Advance(59 * time.Second)
		requests, _ := w.sink.counts()
		equal(w.t, "requests", requests, 1)
		w.sink.answerWith(nil)
		w.Advance(time.Second)
		w.want("deployed", "upgraded")
		equal(w.t, "a log of the recovery", w.logged("Delivered an event after failures"), true)
	}, ktest.Retries(0))
}
