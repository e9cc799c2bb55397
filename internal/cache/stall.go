package cache

import (
	"fmt"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// stallPatience is how long the user's code may hold up a watch before that counts as a failure.
const stallPatience = 10 * time.Second

// entry is Entry, guarded against user's code that reads a cache which is waiting
// for this very list. Reads do not wait through a failure, so reporting one lets both go on.
func (i *Informer) entry(obj object.Object) *Entry {
	if !i.RunsUserCode() {
		return i.Entry(obj)
	}
	key, reported := object.KeyOf(obj), make(chan struct{})
	timer := time.AfterFunc(stallPatience, func() {
		defer close(reported)
		i.Health.Failed(fmt.Errorf("the Transform or an index function has been at %s for %v; it must be quick, and not read its own kind", i.Resource.Describe(key), stallPatience))
	})
	e := i.Entry(obj)
	if !timer.Stop() {
		<-reported
		i.stalled = true
	}
	return e
}
