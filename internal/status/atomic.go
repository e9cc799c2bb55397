package status

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// A list of conditions that the CRD does not key by type is atomic: whoever last
// changed it owns all of it, so managedFields cannot say who wrote each condition.
// The loop therefore remembers that. For a restart, it lists the other writers'
// conditions in the name of the field manager that saves the status.

// foreignMark stands for a condition's type in that name, which has little room.
// It is stored in clusters, so it never changes.
func foreignMark(conditionType string) string {
	sum := sha256.Sum256([]byte(conditionType))
	return fmt.Sprintf("-%.2x", sum[:])
}

// writers has the types in an atomic list, other than the loop's, by who wrote them.
type writers struct{ ours, theirs []string }

func (u *Update) foreignMarks() (marks []string) {
	for _, conditionType := range u.memory.writers.theirs {
		if !u.reporter.ownTypes.has(conditionType) {
			marks = append(marks, foreignMark(conditionType))
		}
	}
	return marks
}

// noteOwnTypes learns from the conditions that the reconciler has left in obj. One that no
// version of the object has had is its own work.
func (u *Update) noteOwnTypes(obj object.Object) {
	for _, c := range ptr.Deref(object.Conditions(obj), nil) {
		has := func(e *cache.Entry) bool {
			return slices.ContainsFunc(ptr.Deref(object.Conditions(e.Object), nil), func(stored metav1.Condition) bool { return isSameCondition(stored, c) })
		}
		if !has(u.pass.Found) && !slices.ContainsFunc(u.kind.LaterVersions(u.pass), has) {
			u.reporter.ownTypes.add(c.Type)
		}
	}
}

// attributeConditions notes who wrote each of the conditions of e, if they are an atomic list.
func (u *Update) attributeConditions(e *cache.Entry) {
	manager, atomic := e.ConditionsOwner()
	if !atomic {
		return
	}
	_, named, _ := strings.Cut(manager, cache.ConditionsInfix)
	marks, byOther := strings.Split(named, ","), u.isOtherManager(manager)
	var now writers
	for _, conditionType := range conditionTypes(e) {
		switch was := u.memory.writers; {
		case u.reporter.Conditions != nil && keptByLoop(conditionType):
		case u.reporter.ownTypes.has(conditionType), slices.Contains(was.ours, conditionType):
			now.ours = append(now.ours, conditionType)
		case byOther, slices.Contains(was.theirs, conditionType), slices.Contains(marks, foreignMark(conditionType)), slices.Contains(marks, pass.AndMore):
			now.theirs = append(now.theirs, conditionType)
		default:
			now.ours = append(now.ours, conditionType)
		}
	}
	u.memory.writers = now
}

// conditionTypes returns the types in the status.conditions of e, whatever their Go type.
func conditionTypes(e *cache.Entry) (types []string) {
	if list := object.Conditions(e.Object); list != nil {
		for _, c := range *list {
			types = append(types, c.Type)
		}
		return types
	}
	fields, _ := kind.StatusFields(e.Object) // It came from the server.
	list, _ := object.Section(fields, "status")["conditions"].([]any)
	for _, item := range list {
		types = append(types, typeOf(item))
	}
	return types
}

func typeOf(condition any) string {
	fields, _ := condition.(map[string]any)
	conditionType, _ := fields["type"].(string)
	return conditionType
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
