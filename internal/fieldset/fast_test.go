package fieldset

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/evenkeel-dev/evenkeel/internal/checks/typedtest"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

func TestTheFastWayNamesWhatJSONDoes(t *testing.T) {
	for seed := range int64(200) {
		for _, obj := range typedtest.Random(seed) {
			_, odd := obj.(*typedtest.Odd)
			got := typed.Named(obj, nil)
			if got == nil && !odd && seed%2 == 0 {
				t.Fatalf("seed %d: gave up on a %T", seed, obj)
			} else if got == nil {
				continue
			}
			if want, err := (naming{dropZeros: true}).byJSON(obj); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, %T: %v %s", seed, obj, err, diff.Diff(want, got))
			}
		}
	}
}

// ownedBy returns the FieldsV1 of value. Lists of objects with a name are keyed
// by it, and a map under "atomic" is a leaf.
func ownedBy(name string, value any) map[string]any {
	owned := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for field, below := range value {
			if name != "atomic" {
				owned["f:"+field] = ownedBy(field, below)
			}
		}
	case []any:
		for _, item := range value {
			key, _ := json.Marshal(map[string]any{"name": item.(map[string]any)["name"]})
			owned["k:"+string(key)] = ownedBy("", item)
		}
	}
	return owned
}

func randomFields(random *rand.Rand, depth int) map[string]any {
	fields := map[string]any{"leaf": int64(1 + random.IntN(8)/7)}
	for _, name := range []string{"map", "atomic"} {
		if depth > 0 && random.IntN(8) > 0 {
			fields[name] = randomFields(random, depth-1)
		}
	}
	var list []any
	for _, name := range [][]string{{"a", "b"}, {"a", "b"}, {"a", "b"}, {"b", "a"}, {"a"}, {"a", "c", "b"}}[random.IntN(6)] {
		list = append(list, map[string]any{"name": name, "leaf": int64(1 + random.IntN(8)/7)})
	}
	if depth == 1 {
		fields["list"] = list
	}
	return fields
}

// The model: an apply is needless exactly if the owned parts are equal.
func FuzzAnApplyIsSkippedOnlyIfTheOwnedPartsAreEqual(f *testing.F) {
	for seed := range uint64(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		depth := 1 + random.IntN(2)
		body, live := randomFields(random, depth), randomFields(random, depth)
		text, err := json.Marshal(ownedBy("", body))
		if err != nil {
			t.Fatal(err)
		}
		owned, desired := ParseOwned(string(text)), Desired{Body: body, Values: body}
		want := reflect.DeepEqual(owned.project(body), owned.project(live))
		if none := desired.Differences(Stored{Values: live, Ownership: Ownership{Mine: owned}}) == nil; desired.Satisfied(owned, live) != want || none != want {
			t.Errorf("%v against %v: want %v", body, live, want)
		}
		if !desired.Satisfied(owned, body) {
			t.Errorf("%v differs from itself", body)
		}
	})
}
