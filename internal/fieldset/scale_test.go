package fieldset

import (
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
	"github.com/evenkeel-dev/evenkeel/internal/openapi"
)

type members = map[string]any

// listShape is a kind of list. It is a set if it has no keys.
type listShape struct {
	name string
	keys []string
	// item returns an item as it is stored. An apply leaves out its protocol.
	item func(id, revision int) any
}

func listShapes() []listShape {
	return []listShape{
		{"one-key", []string{"name"}, func(id, revision int) any { return members{"name": fmt.Sprint(id), "size": int64(1 + revision)} }},
		{"two-keys", []string{"kind", "name"}, func(id, revision int) any {
			return members{"kind": "Pod", "name": fmt.Sprint(id), "hash": fmt.Sprint(id, revision)}
		}},
		{"default-key", []string{"protocol", "target"}, func(id, revision int) any {
			return members{"protocol": "TCP", "target": int64(1 + id), "size": int64(1 + revision)}
		}},
		{"nested", []string{"name"}, func(id, revision int) any {
			return members{"name": fmt.Sprint(id), "items": []any{members{"name": "a", "size": int64(1 + revision)}}}
		}},
		{"set", nil, func(id, revision int) any { return members{"id": int64(id), "size": int64(revision)} }},
	}
}

func inSpec(items any) members { return members{"spec": members{"items": items}} }

func (s listShape) named(list []any) members {
	named := asList(plain(list))
	for _, item := range named {
		delete(asMap(item), "protocol")
	}
	return inSpec(named)
}

func (s listShape) fieldsV1(value any) members {
	tree := members{}
	for name, member := range asMap(value) {
		tree["f:"+name] = s.fieldsV1(member)
	}
	for _, item := range asList(value) {
		if s.keys == nil {
			tree["v:"+jsonOf(item)] = members{}
			continue
		}
		key, below := members{}, s.fieldsV1(item)
		for _, name := range s.keys {
			key[name] = asMap(item)[name]
		}
		below["."], tree["k:"+jsonOf(key)] = members{}, below
	}
	return tree
}

func (s listShape) owning(value any) *Owned { return ParseOwned(jsonOf(s.fieldsV1(value))) }

func jsonOf(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func (s listShape) schema() func() *openapi.Schema {
	list := &openapi.Schema{Type: "array", ListType: "map", ListKeys: s.keys}
	if s.keys == nil {
		list.ListType = "set"
	} else {
		list.Items = &openapi.Schema{Type: "object", Properties: map[string]*openapi.Schema{"items": list, "protocol": {RawDefault: []byte(`"TCP"`)}}}
	}
	root := &openapi.Schema{Type: "object", Properties: map[string]*openapi.Schema{
		"spec": {Type: "object", Properties: map[string]*openapi.Schema{"items": list}},
	}}
	return func() *openapi.Schema { return root }
}

// planning returns all that one apply can ask of this package.
func planning(d Desired, stored Stored) func() {
	return func() {
		d.Satisfied(stored.Mine, stored.Values)
		d.Differences(stored)
		d.Sparing(stored).Merge(stored, nil)
		d.Fingerprint(stored.Mine, stored.Values)
		d.EmptyLists()
		stored.Mine.Retain(d.Body)
	}
}

func BenchmarkPlanningAnApplyScales(b *testing.B) {
	for _, shape := range listShapes() {
		desired := func(list []any) Desired {
			return Desired{Body: shape.named(list), Values: shape.named(list), Child: true, Schema: shape.schema()}
		}
		for _, edit := range scale.Edits() {
			scale.Run(b, shape.name+"/"+edit.Name, 300, func(_ *testing.B, n int) func() {
				lists := scale.Lists(edit, n, shape.item)
				live := inSpec(lists[0])
				return planning(desired(lists[1]), Stored{Values: live, Ownership: Ownership{Mine: shape.owning(live)}})
			})
		}
		// Another manager has changed each item, or each item's key.
		for _, edit := range []scale.Edit{scale.Edits()[1], scale.Edits()[4]} {
			scale.Run(b, shape.name+"/"+edit.Name+"-by-another", 300, func(_ *testing.B, n int) func() {
				lists := scale.Lists(edit, n, shape.item)
				before, live := inSpec(lists[0]), inSpec(lists[1])
				earlier := &Stored{Values: before, Ownership: Ownership{Mine: shape.owning(before)}}
				return planning(desired(lists[0]), Stored{Values: live, Ownership: Ownership{earlier.Mine, Owners{{Manager: "them", Owned: shape.owning(live)}}}, Earlier: earlier})
			})
		}
	}
}

func BenchmarkDroppingAMapScales(b *testing.B) {
	scale.Run(b, "shared", 300, func(_ *testing.B, n int) func() {
		var shape listShape
		ours, theirs, live := members{"shared": "v"}, members{"shared": "v"}, members{"shared": "v"}
		for i := range n {
			for prefix, side := range map[string]members{"ours": ours, "theirs": theirs} {
				side[fmt.Sprint(prefix, i)], live[fmt.Sprint(prefix, i)] = "v", "v"
			}
		}
		owners := Ownership{shape.owning(inSpec(ours)), Owners{{Manager: "them", Owned: shape.owning(inSpec(theirs))}}}
		return planning(Desired{Body: members{}, Values: members{}, Child: true}, Stored{Values: inSpec(live), Ownership: owners})
	})
	scale.Run(b, "empty-lists", 300, func(_ *testing.B, n int) func() {
		list, live := &openapi.Schema{Type: "array", ListType: "set"}, members{}
		spec := &openapi.Schema{Type: "object", Properties: map[string]*openapi.Schema{}}
		for i := range n {
			spec.Properties[fmt.Sprint("list", i)], live[fmt.Sprint("list", i)] = list, []any{}
		}
		root := &openapi.Schema{Type: "object", Properties: map[string]*openapi.Schema{"spec": spec}}
		d := Desired{Body: members{"spec": live}, Child: true, Schema: func() *openapi.Schema { return root }}
		stored := Stored{Values: d.Body}
		d.WereEmpty, d.Body, d.Values = d.EmptyLists(), members{}, members{}
		return planning(d, stored)
	})
}

func BenchmarkContainsScales(b *testing.B) {
	scale.Run(b, "reversed", 300, func(b *testing.B, n int) func() {
		lists := scale.Lists(scale.Edits()[3], n, listShapes()[1].item)
		return func() {
			if !Contains(lists[0], lists[1]) {
				b.Fatal("an item is missing")
			}
		}
	})
}

func BenchmarkReadingManagedFieldsScales(b *testing.B) {
	shape := listShapes()[2]
	for _, c := range []struct {
		name     string
		managers func(n int) int
	}{{"one-manager", func(int) int { return 1 }}, {"a-manager-each", func(n int) int { return n }}} {
		scale.Run(b, c.name, 500, func(b *testing.B, n int) func() {
			list, entries := scale.Lists(scale.Edits()[0], n, shape.item)[0], make([]metav1.ManagedFieldsEntry, c.managers(n))
			for i := range entries {
				entries[i].FieldsV1 = &metav1.FieldsV1{}
				entries[i].FieldsV1.SetRawString(jsonOf(shape.fieldsV1(inSpec(list[i*n/len(entries) : (i+1)*n/len(entries)]))))
			}
			return func() {
				for _, e := range entries {
					ParseOwned(e.FieldsV1.GetRawString())
				}
				if _, err := Of(entries, func(metav1.ManagedFieldsEntry) bool { return true }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
