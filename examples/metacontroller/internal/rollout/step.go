package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/children"
)

const updated, progressing = "Updated", "RolloutProgressing"

// Progress is the parent's condition Updated.
type Progress struct{ status, reason, message string }

// Step puts each rolling child on a revision, and moves at most one that has to
// change for it. It returns all wanted children, each in the form of its revision.
func Step(family *children.Family, revisions []*Revision) ([]children.Child, Progress) {
	newest := revisions[0]
	forms := make([]map[children.ID]children.Child, len(revisions))
	for i, r := range revisions {
		r.members, forms[i] = map[children.ID]bool{}, map[children.ID]children.Child{}
		for _, child := range r.Wanted {
			forms[i][child.ID] = child
		}
	}
	wanted := slices.Clone(newest.Wanted)
	next, from, obstacle := -1, newest, ""
	for i, child := range wanted {
		if !child.Kind.Method.Rolls() {
			continue
		}
		on := max(0, slices.IndexFunc(revisions, func(r *Revision) bool { return r.stored[child.ID] }))
		if old, known := forms[on][child.ID]; on > 0 && known && !family.Matches(child) {
			if wanted[i] = old; next < 0 {
				next, from = i, revisions[on]
			}
			revisions[on].members[child.ID] = true
			continue
		}
		if newest.members[child.ID] = true; obstacle == "" && len(revisions) > 1 {
			obstacle = unready(family, child)
		}
	}
	switch {
	case next < 0:
		return wanted, Progress{"True", "OnLatestRevision", "latest ControllerRevision: " + newest.object.GetName()}
	case obstacle != "":
		return wanted, Progress{"False", "RolloutWaiting", obstacle}
	}
	wanted[next] = newest.Wanted[next]
	id := wanted[next].ID
	delete(from.members, id)
	newest.members[id] = true
	return wanted, Progress{"False", progressing, "updating " + id.String()}
}

// unready says why a child on the newest revision holds up the rest, or returns "".
func unready(family *children.Family, child children.Child) string {
	live := family.Observed[child.ID]
	if live == nil || live.GetDeletionTimestamp() != nil {
		return fmt.Sprintf("%s is missing, or being deleted", child.ID)
	}
	observed, _, _ := unstructured.NestedInt64(live.Object, "status", "observedGeneration")
	switch {
	case !family.Matches(child):
		return fmt.Sprintf("%s is not updated yet", child.ID)
	case child.Kind.Method == api.RollingInPlace && observed > 0 && observed < live.GetGeneration():
		return fmt.Sprintf("%s has not observed its latest spec", child.ID)
	}
	status, _ := live.Object["status"].(map[string]any)
	for _, check := range child.Kind.StatusChecks.Conditions {
		list, i := findCondition(status, check.Type)
		if i < 0 {
			return fmt.Sprintf("%s has no condition %s", child.ID, check.Type)
		}
		switch found := list[i].(map[string]any); {
		case check.Status != nil && found["status"] != *check.Status:
			return fmt.Sprintf("the status of condition %s of %s is not %s", check.Type, child.ID, *check.Status)
		case check.Reason != nil && found["reason"] != *check.Reason:
			return fmt.Sprintf("the reason of condition %s of %s is not %s", check.Type, child.ID, *check.Reason)
		}
	}
	return ""
}

func findCondition(status map[string]any, conditionType string) (list []any, index int) {
	list, _ = status["conditions"].([]any)
	return list, slices.IndexFunc(list, func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["type"] == conditionType
	})
}

// IsOnlyCondition reports whether a status has the condition Updated and no other.
func IsOnlyCondition(status map[string]any) bool {
	list, i := findCondition(status, updated)
	return i >= 0 && len(list) == 1
}

// Moved reports whether the step sent a child on its way.
func (p Progress) Moved() bool { return p.reason == progressing }

// Report puts the condition into a status. It has no timestamp, so that it changes only with the rollout.
func (p Progress) Report(status map[string]any) {
	condition := map[string]any{"type": updated, "status": p.status, "reason": p.reason, "message": p.message}
	if list, i := findCondition(status, updated); i >= 0 {
		list[i] = condition
	} else {
		status["conditions"] = append(list, condition)
	}
}
