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
	readFilter, ownFilter *cache.Filter
	// effect is called, under Loop.mu, if both filters pass the change.
	effect func(*Loop, news)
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
