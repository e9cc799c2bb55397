package children

import (
	"cmp"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
)

// Loss names the first thing that Prune and Write would delete for wanted, as in
// "delete Pod a", or returns "". Only the children for which affects is true count.
func (f *Family) Loss(wanted []Child, usual api.Method, affects func(ID) bool) string {
	byID := make(map[ID]Child, len(wanted))
	for _, child := range wanted {
		byID[child.ID] = child
	}
	for i, k := range f.Kinds {
		method := k.method(usual)
		for _, live := range f.Groups[i].Objects {
			id := f.id(k, live)
			child, listed := byID[id]
			switch {
			case live.GetDeletionTimestamp() != nil || !affects(id):
			case !listed || method == api.Recreate && !f.Matches(child):
				return "delete " + id.String()
			case method == api.InPlace && child.Form.Compare(live, f.FieldManager).Drops:
				return "remove fields from " + id.String()
			}
		}
	}
	return ""
}

// method returns what happens to a child that differs. usual is for a kind that names no method.
func (k *Kind) method(usual api.Method) api.Method { return cmp.Or(k.Method.Plain(), usual) }
