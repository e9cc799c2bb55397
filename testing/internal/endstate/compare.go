package endstate

import (
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/testing/internal/diff"
)

// Field is a path in the items of a kind: names joined by dots, with no list
// indexes. An empty Path is the whole item.
type Field struct{ Kind, Path string }

func (f Field) String() string { return strings.TrimSpace(f.Kind + " " + f.Path) }

// Rules say which differences a comparison accepts.
type Rules struct {
	Ignored map[Field]bool
	// Random fields must be present and of the same size, whatever they hold.
	Random map[Field]bool
}

const namePath = "metadata.name"

// Compare says how got differs from want, in one line for each item.
func (r Rules) Compare(want, got State) (lines []string) {
	r.eachDifference(want, got, func(want, got *Item) {
		switch {
		case got == nil:
			lines = append(lines, want.String()+" is missing")
		case want == nil && len(got.heldBy()) > 0:
			lines = append(lines, fmt.Sprintf("%s is stuck on the finalizers %v", got, got.heldBy()))
		case want == nil:
			lines = append(lines, got.String()+" is leaked: the clean run does not end with it")
		default:
			lines = append(lines, fmt.Sprintf("%s differs from the clean run's: %s", got, diff.Fields(want.Fields, got.Fields)))
		}
	})
	return lines
}

// Excuses returns the fields that, if ignored, would make got equal want. It
// returns nil if a whole item or an element of a list is missing or extra.
func (r Rules) Excuses(want, got State) (fields []Field) {
	whole := false
	r.eachDifference(want, got, func(want, got *Item) {
		if want == nil || got == nil {
			whole = true
			return
		}
		for _, change := range diff.Fields(want.Fields, got.Fields) {
			whole = whole || change.Path == Value || strings.HasSuffix(change.Path, "]") && (change.Before == nil || change.After == nil)
			if field := FieldOf(got.Kind, change.Path); !slices.Contains(fields, field) {
				fields = append(fields, field)
			}
		}
	})
	if whole {
		return nil
	}
	return fields
}

var index = regexp.MustCompile(`\[\d*\]`)

// FieldOf returns the Field of a path that may have list indexes, as a report's has.
func FieldOf(kind, path string) Field { return Field{kind, index.ReplaceAllString(path, "")} }

func (f Field) child(name string) Field {
	return Field{f.Kind, strings.TrimPrefix(f.Path+"."+name, ".")}
}

// eachDifference pairs items by name. Of several with one name, equal ones cancel out.
func (r Rules) eachDifference(want, got State, differ func(want, got *Item)) {
	wanted, found := r.group(want), r.group(got)
	names := slices.AppendSeq(slices.Collect(maps.Keys(wanted)), maps.Keys(found))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		extra := found[name]
		missing := slices.DeleteFunc(wanted[name], func(w *Item) bool {
			i := slices.IndexFunc(extra, func(g *Item) bool { return reflect.DeepEqual(w.Fields, g.Fields) })
			if i >= 0 {
				extra = slices.Delete(extra, i, i+1)
			}
			return i >= 0
		})
		for i := range max(len(missing), len(extra)) {
			differ(at(missing, i), at(extra, i))
		}
	}
}

func at(items []*Item, i int) *Item {
	if i < len(items) {
		return items[i]
	}
	return nil
}

func (r Rules) group(state State) map[string][]*Item {
	groups := map[string][]*Item{}
	for _, item := range state {
		whole, name := Field{Kind: item.Kind}, Field{item.Kind, namePath}
		if r.Ignored[whole] {
			continue
		}
		item.Fields = r.apply(whole, item.Fields).(map[string]any)
		if r.Ignored[name] || r.Random[name] {
			item.Name = Generated
		}
		groups[item.String()] = append(groups[item.String()], &item)
	}
	for _, items := range groups {
		if len(items) > 1 {
			slices.SortFunc(items, func(a, b *Item) int { return strings.Compare(encode(a.Fields), encode(b.Fields)) })
		}
	}
	return groups
}

func (r Rules) apply(at Field, value any) any {
	switch value := value.(type) {
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = r.apply(at, item)
		}
		if r.Random[at.child(order)] {
			sortByJSON(list)
		}
		return list
	case map[string]any:
		if r.Random[at] {
			return map[string]any{"entries": len(value)}
		}
		fields := make(map[string]any, len(value))
		for name, field := range value {
			if at := at.child(name); !r.Ignored[at] {
				// A map that held only ignored fields counts as absent.
				field = r.apply(at, field)
				if inner, isMap := field.(map[string]any); !isMap || len(inner) > 0 || !r.ignoresWithin(at) {
					fields[name] = field
				}
			}
		}
		if r.Random[at.child(keys)] {
			values := r.apply(at.child(anyKey), slices.Collect(maps.Values(fields))).([]any)
			sortByJSON(values)
			return map[string]any{anyKey: values}
		}
		return fields
	}
	if r.Random[at] {
		return "<random>"
	}
	return value
}

func (r Rules) ignoresWithin(at Field) bool {
	for f := range r.Ignored {
		if f.Kind == at.Kind && strings.HasPrefix(f.Path, at.Path+".") {
			return true
		}
	}
	return false
}

func (i *Item) String() string {
	return strings.TrimSpace(i.Kind + " " + strings.TrimPrefix(i.Namespace+"/"+i.Name, "/"))
}

// heldBy returns the finalizers of an object that is being deleted.
func (i *Item) heldBy() []any {
	metadata, _ := i.Fields["metadata"].(map[string]any)
	if metadata["deletionTimestamp"] == nil {
		return nil
	}
	finalizers, _ := metadata["finalizers"].([]any)
	return finalizers
}
