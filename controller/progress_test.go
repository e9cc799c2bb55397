package controller_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

func TestPassesThatSayTheyMadeProgressDoNotBackOff(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			if w.Status.Size < 80 {
				w.Status.Size++
				reconcile.Progressed(ctx)
			}
			return nil
		})
		r.start()
		s.create("a")
		elapse(time.Millisecond)
		equal(s, "steps", s.get("a").Status.Size, 80)
		equal(s, "warnings", r.logs.count("back off"), 0)
	})
}

func TestAShortAgainIsNoClaimOfProgress(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) error {
			if w.Status.Size < 80 {
				w.Status.Size++
				reconcile.Again(ctx, time.Millisecond)
			}
			return nil
		})
		r.start()
		s.create("a")
		elapse(time.Millisecond)
		equal(s, "warnings", r.logs.count("back off"), 1)
	})
}

func TestAServerThatIsBusyIsLoggedOnlyIfItStaysSo(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.widgets()
		r.suffer(refusing(http.StatusTooManyRequests, "storage is (re)initializing").at("/widgets"))
		r.launch()
		elapse(3 * time.Second)
		equal(s, "lines at first", r.logs.count("initializing"), 0)
		elapse(10 * time.Second)
		equal(s, "lines later", r.logs.count("initializing"), 1)
	})
}
