package app

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestAHungPassCountsAsOneTimeoutFromItsDeadlineOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, release := newRig(t, controller.Options{}), make(chan struct{})
		r.add(Config{Backoff: noRetry, Timeout: time.Second}, func(context.Context, *Widget) error { <-release; return nil })
		r.run()
		r.create("hangs")
		time.Sleep(time.Second)
		one := map[string]float64{`controller_runtime_reconcile_timeouts_total{controller="widget"}`: 1}
		r.wantMetrics(one)
		close(release)
		r.wantMetrics(one)
	})
}
