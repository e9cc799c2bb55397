package cache

import (
	"math"
	"time"
)

// churn is the backoff for what the server accepts and then ends at once, such as a watch
// that it closes. [Retries] cannot slow that, since each success resets it.
type churn struct {
	// began is zero unless something has begun since the last pause.
	began time.Time
	// brief counts the brief ones in a row.
	brief int
}

func (c *churn) begin() { c.began = time.Now() }

// pause returns the wait before the next attempt. What lasted less than steady was brief,
// and the first few of those in a row are free.
func (c *churn) pause(steady time.Duration, free int) time.Duration {
	if c.began.IsZero() {
		return 0
	}
	lasted := time.Since(c.began)
	if c.began = (time.Time{}); lasted >= steady {
		c.brief = 0
	} else if c.brief++; c.brief > free {
		return rejectionBackoff().Delay(c.brief - free)
	}
	return 0
}

// beforeWatch is lenient, since a watch is cheap, and the cache is stale without one.
func (c *churn) beforeWatch() time.Duration { return c.pause(5*time.Second, 3) }

// beforeList is strict, since a list is the most expensive request that there is.
func (c *churn) beforeList() time.Duration {
	free := 1
	if time.Since(c.began) < time.Second {
		free = 0
	}
	return c.pause(30*time.Second, free)
}

// afterBrokenList is for a streaming list that ended before its last object, however long it took.
func (c *churn) afterBrokenList() time.Duration { return c.pause(math.MaxInt64, 0) }
