package events_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/internal/api"
	"github.com/evenkeel-dev/evenkeel/internal/events"
)

type storedEvent struct {
	Metadata                        struct{ Name string }
	Reason, Message, FirstTimestamp string
	Count                           int
}

// sink is a Recorder on a server that only stores Events, and so is fast enough for a flood.
type sink struct {
	*events.Recorder
	mu       sync.Mutex
	byName   map[string]*storedEvent
	requests int
	down     bool
	refuses  string // a message that always gets a 500
	logs     string
}

func (s *sink) log(_, line string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.logs += line
}

func (s *sink) RoundTrip(req *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests++
	e, code := cmp.Or(s.byName[path.Base(req.URL.Path)], &storedEvent{}), http.StatusOK
	if err := json.NewDecoder(req.Body).Decode(e); err != nil {
		return nil, err
	}
	body, _ := json.Marshal(e)
	switch {
	case s.down, s.refuses != "" && e.Message == s.refuses:
		code, body = http.StatusInternalServerError, nil
	case req.Method == http.MethodPost && s.byName[e.Metadata.Name] != nil:
		code, body = http.StatusConflict, []byte(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":"AlreadyExists","code":409}`)
	default:
		s.byName[e.Metadata.Name] = e
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(string(body)))}, nil
}

// after lets time pass, and returns the number of requests so far and the Events whose message has the given text.
func (s *sink) after(d time.Duration, text string) (requests int, found []storedEvent) {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.byName {
		if strings.Contains(e.Message, text) {
			found = append(found, *e)
		}
	}
	return s.requests, found
}

func withSink(t *testing.T, body func(*sink)) {
	synctest.Test(t, func(t *testing.T) {
		s := &sink{byName: map[string]*storedEvent{}}
		client, err := api.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: s}, logr.Discard(), api.Guard{
			Before: func(context.Context, bool) error { return nil },
			After:  func(*http.Request, int, time.Duration) {},
		})
		if err == nil {
			s.Recorder, err = events.NewRecorder(client, funcr.New(s.log, funcr.Options{}))
		}
		if err != nil {
			t.Fatal(err)
		}
		defer s.Start(t.Context())()
		body(s)
	})
}

func warning(namespace string, object int, reason, message string) events.Event {
	subject := events.Subject{APIVersion: "v1", Kind: "Pod", Namespace: namespace, Name: fmt.Sprint("p", object)}
	return events.Event{Controller: "c", Type: "Warning", Reason: reason, Message: message, Subject: subject}
}

func TestTenThousandFailingObjectsGetOneEventEachWithinTheOverallLimit(t *testing.T) {
	withSink(t, func(s *sink) {
		const objects = 10_000
		for round := range 5 {
			for i := range objects {
				s.Record(warning("default", i, "CloudDown", "the cloud is down"))
			}
			if requests, _ := s.after(time.Minute, ""); requests > 2000+50*60*(round+1) {
				t.Fatalf("%d requests in %d minutes", requests, round+1)
			}
		}
		if _, found := s.after(0, ""); len(found) != objects {
			t.Errorf("%d Events, want %d", len(found), objects)
		}
	})
}

func TestRepeatsAreFoldedAndCountedBeyondWhatIsRemembered(t *testing.T) {
	withSink(t, func(s *sink) {
		const objects, rounds = 200, 4
		s.KnowAtMost(20)
		for round := range rounds {
			for i := range objects {
				if round == 0 || i >= 20 { // Those that were remembered recover, which makes room.
					s.Record(warning("default", i, "CloudDown", fmt.Sprint("still ", i >= 20)))
				}
			}
			time.Sleep(5 * time.Minute)
		}
		_, found := s.after(0, "still true")
		if len(found) != objects-20 {
			t.Errorf("%d Events, want %d", len(found), objects-20)
		}
		for _, e := range found {
			if e.Count != rounds {
				t.Fatalf("%s has the count %d, want %d", e.Metadata.Name, e.Count, rounds)
			}
		}
	})
}

func TestAFloodDoesNotHideADifferentEvent(t *testing.T) {
	for name, c := range map[string]struct {
		namespaces, messages int
		different            events.Event
	}{
		"another reason":    {22_000, 22_000, warning("n0", 0, "QuotaExceeded", "look")},
		"another message":   {1, 1, warning("n0", -1, "CloudDown", "look")},
		"another namespace": {1, 22_000, warning("quiet", 0, "CloudDown", "look")},
	} {
		withSink(t, func(s *sink) {
			for i := range 22_000 {
				s.Record(warning(fmt.Sprint("n", i%c.namespaces), i, "CloudDown", fmt.Sprint("error ", i%c.messages)))
			}
			if entries := s.Entries(); entries > 3*(16384+2000) {
				t.Errorf("%s: %d entries are kept", name, entries)
			}
			synctest.Wait()
			s.Record(c.different)
			if _, found := s.after(time.Second, "look"); len(found) != 1 {
				t.Errorf("%s: the Event was not sent within a second", name)
			}
		})
	}
}

func TestRepeatsDoNotHoldUpTheFirstEventOfAnotherObject(t *testing.T) {
	withSink(t, func(s *sink) {
		for range 2 {
			for i := range 2000 {
				s.Record(warning("default", i, "CloudDown", "the cloud is down"))
			}
			time.Sleep(6 * time.Second)
		}
		for i := range 20 {
			s.Record(warning("default", 2000+i, "CloudDown", "look"))
		}
		if _, found := s.after(time.Second, "look"); len(found) != 20 {
			t.Errorf("%d of 20 Events were sent within a second", len(found))
		}
	})
}

func TestMessagesThatKeepChangingAreCombined(t *testing.T) {
	withSink(t, func(s *sink) {
		for i := range 6000 {
			s.Record(warning("default", 0, "CloudDown", fmt.Sprint("request ", i)))
			time.Sleep(100 * time.Millisecond)
		}
		s.Record(warning("default", 0, "QuotaExceeded", "look"))
		if requests, found := s.after(0, "look"); requests > 80 || len(found) != 1 {
			t.Errorf("%d requests in ten minutes, and %d Events with another reason", requests, len(found))
		}
		_, found := s.after(time.Minute, "(combined from similar events): request 5999")
		if len(found) != 1 || found[0].Count != 6000-26 {
			t.Errorf("the combined Events are %+v", found)
		}
	})
}

func TestInAFloodEachObjectsChangingMessagesAreCombinedAtOnce(t *testing.T) {
	withSink(t, func(s *sink) {
		const objects = 3500
		for round := range 8 {
			for i := range objects {
				s.Record(warning("default", i, "CloudDown", fmt.Sprint("request ", round)))
			}
			time.Sleep(time.Second << round / 4)
		}
		if _, found := s.after(time.Minute, ""); len(found) != 2*objects {
			t.Errorf("%d Events, want %d", len(found), 2*objects)
		}
	})
}

func TestAnObjectsReasonsAreLimitedAndNormalOnesHideNoWarning(t *testing.T) {
	withSink(t, func(s *sink) {
		for i := range 1000 {
			e := warning("default", 0, fmt.Sprint("Step", i), "")
			e.Type = "Normal"
			s.Record(e)
		}
		s.Record(warning("default", 0, "Failed", "look"))
		if requests, found := s.after(time.Minute, "look"); requests != 25+6+1 || len(found) != 1 {
			t.Errorf("%d requests in a minute, and %d Warnings", requests, len(found))
		}
	})
}

func TestAnOutageSlowsEventsDown(t *testing.T) {
	withSink(t, func(s *sink) {
		s.down = true
		for i := range 500 {
			s.Record(warning("default", i, "CloudDown", ""))
		}
		if requests, _ := s.after(time.Minute, ""); requests > 250 {
			t.Errorf("%d requests in a minute", requests)
		}
		s.mu.Lock()
		s.down = false
		s.mu.Unlock()
		if _, found := s.after(30*time.Second, ""); len(found) != 500 {
			t.Errorf("%d of 500 Events were sent after it", len(found))
		}
	})
}

func TestSendNowNeedsNoTimeAndAllIsForgottenLater(t *testing.T) {
	withSink(t, func(s *sink) {
		for i := range 2100 {
			s.Record(warning("default", i, "CloudDown", ""))
		}
		synctest.Wait()
		s.SendNow()
		if _, found := s.after(0, ""); len(found) != 2100 {
			t.Errorf("%d of 2,100 Events were sent", len(found))
		}
		time.Sleep(7 * time.Minute)
		if s.Record(seen); s.Entries() > 3 {
			t.Errorf("%d entries are left", s.Entries())
		}
	})
}
