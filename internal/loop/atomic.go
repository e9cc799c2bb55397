package loop

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
)

// A list of conditions that the CRD does not key by type is atomic: whoever last
// changed it owns all of it, so managedFields cannot say who wrote each condition.
// The loop therefore remembers which ones it has kept for another writer. For a
// restart, it lists them in the name of the field manager that saves the status.

// foreignMark stands for a condition's type in that name, which has little room.
// It is stored in clusters, so it never changes.
func foreignMark(conditionType string) string {
	sum := sha256.Sum256([]byte(conditionType))
	return fmt.Sprintf("-%.2x", sum[:])
}

// recallForeign adds the marks that an earlier run of this controller stored.
func (t *turn) recallForeign() {
	for manager, fields := range t.pass.Owner.ConditionsManagers() {
		if t.isOtherManager(manager) || !strings.Contains(fields, `"f:conditions":{}`) {
			continue
		}
		_, named, _ := strings.Cut(manager, cache.ConditionsInfix)
		for mark := range strings.SplitSeq(named, ",") {
			if strings.HasPrefix(mark, "-") {
				t.noteForeign(mark)
			}
		}
	}
}

func (t *turn) noteForeign(mark string) {
	if !slices.Contains(t.memo.theirConditions, mark) {
		t.memo.theirConditions = append(slices.Clip(t.memo.theirConditions), mark)
	}
}

// ownTypes are the condition types that a controller has set on any object.
type ownTypes struct {
	mu    sync.Mutex
	types map[string]bool
}

func (o *ownTypes) add(conditionType string) {
	const limit = 1000 // Types may be made from users' text.
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.types == nil || len(o.types) > limit {
		o.types = map[string]bool{}
	}
	o.types[strings.Clone(conditionType)] = true
}

func (o *ownTypes) has(conditionType string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.types[conditionType]
}
