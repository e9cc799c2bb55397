package source

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

// informers tracks the informers of one watch, which are numbered from 1. They run one
// after another, so that the Store gets all changes in their order. Each has a fixed
// selection of shards, and begins with a list: of all that, or of the gained shards.
type informers struct {
	// cached is the selection of the last list that has arrived, or nil.
	cached atomic.Pointer[selection]
	// gainedAt has, for each shard that was listed apart from the rest since the last
	// whole list, the resourceVersion of that list.
	gainedAt atomic.Pointer[map[int]string]

	mu sync.Mutex
	// These are numbers of informers. started is the latest, lastListed the last whose
	// list has arrived, and lastWhole the last whose list was of its whole selection.
	started, lastListed, lastWhole int
	// relistAfter is the last whose list relist has declared out of date.
	relistAfter int
	// mislabelled is the last that met another replica's object under one of our labels.
	mislabelled int
	// owed are the shards that were gained, and that no informer after owedAfter has listed.
	owed      shard.Set
	owedAfter int
	// running is the selection of the latest informer, which cancel ends.
	running selection
	cancel  context.CancelFunc
	// nextList is closed when the next list arrives.
	nextList chan struct{}
}

// begin numbers a new informer. It calls wanted under the lock, so that a later change finds cancel.
func (in *informers) begin(wanted func() selection, cancel context.CancelFunc) (number int, _ selection, owed shard.Set) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.started++
	in.running, in.cancel = wanted(), cancel
	return in.started, in.running, in.owed
}

func (in *informers) listed(number int, shards selection, whole bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if number > in.owedAfter {
		in.owed = shard.Set{}
	}
	if in.lastListed = number; whole {
		in.lastWhole = number
		in.gainedAt.Store(nil)
	}
	in.cached.Store(&shards)
	if in.nextList != nil {
		close(in.nextList)
		in.nextList = nil
	}
}

// progress returns started and lastListed, and a channel that the next list closes.
func (in *informers) progress() (started, listed int, next <-chan struct{}) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.nextList == nil {
		in.nextList = make(chan struct{})
	}
	return in.started, in.lastListed, in.nextList
}

// restart ends the latest informer, so that one with the new selection follows.
func (in *informers) restart() {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.cancel != nil {
		in.cancel()
	}
}

// relist is restart with a list of the whole selection.
func (in *informers) relist() {
	in.mu.Lock()
	in.relistAfter = in.started
	in.mu.Unlock()
	in.restart()
}

// relisting reports whether the list that relist asked for has yet to arrive.
func (in *informers) relisting() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.relistAfter > 0 && in.lastWhole <= in.relistAfter
}

func (in *informers) sawMislabelled(number int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.mislabelled = number
}

// needsWholeList reports whether a list of the gained shards alone could miss something.
func (in *informers) needsWholeList() bool {
	in.mu.Lock()
	mislabelled := in.mislabelled >= in.lastWhole
	in.mu.Unlock()
	return mislabelled || in.relisting()
}

// selects reports whether good holds of what is cached, and of what is about to be.
// Before the first list it does, since reads wait for that anyway.
func (in *informers) selects(good func(selection) bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	cached := in.cached.Load()
	return cached == nil || good(*cached) && good(in.running)
}

// settledOn reports whether the watch has no other selection than s, neither cached nor on its way.
func (in *informers) settledOn(s selection) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	cached := in.cached.Load()
	return in.started == 0 || in.running == s && (cached == nil || *cached == s)
}

// goal says which list ends a catch-up by itself.
type goal struct {
	// after is the last informer whose list is too early.
	after int
	// gainsOnly is set if a list of the gained shards will do.
	gainsOnly bool
}

// everything is the goal of having all that the server has now.
func (in *informers) everything() goal {
	in.mu.Lock()
	defer in.mu.Unlock()
	return goal{after: in.started}
}

// owe returns the goal of having all that the server has now of the given shards.
func (in *informers) owe(gained shard.Set) goal {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.owed, in.owedAfter = in.owed.Plus(gained), in.started
	return goal{after: in.started, gainsOnly: true}
}

func (in *informers) reached(g goal) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.lastWhole > g.after || g.gainsOnly && in.lastListed > g.after
}

// whileRunning returns what f does if the numbered informer is the latest, and otherwise
// false. No other can start meanwhile.
func (in *informers) whileRunning(number int, f func() bool) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.started == number && f()
}
