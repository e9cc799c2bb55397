package applyoracle

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// transplant takes a part from another variant. That changes a value, adds a field,
// switches the arm of a union or opens a policy, as the part may be.
type transplant struct{ from variant }

func (t transplant) propose(r *run) (changes []change) {
	const largest = 10
	live, other := r.kind.fields(r.live), r.kind.fields(r.variant(t.from))
	for path, f := range other {
		if len(f.path) == 1 && !f.leaf || reflect.DeepEqual(f.value, live[path].value) || len(other.below(path)) > largest || repeatsAKey(r.kind, with(object{}, f.path, f.value)) {
			continue
		}
		changes = append(changes, change{id: path, words: fmt.Sprintf("sets %s to %s", path, compact(f.value)),
			to: func(obj object) object { return with(obj, f.path, f.value) }})
	}
	return changes
}

// deletion takes away a field that we name.
type deletion struct{}

func (deletion) propose(r *run) (changes []change) {
	for path, f := range r.kind.fields(r.live) {
		if r.ledger.origins[path] == ours && path != ".metadata" {
			changes = append(changes, change{id: path, words: "deletes " + path, to: func(obj object) object { return without(obj, f.path) }})
		}
	}
	return changes
}

// rekeying edits the key of a list item that we name.
type rekeying struct{}

func (rekeying) propose(r *run) (changes []change) {
	for path, f := range r.kind.fields(r.live) {
		key := f.path[len(f.path)-1].Key
		if key == nil || r.ledger.origins[path] != ours {
			continue
		}
		for _, part := range *key {
			item := clone(f.value.(object))
			switch old := item[part.Name].(type) {
			case int64:
				item[part.Name] = old + 1000
			case string:
				if item[part.Name] = old + "x"; old == "TCP" {
					item[part.Name] = "UDP"
				}
			}
			changes = append(changes, change{id: path + part.Name, rekeys: path,
				words: fmt.Sprintf("changes the %s of %s to %v", part.Name, path, item[part.Name]),
				to:    func(obj object) object { return with(obj, f.path, item) }})
		}
	}
	return changes
}

// repetition overrides an environment variable that we name by a second of the same name.
type repetition struct{}

func (repetition) propose(r *run) (changes []change) {
	live := r.kind.fields(r.live)
	for path, f := range live {
		if f.isItem() && f.name() == "env" && r.ledger.origins[path] == ours {
			env := live[f.parent()]
			items := append(slices.Clone(env.value.([]any)), object{"name": f.value.(object)["name"], "value": "again"})
			changes = append(changes, change{id: path, repeats: path, words: "repeats " + path + ` with the value "again"`,
				to: func(obj object) object { return with(obj, env.path, items) }})
		}
	}
	return changes
}

// addition adds something that no variant names.
type addition struct{}

func (addition) propose(r *run) (changes []change) {
	all := map[string]object{
		"a finalizer":        {"metadata": object{"finalizers": []any{"example.com/theirs"}}},
		"an owner reference": {"metadata": object{"ownerReferences": []any{r.server.bystander}}},
		"an annotation":      {"metadata": object{"annotations": object{"theirs": "yes"}}},
	}
	maps.Copy(all, r.kind.Additions)
	for what, part := range all {
		added := r.kind.fields(part)
		changes = append(changes, change{id: what, words: "adds " + what + ": " + compact(part), harmless: true, to: func(obj object) object {
			for _, path := range added.paths() {
				if f := added[path]; f.leaf {
					obj = with(obj, f.path, f.value)
				}
			}
			return obj
		}})
	}
	return changes
}
