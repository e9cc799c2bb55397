package loop

import (
	"cmp"
	"math"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/status"
)

// Shared is what a controller's loops share: those of successive terms, and those
// of the shards that one replica holds.
type Shared struct {
	locks locks
	// budget and passRate may be nil.
	budget, passRate *rate.Limiter
	// slots keeps the passes of all shards together within Workers.
	slots      slots
	sweeps     sweeps
	reporter   *status.Reporter
	finalizers children.Finalizers
	// labelRefused keeps that failure to one line of the log.
	labelRefused atomic.Bool
	// Timeouts counts the passes that have reached their deadline.
	Timeouts atomic.Int64
}

// NewShared returns the Shared for a controller.
func NewShared(config Config) *Shared {
	c := &Shared{slots: slots{free: config.Workers}}
	c.reporter = &status.Reporter{Kind: config.For, Conditions: config.Conditions, Report: config.Report, Backoff: config.Backoff}
	c.finalizers.Controller = config.Name
	if f := config.Finalizer; f != nil {
		c.finalizers.User = append([]string{f.Name}, f.Retired...)
	}
	const unlimited = 1e9
	if config.QPS > 0 && config.QPS < unlimited {
		c.budget = rate.NewLimiter(rate.Limit(config.QPS), cmp.Or(config.Burst, int(math.Ceil(config.QPS))))
	}
	if config.PassRate > 0 && config.PassRate < unlimited {
		c.passRate = rate.NewLimiter(rate.Limit(config.PassRate), 1)
	}
	return c
}
