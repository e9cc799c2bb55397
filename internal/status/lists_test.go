package status

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
)

var someTypes = []string{conditions.Ready, conditions.Degraded, "A", "B", "C", "D", ""}

func someConditions(r *rand.Rand) (list []metav1.Condition) {
	for range r.IntN(7) {
		list = append(list, metav1.Condition{
			Type: someTypes[r.IntN(len(someTypes))], Status: []metav1.ConditionStatus{"True", "False", ""}[r.IntN(3)],
			Reason: []string{"Yes", "not valid"}[r.IntN(2)], ObservedGeneration: r.Int64N(2), LastTransitionTime: metav1.Unix(r.Int64N(2), 0),
		})
	}
	return list
}

// tidyBySearching is the oracle: it calls conditions.Set on the whole list, and sorts.
func tidyBySearching(before, left []metav1.Condition, by authors) (tidy []metav1.Condition, stamped map[string]bool) {
	stamped = map[string]bool{}
	for _, c := range left {
		was, existed := conditions.Get(before, c.Type)
		if _, repeated := conditions.Get(tidy, c.Type); existed && !repeated {
			tidy = append(tidy, was)
		}
		i := slices.Index(loopTypes[:], c.Type)
		if c == was || i >= 0 && by[i] == byLoop {
			continue
		}
		if i < 0 && c.ObservedGeneration == 0 {
			stamped[c.Type] = true
		}
		if i >= 0 || c.ObservedGeneration == 0 {
			c.ObservedGeneration = was.ObservedGeneration
		}
		conditions.Set(&tidy, c)
	}
	for _, was := range before {
		if _, kept := conditions.Get(tidy, was.Type); !kept && keptByLoop(was.Type) {
			tidy = append(tidy, was)
		}
	}
	place := func(c metav1.Condition) uint {
		return uint(slices.IndexFunc(before, func(was metav1.Condition) bool { return was.Type == c.Type }))
	}
	slices.SortStableFunc(tidy, func(a, b metav1.Condition) int { return cmp.Compare(place(a), place(b)) })
	return tidy, stamped
}

func TestConditionsAreTidiedAsIfEachWereSetInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // Both see the same time.
		for seed := range uint64(3000) {
			r := rand.New(rand.NewPCG(seed, 0))
			before := someConditions(r)
			left := slices.Concat(before[:r.IntN(len(before)+1)], someConditions(r))
			r.Shuffle(len(left), func(i, j int) { left[i], left[j] = left[j], left[i] })
			by, original := authors{author(r.IntN(4)), byLoop, author(r.IntN(4))}, slices.Clone(before)
			got, gotStamped := tidyConditions(before, left, by)
			want, wantStamped := tidyBySearching(original, left, by)
			if !slices.Equal(got, want) || !maps.Equal(gotStamped, wantStamped) || !slices.Equal(before, original) {
				t.Fatalf("seed %d: from %v and %v\ngot  %v %v\nwant %v %v", seed, original, left, got, gotStamped, want, wantStamped)
			}
		}
	})
}

func TestConditionsArePutBackAsIfEachWereInserted(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 1))
		var lists [2][]any
		for i := range lists {
			for range r.IntN(7) {
				lists[i] = append(lists[i], map[string]any{"type": someTypes[r.IntN(len(someTypes))], "theirs": r.IntN(3) > 0})
			}
		}
		base, given := lists[0], lists[1]
		theirs := func(item any) bool { return item.(map[string]any)["theirs"].(bool) }
		want := append([]any{}, given...)
		for i, item := range base {
			if theirs(item) && !slices.ContainsFunc(given, func(other any) bool { return typeOf(other) == typeOf(item) }) {
				want = slices.Insert(want, min(i, len(want)), item)
			}
		}
		if got := putBack(base, given, theirs); !reflect.DeepEqual(got, want) {
			t.Fatalf("seed %d: from %v and %v\ngot  %v\nwant %v", seed, base, given, got, want)
		}
	}
}
