package status

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"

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

// noteOwnTypes learns from the status that is about to be saved. A condition that says
// what it said in no version of the object is the controller's own work.
func (u *Update) noteOwnTypes(base, ours map[string]any) {
	versions := []map[string]any{base}
	for _, e := range u.kind.LaterVersions(u.pass) {
		later, _ := kind.StatusFields(e.Object) // It came from the server.
		versions = append(versions, later)
	}
	said := map[statement]bool{}
	for _, version := range versions {
		for _, c := range conditionsIn(version) {
			said[statementOf(c)] = true
		}
	}
	for _, c := range conditionsIn(ours) {
		if !said[statementOf(c)] {
			u.reporter.ownTypes.add(typeOf(c))
		}
	}
}

// statement is the type, status, reason and message of a condition in JSON form.
type statement [4]any

func statementOf(condition map[string]any) (s statement) {
	for i, field := range [...]string{"type", "status", "reason", "message"} {
		switch s[i] = condition[field]; s[i].(type) {
		case map[string]any, []any: // A CRD may allow these, and they cannot be in a map's key.
			s[i] = fmt.Sprintf("%#v", s[i])
		}
	}
	return s
}

// conditionsIn returns the items of status.conditions in the JSON form of an object.
func conditionsIn(obj map[string]any) (items []map[string]any) {
	content, _ := obj["status"].(map[string]any)
	list, _ := content["conditions"].([]any)
	for _, item := range list {
		condition, _ := item.(map[string]any)
		items = append(items, condition)
	}
	return items
}

// attributeConditions notes who wrote each of the conditions of e, if they are an atomic list.
func (u *Update) attributeConditions(e *cache.Entry) {
	manager, atomic := e.ConditionsOwner()
	if !atomic {
		return
	}
	_, named, _ := strings.Cut(manager, cache.ConditionsInfix)
	marks, byOther := strings.Split(named, ","), u.isOtherManager(manager)
	wasOurs, wasTheirs := sets.New(u.memory.writers.ours...), sets.New(u.memory.writers.theirs...)
	var now writers
	for _, conditionType := range conditionTypes(e) {
		switch {
		case u.reporter.Conditions != nil && keptByLoop(conditionType):
		case u.reporter.ownTypes.has(conditionType), wasOurs.Has(conditionType):
			now.ours = append(now.ours, conditionType)
		case byOther, wasTheirs.Has(conditionType), slices.Contains(marks, foreignMark(conditionType)), slices.Contains(marks, pass.AndMore):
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
	for _, item := range conditionsIn(fields) {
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
