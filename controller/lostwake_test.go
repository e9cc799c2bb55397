package controller_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// The loop hears of a change twice: as a listener, and then through the pass's subscription.
func TestAChangeIsNotLostWhenThePassEndsWhileItIsBeingTold(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		inner := (*manager.Manager)(r.Manager)
		var passes notebook
		told, ended := make(chan struct{}), make(chan struct{})
		end := sync.OnceFunc(func() { close(ended) })
		inner.Observe(func(loop.Record) { end() })
		r.control("widget", Config{}, func(_ context.Context, w *Widget) error {
			passes.add(w.Spec.Size)
			<-told
			return nil
		})
		r.start()
		s.create("a")
		elapse(time.Second)
		inner.Cluster().Sources.All()[0].Store.Listen(nil, func(cache.Change) {
			close(told)
			<-ended
		})
		s.resize("a", 2)
		elapse(time.Second)
		equal(s, "passes", passes.String(), "1; 2")
	})
}
