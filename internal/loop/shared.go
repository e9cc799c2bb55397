package loop

import (
	"cmp"
	"math"
	"sync/atomic"

	"golang.org/x/time/rate"
)

// Common is what a controller's loops share: those of successive terms, and those
// of the shards that one replica holds.
type Common struct {
	locks locks
	// budget and pace may be nil.
	budget, pace *rate.Limiter
	// slots keeps the passes of all shards together within Workers.
	slots    slots
	sweeps   sweeps
	ownTypes ownTypes
	// These keep a failure and a notice to one line of the log each.
	labelRefused, keptOthers atomic.Bool
	// Timeouts counts the passes that have reached their deadline.
	Timeouts atomic.Int64
}

// NewCommon returns the Common of a controller.
func NewCommon(config Config) *Common {
	c := &Common{slots: slots{free: config.Workers}, sweeps: sweeps{lock: make(chan struct{}, 1)}}
	const unlimited = 1e9
	if config.QPS > 0 && config.QPS < unlimited {
		c.budget = rate.NewLimiter(rate.Limit(config.QPS), cmp.Or(config.Burst, int(math.Ceil(config.QPS))))
	}
	if config.PassRate > 0 && config.PassRate < unlimited {
		c.pace = rate.NewLimiter(rate.Limit(config.PassRate), 1)
	}
	return c
}
