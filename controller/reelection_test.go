package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
)

// electedWith elects a replica whose watches of ConfigMaps are broken, and which meets fault at each
// request for those. It notes the results of its passes, which read through eight caches.
func electedWith(s *site, fault mishap, optional bool) (next *replica, results *notebook) {
	s.create("a")
	old, next, results := s.candidate(), s.candidate(), &notebook{}
	var caches []*controller.Kind[*corev1.ConfigMap]
	for i := range 8 {
		caches = append(caches, controller.Watch(next.Manager, corev1.AddToScheme, mapOptions{Optional: optional, Poll: time.Duration(i+1) * time.Hour}))
	}
	next.control("widget", Config{}, func(ctx context.Context, _ *Widget) (err error) {
		for i := 0; i < len(caches) && err == nil; i++ {
			_, err = caches[i].List(ctx, controller.Query{})
		}
		results.add(fmt.Sprint(err))
		return err
	})
	old.lead()
	next.start()
	elapse(10 * time.Second)
	next.suffer(fault.at("/configmaps"))
	s.server.CloseWatches()
	elapse(5 * time.Second)
	noError(s, old.stop())
	s.await("the election", next.leads)
	return next, results
}

func TestANewLeadersPassesWaitForACacheThatAnOutageHasBroken(t *testing.T) {
	for name, fault := range map[string]mishap{
		"only the watch": mishap(unreachable).at("watch=true"),
		"503":            refusing(http.StatusServiceUnavailable, "starting"),
		"429":            shedding(1),
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				next, results := electedWith(s, fault, false)
				elapse(30 * time.Second)
				equal(s, "results while it is broken", results.String(), "")
				next.mend()
				elapse(10 * time.Second)
				equal(s, "results", results.String(), "<nil>")
			})
		})
	}
}

func TestPromise9ANewLeadersReadsDoNotHangOnACacheThatStaysBroken(t *testing.T) {
	down := refusing(http.StatusServiceUnavailable, "the aggregated server is down")
	for name, c := range map[string]struct {
		fault    mishap
		optional bool
		within   time.Duration
		cause    string
	}{
		"no permission":          {forbidding("list"), false, time.Second, "cannot list"},
		"no permission to watch": {forbidding("watch").at("watch=true"), false, time.Second, "cannot watch"},
		"down":                   {down, false, 65 * time.Second, "aggregated server is down"},
		"optional and down":      {down, true, 15 * time.Second, "aggregated server is down"},
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				_, results := electedWith(s, c.fault, c.optional)
				elapse(c.within)
				if results.count("is not available", c.cause) == 0 {
					s.Errorf("results = %q, want an error with %q", results, c.cause)
				}
			})
		})
	}
}
