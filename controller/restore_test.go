package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/features"
	featurestesting "k8s.io/client-go/features/testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// backup returns another server, whose resourceVersions begin where those of s did.
func (s *site) backup() *site {
	server := apiserver.New(apiserver.Options{})
	s.Cleanup(server.Close)
	noError(s, server.InstallCRDs(crds))
	backup := newSite(s.T, server.Config(), s.namespace)
	backup.server = server
	return backup
}

// restore puts backup in the place of the replica's server, after an outage.
func (r *replica) restore(backup *site, outage time.Duration) {
	if outage > 0 {
		r.suffer(unreachable)
		r.site.server.CloseWatches()
		elapse(outage)
	}
	r.suffer(backup.server.RoundTrip)
	r.site.server.CloseWatches()
}

// churn raises the server's resourceVersion, with no change to a Widget.
func (s *site) churn(writes int) {
	for range writes {
		m := configMap("")
		m.GenerateName = "churn-"
		_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), m, metav1.CreateOptions{})
		noError(s, err)
	}
}

func TestARestoredServerIsListedAgain(t *testing.T) {
	for name, c := range map[string]struct {
		outage time.Duration
		churn  int
		paged  bool
	}{
		"after an outage":                {outage: 20 * time.Second},
		"with no streaming list":         {outage: 20 * time.Second, paged: true},
		"at once":                        {},
		"having overtaken us":            {churn: 50},
		"having overtaken us, meanwhile": {outage: 20 * time.Second, churn: 50},
	} {
		t.Run(name, func(t *testing.T) {
			featurestesting.SetFeatureDuringTest(t, features.WatchListClient, !c.paged)
			onMemorySite(t, func(s *site) {
				backup := s.backup()
				backup.create("kept")
				backup.churn(c.churn)
				s.createMany(20)
				r := s.replica(controller.Options{})
				widgets := r.widgets()
				r.control("widget", Config{}, copySize)
				r.start()
				elapse(time.Minute)
				r.restore(backup, c.outage)
				elapse(5 * time.Second)
				backup.create("new")
				elapse(time.Second)
				equal(s, "the list", namesOf(widgets.List(s.Context(), controller.Query{})), "kept new")
				equal(s, "the sizes", fmt.Sprint(backup.get("kept").Status.Size, backup.get("new").Status.Size), "1 1")
				equal(s, "it is logged", r.logs.count("resourceVersion went back") > 0, c.churn == 0)
			})
		})
	}
}

func TestWritesThatARestoreUndidLeaveTheCache(t *testing.T) {
	onMemorySite(t, func(s *site) {
		backup := s.backup()
		r := s.replica(controller.Options{})
		maps := r.maps()
		r.start()
		elapse(time.Minute)
		backup.churn(16) // Ahead of the watch, but behind the write, which so stays laid over the cache.
		catchUp := r.lag()
		s.churn(20)
		m := configMap("lost")
		m.Namespace = s.namespace
		_, err := maps.Create(s.Context(), m)
		noError(s, err)
		r.suffer(unreachable)
		s.server.CloseWatches()
		catchUp()
		r.restore(backup, 20*time.Second)
		elapse(5 * time.Second)
		all, err := maps.List(s.Context(), controller.Query{})
		noError(s, err)
		equal(s, "objects", len(all), 16)
	})
}

func TestAWriteToARestoredServerIsReadBeforeTheWatchIsBack(t *testing.T) {
	onMemorySite(t, func(s *site) {
		backup := s.backup()
		s.churn(20)
		r := s.replica(controller.Options{})
		maps := r.maps()
		r.start()
		elapse(time.Minute)
		r.suffer(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return unreachable(req)
			}
			return backup.server.RoundTrip(req)
		})
		s.server.CloseWatches()
		elapse(time.Second)
		m := configMap("new")
		m.Namespace = s.namespace
		_, err := maps.Create(s.Context(), m)
		noError(s, err)
		_, err = maps.Get(s.Context(), s.namespace, "new")
		noError(s, err)
		r.suffer(backup.server.RoundTrip)
		elapse(5 * time.Second)
		equal(s, "the list", namesOf(maps.List(s.Context(), controller.Query{})), "new")
	})
}

func TestAHealthyServerIsNotListedAgain(t *testing.T) {
	onMemorySite(t, func(s *site) {
		s.createMany(3)
		r := s.replica(controller.Options{})
		r.widgets()
		r.start()
		lists := func() int {
			return len(slices.DeleteFunc(r.requests.with("/widgets"), func(line string) bool {
				return strings.Contains(line, "watch=true") && !strings.Contains(line, "sendInitialEvents")
			}))
		}
		elapse(time.Hour)
		equal(s, "lists in an hour", lists(), 1)
		s.server.CloseWatches()
		elapse(time.Minute)
		equal(s, "lists after a broken watch", lists(), 2)
		equal(s, "those of one object", r.requests.count("/widgets", "metadata.name%3Dw2"), 1)
	})
}

func TestANewLeaderDoesNotActOnACacheFromBeforeARestore(t *testing.T) {
	for name, watchBreaks := range map[string]bool{"its watch is down": true, "its watch hangs": false} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				var passes notebook
				backup := s.backup()
				backup.create("kept")
				s.createMany(20)
				old, heir := s.candidate(), s.candidate()
				if watchBreaks { // Only then does the old leader leave a note of how far it came.
					old.widgets()
				}
				heir.control("widget", Config{}, func(_ context.Context, w *Widget) error { passes.add(w.Name); return nil })
				old.lead()
				heir.start()
				elapse(time.Minute)
				back := time.Now().Add(5 * time.Second)
				heir.suffer(func(req *http.Request) (*http.Response, error) {
					if forLease(req) {
						return nil, nil
					} else if watchBreaks && time.Now().Before(back) {
						return unreachable(req)
					}
					return backup.server.RoundTrip(req)
				})
				if watchBreaks {
					s.server.CloseWatches()
				}
				elapse(2 * time.Second)
				noError(s, old.stop())
				elapse(time.Minute)
				equal(s, "passes", passes.String(), "kept")
			})
		})
	}
}
