package cache

import (
	"fmt"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// stallTimeout is how long user code may block a watch before that counts as a failure.
const stallTimeout = 10 * time.Second

// entry calls Entry, and breaks a deadlock in which user code reads a cache that is waiting for
// this very list. Reads stop waiting when a cache fails, so reporting a failure unblocks both.
func (i *Informer) entry(obj object.Object) *Entry {
	if !i.RunsUserCode() {
		return i.Entry(obj)
	}
	key, reported := object.KeyOf(obj), make(chan struct{})
	timer := time.AfterFunc(stallTimeout, func() {
		defer close(reported)
		i.Health.Failed(fmt.Errorf("the Transform or an index function has been running on %s for %v; it must be quick, and not read its own kind", i.Resource.Describe(key), stallTimeout))
	})
	e := i.Entry(obj)
	if !timer.Stop() {
		<-reported
		i.stalled = true
	}
	return e
}
