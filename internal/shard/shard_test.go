package shard_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

func layout(t *testing.T, count int, byNamespace bool) *shard.Layout {
	t.Helper()
	l, err := shard.NewLayout("app", count, byNamespace)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// Replicas of two releases must agree. The values are from a separate implementation.
func TestTheShardOfANameNeverChanges(t *testing.T) {
	byName, byNamespace := layout(t, 251, false), layout(t, 251, true)
	for _, c := range []struct {
		key          object.Key
		name, spaced int
	}{
		{object.Key{Namespace: "default", Name: "site"}, 221, 17},
		{object.Key{Namespace: "default", Name: "web"}, 43, 17},
		{object.Key{Namespace: "", Name: "default"}, 17, 17},
		{object.Key{Namespace: "team-a", Name: "site"}, 101, 63},
	} {
		if a, b := byName.Of(c.key), byNamespace.Of(c.key); a != c.name || b != c.spaced {
			t.Errorf("%v is in shards %d and %d, want %d and %d", c.key, a, b, c.name, c.spaced)
		}
	}
	if got := fmt.Sprint(byName.ObjectLabel, " ", byName.OwnerLabel, " ", byName.Value(3), " ", byNamespace.Value(3)); got !=
		"app.shards.evenkeel.dev/object app.shards.evenkeel.dev/owner 3-of-251 3-of-251ns" {
		t.Errorf("the labels are %s", got)
	}
}

func TestNamesThatDifferLittleSpreadEvenly(t *testing.T) {
	for _, count := range []int{2, 7, 16, 64} {
		const each = 1000
		sizes, l := make([]int, count), layout(t, count, false)
		for i := range count * each {
			sizes[l.Of(object.Key{Namespace: "default", Name: fmt.Sprint("site-", i)})]++
		}
		if least, most := slices.Min(sizes), slices.Max(sizes); least < each*85/100 || most > each*115/100 {
			t.Errorf("%d shards have from %d to %d objects", count, least, most)
		}
	}
}

func TestTheSelectorHidesOnlyOtherShardsOfTheSameLayout(t *testing.T) {
	l := layout(t, shard.Max, false)
	selector, err := labels.Parse(l.Selector(l.ObjectLabel, shard.Set{}.With(1, true).With(200, true).With(7, true).With(7, false)))
	if err != nil {
		t.Fatal(err)
	}
	for value, want := range map[string]bool{"1-of-256": true, "200-of-256": true, "7-of-256": false, "0-of-256": false, "7-of-8": true, "07-of-256": true, "256-of-256": true, "": true} {
		i, valid := l.Index(value)
		if got := selector.Matches(labels.Set{l.ObjectLabel: value}); got != want || want != (!valid || i == 1 || i == 200) {
			t.Errorf("%q: matches %v, want %v; Index gives %d, %v", value, got, want, i, valid)
		}
	}
	if !selector.Matches(labels.Set{}) {
		t.Error("an object with no label is hidden")
	}
}

func TestALayoutThatCannotWorkIsRefused(t *testing.T) {
	for name, count := range map[string]int{"none": 0, "negative": -1, "many": shard.Max + 1, strings.Repeat("a", 201): 1} {
		if _, err := shard.NewLayout(name, count, false); err == nil {
			t.Errorf("%s with %d shards was accepted", name, count)
		}
	}
}

func TestAssignIsEvenMovesTheLeastAndHoldsWhileItIsCarriedOut(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		holders, replicas := make([]string, 1+random.IntN(40)), []string(nil)
		for range 12 {
			before := len(replicas)
			var left string
			if before > 1 && random.IntN(2) == 0 {
				i := random.IntN(before)
				left = replicas[i]
				replicas = slices.Delete(replicas, i, i+1)
			} else {
				replicas = append(replicas, fmt.Sprint(random.Uint32()))
			}
			wanted := shard.Assign(holders, replicas)

			sizes, moves := map[string]int{}, 0
			for i, holder := range wanted {
				if sizes[holder]++; holder != holders[i] && holders[i] != left {
					moves++
				}
			}
			for _, replica := range replicas {
				if extra := sizes[replica] - len(holders)/len(replicas); extra < 0 || extra > 1 {
					t.Fatalf("seed %d: uneven: %v", seed, sizes)
				}
			}
			if left != "" && moves > 0 || left == "" && before > 0 && moves != len(holders)/len(replicas) {
				t.Fatalf("seed %d: %d needless moves from %v to %v", seed, moves, holders, wanted)
			}

			// Each shard is first released and then taken, in any order.
			for !slices.Equal(holders, wanted) {
				if i := random.IntN(len(holders)); holders[i] == "" {
					holders[i] = wanted[i]
				} else if holders[i] != wanted[i] {
					holders[i] = ""
				}
				if now := shard.Assign(holders, replicas); !slices.Equal(now, wanted) {
					t.Fatalf("seed %d: at %v the plan changed from %v to %v", seed, holders, wanted, now)
				}
			}
		}
	}
}
