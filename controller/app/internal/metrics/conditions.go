package metrics

import (
	"slices"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
	"github.com/evenkeel-dev/evenkeel/internal/object"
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
	// seen is replaced by each count, and never edited.
	seen atomic.Pointer[map[*manager.Controller]map[types.UID]objectConditions]
}

type objectConditions struct {
	resourceVersion string
	keys            []conditionKey
}

func (cc *conditionCounter) count(controllers []manager.ControllerState) map[conditionKey]int {
	counts, seen := map[conditionKey]int{}, map[*manager.Controller]map[types.UID]objectConditions{}
	for _, c := range controllers {
		if !c.HasConditions {
			continue
		}
		before, now, admitted := ptr.Deref(cc.seen.Load(), nil)[c.Controller], map[types.UID]objectConditions{}, map[string]bool{}
		seen[c.Controller] = now
		admit := func(condition string) bool {
			if !admitted[condition] && len(admitted) < maxConditionTypes {
				admitted[condition] = true
				for _, status := range []metav1.ConditionStatus{metav1.ConditionTrue, metav1.ConditionFalse, metav1.ConditionUnknown} {
					counts[conditionKey{c.Name, condition, status}] = 0
				}
			}
			return admitted[condition]
		}
		admit("Ready")
		admit("Progressing")
		admit("Degraded")
		for _, obj := range c.Controller.Cache().List("") {
			known, ok := before[obj.GetUID()]
			if !ok || known.resourceVersion != obj.GetResourceVersion() {
				known = objectConditions{obj.GetResourceVersion(), conditionsOf(c, obj)}
			}
			now[obj.GetUID()] = known
			for _, key := range known.keys {
				if admit(key.condition) {
					counts[key]++
				}
			}
		}
	}
	cc.seen.Store(&seen)
	return counts
}

// conditionsOf counts an object that has no Ready yet as Unknown, so that the
// three series of Ready add up to all that the controller claims.
func conditionsOf(c manager.ControllerState, obj object.Object) (keys []conditionKey) {
	add := func(condition string, status metav1.ConditionStatus) {
		if status != metav1.ConditionTrue && status != metav1.ConditionFalse {
			status = metav1.ConditionUnknown
		}
		if !slices.ContainsFunc(keys, func(key conditionKey) bool { return key.condition == condition }) {
			keys = append(keys, conditionKey{c.Name, condition, status})
		}
	}
	if list, claimed := c.Controller.Conditions(obj); claimed {
		for _, condition := range list {
			add(condition.Type, condition.Status)
		}
		add("Ready", metav1.ConditionUnknown)
	}
	return keys
}
