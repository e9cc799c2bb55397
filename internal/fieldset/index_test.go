package fieldset

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// someValue draws from so few values that equal ones are common.
func someValue(r *rand.Rand, depth int) any {
	switch kind := r.IntN(4); {
	case depth > 0 && kind < 2:
		return someObject(r, depth-1)
	case depth > 0 && kind == 2:
		return someList(r, 3, depth-1)
	}
	return []any{nil, "", "a", "a", "b", int64(0), int64(1), 1.5, true, false, typed.Blank{Value: int64(0)}, typed.Blank{Value: "a"}}[r.IntN(12)]
}

func someObject(r *rand.Rand, depth int) members {
	object := members{}
	for _, name := range []string{"a", "b", "c"} {
		if r.IntN(3) > 0 {
			object[name] = someValue(r, depth)
		}
	}
	return object
}

func someList(r *rand.Rand, limit, depth int) []any {
	list := []any{}
	for range r.IntN(limit) {
		list = append(list, someValue(r, depth))
	}
	return list
}

func TestTheIndexFindsTheItemsThatAScanDoes(t *testing.T) {
	var matched int
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		keys, list := []string{"a", "b", "c"}[:r.IntN(4)], someList(r, 30, 1)
		var items []*ownedItem
		for _, value := range slices.Concat(list[:len(list)/2], someList(r, 15, 1)) {
			items = append(items, &ownedItem{identity: plain(value), position: len(items)})
		}
		x := newItemIndex(items, keys)
		scan := func(value any, lenient bool, taken []*ownedItem) *ownedItem {
			for _, item := range items {
				if !slices.Contains(taken, item) && x.matches(item, value, lenient) {
					return item
				}
			}
			return nil
		}
		want := make([]*ownedItem, len(list))
		for _, lenient := range []bool{false, true} {
			for i, value := range list {
				if got, want := x.find(value, lenient), scan(value, lenient, nil); got != want {
					t.Fatalf("seed %d: for %v by %v, got %v, want %v", seed, value, keys, got, want)
				} else if got != nil {
					matched++
				}
				if want[i] == nil {
					want[i] = scan(value, lenient, want)
				}
			}
		}
		if got := x.assign(list); !slices.Equal(got, want) {
			t.Fatalf("seed %d: %v by %v is assigned %v, want %v", seed, list, keys, got, want)
		}
	}
	if matched < 5000 {
		t.Errorf("only %d searches found an item", matched)
	}
}

func TestASearchForAnItemLooksAtOneCandidate(t *testing.T) {
	for _, shape := range listShapes() {
		var list []any
		for id := range 100 {
			list = append(list, shape.item(id, 0))
		}
		x := shape.owning(list).index
		for i, named := range asList(Fields("spec", "items").In(shape.named(list))) {
			if strict, lenient := x.candidates(list[i], false), x.candidates(named, true); len(strict) != 1 || len(lenient) != 1 {
				t.Fatalf("%s: %v has %d candidates, and %d as it is named", shape.name, list[i], len(strict), len(lenient))
			}
		}
	}
}

// containsByScanning is the oracle for Contains.
func containsByScanning(live, part any) bool {
	switch part := unwrap(part).(type) {
	case map[string]any:
		all := live != nil || len(part) > 0
		for name, value := range part {
			all = all && containsByScanning(asMap(live)[name], value)
		}
		return all
	case []any:
		return !slices.ContainsFunc(part, func(want any) bool {
			return !slices.ContainsFunc(asList(live), func(item any) bool { return containsByScanning(item, want) })
		})
	}
	return reflect.DeepEqual(unwrap(live), unwrap(part)) || IsEmpty(live) && IsEmpty(part)
}

func TestASearchByContentFindsTheItemsThatAScanDoes(t *testing.T) {
	var unique int
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 1))
		list, taken := someList(r, 12, 2), map[int]bool{}
		x := newContentIndex(list)
		for _, part := range slices.Concat(someList(r, 8, 2), list, list) {
			var want []int
			for i, item := range list {
				if !taken[i] && containsByScanning(item, part) {
					want = append(want, i)
				}
			}
			if got, want := Contains(list, []any{part}), containsByScanning(list, []any{part}); got != want {
				t.Fatalf("seed %d: %v in %v: got %t", seed, part, list, got)
			}
			got, ok := x.search(part).only(func(i int) bool { return taken[i] })
			if ok != (len(want) == 1) || ok && got != want[0] {
				t.Fatalf("seed %d: %v in %v without %v: got %d, %t; want %v", seed, part, list, taken, got, ok, want)
			} else if ok {
				taken[got] = true
				unique++
			}
		}
	}
	if unique < 1000 {
		t.Errorf("only %d searches had one result", unique)
	}
}

func TestItemsWhoseKeysWereEditedAreRecognisedInEachNestedList(t *testing.T) {
	shape := listShapes()[0]
	version := func(order []int, prefix string) members {
		var list []any
		for _, id := range order {
			inner := []any{members{"name": prefix + "a", "size": int64(10 + id)}, members{"name": prefix + "b", "size": int64(20 + id)}}
			list = append(list, members{"name": fmt.Sprint(id), "items": inner})
		}
		return inSpec(list)
	}
	before, live, body := version([]int{2, 0, 1}, ""), version([]int{0, 1, 2}, "edited-"), version([]int{0, 1, 2}, "")
	mine := Ownership{Mine: shape.owning(before)}
	merged := Desired{Body: body, Child: true, Schema: shape.schema()}.Merge(Stored{Values: live, Ownership: mine, Earlier: &Stored{Values: before, Ownership: mine}}, nil)
	if !reflect.DeepEqual(merged.Object, body) || len(merged.Edited) != 6 {
		t.Errorf("got %v, with the edited items %v", merged.Object, merged.Edited)
	}
}

func TestAPlaceIsFoundOnlyAmongThoseThatHaveIt(t *testing.T) {
	names := []string{"", "a", "a\nb", "a.b", "ab", "b", "é"}
	for chosen := range 1 << len(names) {
		var places []string
		for i, name := range names {
			if chosen&(1<<i) != 0 {
				places = append(places, Fields(name).place())
			}
		}
		slices.Sort(places)
		for i, name := range names {
			if got := hasLine(strings.Join(places, ""), Fields(name).place()); got != (chosen&(1<<i) != 0) {
				t.Fatalf("%q in %q: got %t", name, places, got)
			}
		}
	}
}
