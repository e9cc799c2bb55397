package loop

import (
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// news is a change that may call for a pass over key.
type news struct {
	key    object.Key
	change cache.Change
	// state and pass are those of the subscription that heard it, if one did.
	state *state
	pass  *running
	// readFilter is that of the handle which the pass read through, and ownFilter
	// that of Config.For. Either may be nil.
	readFilter, ownFilter *cache.Predicate
	// effect is called, under Loop.mu, if both filters pass the change.
	effect func(*Loop, news)
}

func (n news) needsPredicate() bool {
	return n.readFilter.Applies(n.change) || n.ownFilter.Applies(n.change)
}

// superseded reports whether a later pass has begun, which reads for itself. It needs Loop.mu.
func (n news) superseded() bool {
	return n.state != nil && n.state.running != nil && n.state.running != n.pass
}

// inbox holds the news that waits for a predicate, and all that came after it.
//
// News arrives with a Store locked, and a predicate may read any Store or wait
// for a watch. So predicates run on a goroutine of their own, which lives while
// the inbox is not empty. Loop.mu guards the fields.
type inbox struct {
	waiting []news
	// byKey counts the waiting news of each key.
	byKey map[object.Key]int
	// since is when the first of them came to the front.
	since time.Time
}

// hear gives n its effect, in the order of arrival. It needs l.mu.
func (l *Loop) hear(n news) {
	in := &l.inbox
	switch {
	case len(in.waiting) == 0 && !n.needsPredicate():
		n.effect(l, n)
		return
	case !l.listening:
		return
	case len(in.waiting) == 0:
		in.byKey, in.since = map[object.Key]int{}, time.Now()
		l.workers.Go(l.emptyInbox)
	}
	in.waiting = append(in.waiting, n)
	in.byKey[n.key]++
}

func (l *Loop) emptyInbox() {
	in, ctx := &l.inbox, l.host.Halt
	l.mu.Lock()
	for len(in.waiting) > 0 {
		n := in.waiting[0]
		in.since = time.Now()
		l.mu.Unlock()
		matters := ctx.Err() == nil && n.readFilter.Accepts(ctx, n.change) && n.ownFilter.Accepts(ctx, n.change)
		l.mu.Lock()
		if matters {
			n.effect(l, n)
		}
		in.waiting[0], in.waiting = news{}, in.waiting[1:]
		if in.byKey[n.key]--; in.byKey[n.key] == 0 {
			delete(in.byKey, n.key)
		}
	}
	*in = inbox{}
	l.mu.Unlock()
	if l.host.Rested != nil {
		l.host.Rested(false)
	}
}

// awaitNews returns once the news of key so far has had its effect. What follows
// a pass depends on what that pass has heard.
func (l *Loop) awaitNews(key object.Key) {
	l.mu.Lock()
	if l.inbox.byKey[key] == 0 {
		l.mu.Unlock()
		return
	}
	heard := make(chan struct{})
	l.hear(news{key: key, effect: func(*Loop, news) { close(heard) }})
	l.mu.Unlock()
	select {
	case <-heard:
	case <-l.host.Halt.Done():
	}
}

// FilteringSince returns when the predicate that is running began, or zero if no
// news waits for one.
func (l *Loop) FilteringSince() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inbox.since
}
