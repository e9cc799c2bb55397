package controller_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestAfterACleanStopTheNextLeaderListsOnlyWhatItMust(t *testing.T) {
	for name, c := range map[string]struct {
		before func(s *site, old, heir *replica) (undo func())
		lists  bool
	}{
		"all is well":        {func(*site, *replica, *replica) func() { return func() {} }, false},
		"its watch lags":     {func(_ *site, _, heir *replica) func() { return heir.lag() }, true},
		"the old one's lags": {func(_ *site, old, _ *replica) func() { return old.lag() }, true},
		"a side client wrote": {func(s *site, old, _ *replica) func() {
			_, err := corev1client.NewForConfigOrDie(old.RESTConfig()).ConfigMaps(s.namespace).Create(s.Context(), configMap("aside"), metav1.CreateOptions{})
			noError(s, err)
			return func() {}
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			onMemorySite(t, func(s *site) {
				var passes notebook
				candidate := func(name string) *replica {
					r := s.candidate()
					maps := r.maps()
					r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
						children, err := maps.Owned(ctx)
						if passes.add(name, len(children)); len(children) == 0 && err == nil {
							child := configMap("")
							child.GenerateName = "child-"
							_, err = maps.Create(ctx, child)
						}
						return err
					})
					return r
				}
				old, heir := candidate("old"), candidate("heir")
				old.lagsOnly = "/configmaps"
				old.lead()
				heir.start()
				undo := c.before(s, old, heir)
				s.create("a")
				elapse(time.Second)
				noError(s, old.stop())
				elapse(time.Second)
				undo()
				elapse(2 * time.Second)
				equal(s, "the heir's passes", fmt.Sprint(passes.with("heir")), "[heir 1]")
				equal(s, "it listed", heir.requests.count("/configmaps?limit=") > 0, c.lists)
			})
		})
	}
}

func TestAtTheStartWhatHasChangedSinceItsLastPassGoesFirst(t *testing.T) {
	onMemorySite(t, func(s *site) {
		var passes notebook
		run := func() {
			r := s.replica(controller.Options{Workers: 1})
			r.control("widget", withConditions(), noting(&passes, ""))
			r.start()
			noError(s, r.stop())
		}
		s.create("a", "b", "c")
		run()
		s.resize("c", 2)
		run()
		equal(s, "passes", passes.String(), "a; b; c; c; a; b")
	})
}
