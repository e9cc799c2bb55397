package events_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"go.uber.org/goleak"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/events"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var seen = events.Event{Controller: "c", Type: "Normal", Reason: "Seen", Subject: events.Subject{APIVersion: "v1", Kind: "Pod", Namespace: "default", Name: "a"}}

// rig is a Recorder on a server that can be down.
type rig struct {
	*events.Recorder
	server           *apiserver.Server
	down             atomic.Bool
	requests, stored atomic.Int32
	created          atomic.Int32
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	if r.requests.Add(1); r.down.Load() {
		return nil, syscall.ECONNREFUSED
	}
	if req.Method == http.MethodPost {
		r.created.Add(1)
	}
	return r.server.RoundTrip(req)
}

func run(t *testing.T, wantStored int32, body func(*rig)) (requests int32) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{}
		r.server = apiserver.New(apiserver.Options{Observe: func(c apiserver.Change) {
			if c.Resource.Resource == "events" {
				r.stored.Add(1)
			}
		}})
		defer r.server.Close()
		config := r.server.Config()
		config.Transport = r
		client, err := api.NewClient(config, logr.Discard(), api.Guard{
			Before: func(context.Context, bool) error { return nil },
			After:  func(*http.Request, int, time.Duration) {},
		})
		if err == nil {
			r.Recorder, err = events.NewRecorder(client, logr.Discard())
		}
		if err != nil {
			t.Fatal(err)
		}
		defer r.Start(t.Context())()
		body(r)
		time.Sleep(time.Hour)
		if got := r.stored.Load(); got != wantStored {
			t.Errorf("%d writes were stored, want %d", got, wantStored)
		}
		requests = r.requests.Load()
	})
	return requests
}

func TestAnEventThatKeepsRepeatingIsWrittenEveryFiveSeconds(t *testing.T) {
	run(t, 13, func(r *rig) {
		for range 200 {
			r.Record(seen)
			time.Sleep(299 * time.Millisecond)
		}
	})
}

func TestARepeatIsAggregatedAfterTheLongestBackoffAndNotMuchLater(t *testing.T) {
	run(t, 4, func(r *rig) {
		for _, pause := range []time.Duration{5*time.Minute + 30*time.Second, 5*time.Minute + 30*time.Second, 7 * time.Minute, time.Second} {
			r.Record(seen)
			time.Sleep(pause)
		}
		if got := r.created.Load(); got != 2 {
			t.Errorf("%d Events were created, want 2", got)
		}
	})
}

func TestAnEventOutlastsAShortOutage(t *testing.T) {
	run(t, 1, func(r *rig) {
		r.down.Store(true)
		r.Record(seen)
		time.Sleep(30 * time.Second)
		r.down.Store(false)
	})
}

func TestALongOutageEndsTheRetries(t *testing.T) {
	requests := run(t, 0, func(r *rig) {
		r.down.Store(true)
		r.Record(seen)
		time.Sleep(2 * time.Hour)
	})
	if requests > 140 { // One in 30 s, for an hour.
		t.Errorf("%d requests were sent", requests)
	}
}

func TestDiscardedEventsAreNeverSent(t *testing.T) {
	run(t, 0, func(r *rig) {
		r.down.Store(true)
		r.Record(seen)
		synctest.Wait()
		r.Discard()
		r.down.Store(false)
	})
}

func TestEventsAfterAFlushAreDropped(t *testing.T) {
	run(t, 0, func(r *rig) {
		r.Flush(time.Second)
		r.Record(seen)
	})
}
