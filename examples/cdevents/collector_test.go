package cdevents_test

import (
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// received is an event as the collector got it.
type received struct {
	Context struct {
		ID, Source, Type, Version, SpecVersion string
		Timestamp                              time.Time
	}
	Subject struct {
		ID      string
		Content struct {
			ArtifactID           string
			Environment, Service struct{ ID string }
		}
	}
	CustomData struct {
		IncidentType, Severity, PodName, Container, Resolution, PreviousArtifactID, Team string
		InitContainer, Escalated                                                         bool
		ExitCode, Revision, Replicas, PreviousReplicas                                   int
		Images                                                                           map[string]string
		Rollout                                                                          struct {
			Revision            int
			ArtifactID, EventID string
			Complete            bool
		}
	}
	body string
}

// shortType returns the predicate.
func (r received) shortType() string { return strings.Split(r.Context.Type, ".")[3] }

// collector drops repeats by their IDs, as a real one does, and fails the test if one differs.
type collector struct {
	t   testing.TB
	env *ktest.Env

	mu                sync.Mutex
	got               []received
	requests, repeats int
	// answer, if set, gives the status code. With 0 the event is taken and the response lost.
	answer func(*http.Request, received) int
}

func (c *collector) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	e := received{body: string(body)}
	if err := json.Unmarshal(body, &e); err != nil {
		c.t.Errorf("the sink got %s: %v", body, err)
	}
	c.mu.Lock()
	answer, code := c.answer, http.StatusCreated
	c.requests++
	c.mu.Unlock()
	if answer != nil {
		code = answer(r, e)
	}
	if code < 300 {
		c.env.CrashPoint("sending " + e.shortType())
		c.take(e)
		c.env.CrashPoint("answering for " + e.shortType())
	}
	if code == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	return &http.Response{StatusCode: code, Body: http.NoBody}, nil
}

func (c *collector) take(e received) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.got, func(earlier received) bool { return earlier.Context.ID == e.Context.ID })
	if i < 0 {
		c.got = append(c.got, e)
		return
	}
	c.repeats++
	if c.got[i].body != e.body {
		c.t.Errorf("two events have one ID:\n%s\n%s", c.got[i].body, e.body)
	}
	if slices.ContainsFunc(c.got[i+1:], func(later received) bool { return later.Subject.ID == e.Subject.ID }) {
		c.t.Errorf("an event came again after a later one about its subject: %s", e.body)
	}
}

func (c *collector) events() []received {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.got)
}

func (c *collector) counts() (requests, repeats int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.requests, c.repeats
}

func (c *collector) answerWith(answer func(*http.Request, received) int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.answer = answer
}

func always(code int) func(*http.Request, received) int {
	return func(*http.Request, received) int { return code }
}
