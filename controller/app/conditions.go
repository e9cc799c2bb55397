package app

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// maxConditionTypes bounds the series of one controller, since whoever may
// write a status can make up types.
const maxConditionTypes = 32

type conditionKey struct {
	controller, condition string
	status                metav1.ConditionStatus
}

// conditionCounter counts objects by condition. The user's accessors need a
// copy of the object, so it remembers their answer until the object changes.
type conditionCounter struct {
	mu   sync.Mutex
	seen map[*manager.Controller]map[types.UID]objectConditions
}

type objectConditions struct {
	version string
	keys    []conditionKey
}

func (cc *conditionCounter) count(controllers []*manager.Controller) map[conditionKey]int {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	counts, seen := map[conditionKey]int{}, map[*manager.Controller]map[types.UID]objectConditions{}
	for _, c := range controllers {
		if c.Config.Conditions == nil || c.Config.For.Options.Mode == kind.OnDemand { // Its status is not cached.
			continue
		}
		seen[c] = map[types.UID]objectConditions{}
		admitted := map[string]bool{}
		admit := func(condition string) bool {
			if !admitted[condition] && len(admitted) < maxConditionTypes {
				admitted[condition] = true
				for _, status := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown} {
					counts[conditionKey{c.Config.Name, condition, status}] = 0
				}
			}
			return admitted[condition]
		}
		admit("Ready")
		admit("Progressing")
		admit("Degraded")
		for _, e := range c.Config.For.Store.List("", nil, cache.Interest{}) {
			known, ok := cc.seen[c][e.Object.GetUID()]
			if !ok || known.version != e.Version() {
				known = objectConditions{e.Version(), conditionsOf(&c.Config, e)}
			}
			seen[c][e.Object.GetUID()] = known
			for _, key := range known.keys {
				if admit(key.condition) {
					counts[key]++
				}
			}
		}
	}
	cc.seen = seen
	return counts
}

// conditionsOf counts an object that has no Ready yet as Unknown, so that the
// three series of Ready add up to all that the controller claims.
func conditionsOf(config *loop.Config, e *cache.Entry) (keys []conditionKey) {
	add := func(condition string, status metav1.ConditionStatus) {
		if status != metav1.ConditionTrue && status != metav1.ConditionFalse {
			status = metav1.ConditionUnknown
		}
		if !slices.ContainsFunc(keys, func(key conditionKey) bool { return key.condition == condition }) {
			keys = append(keys, conditionKey{config.Name, condition, status})
		}
	}
	// The loop reports a panic in these functions, at the object's pass.
	_ = loop.Protect(func() error {
		obj := e.Copy()
		if config.Claims != nil && !config.Claims(obj) {
			return nil
		}
		for _, c := range *config.Conditions(obj) {
			add(c.Type, c.Status)
		}
		add("Ready", metav1.ConditionUnknown)
		return nil
	})
	return keys
}
