package apply

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/diff"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
	"github.com/evenkeel-dev/evenkeel/internal/typed/typedtest"
)

func TestTheFastWayNamesWhatTheConverterDoes(t *testing.T) {
	for seed := range int64(200) {
		for _, obj := range typedtest.Random(seed) {
			_, odd := obj.(*typedtest.Odd)
			got := typed.Named(obj, nil)
			if got == nil && !odd && seed%2 == 0 {
				t.Fatalf("seed %d: gave up on a %T", seed, obj)
			} else if got == nil {
				continue
			}
			if want, err := namedByConverter(obj); err != nil || !reflect.DeepEqual(got, want) {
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
		for member, below := range value {
			if name != "atomic" {
				owned["f:"+member] = ownedBy(member, below)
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
	fields := map[string]any{"leaf": int64(random.IntN(8) / 7)}
	for _, name := range []string{"map", "atomic"} {
		if depth > 0 && random.IntN(8) > 0 {
			fields[name] = randomFields(random, depth-1)
		}
	}
	var list []any
	for _, name := range [][]string{{"a", "b"}, {"a", "b"}, {"a", "b"}, {"b", "a"}, {"a"}, {"a", "c", "b"}}[random.IntN(6)] {
		list = append(list, map[string]any{"name": name, "leaf": int64(random.IntN(8) / 7)})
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
		if fast := (comparison{}).equalWithin(owned, "", body, live); desired.Satisfied(owned, live) != want || fast != want {
			t.Errorf("%v against %v: want %v", body, live, want)
		}
		if !desired.Satisfied(owned, body) {
			t.Errorf("%v differs from itself", body)
		}
	})
}

// mutate changes one random place in v.
func mutate(random *rand.Rand, v reflect.Value) {
	for !v.IsZero() && random.IntN(12) > 0 {
		switch v.Kind() {
		case reflect.Pointer:
			v = v.Elem()
			continue
		case reflect.Struct:
			if field := v.Field(random.IntN(v.NumField())); field.CanSet() && (!field.IsZero() || random.IntN(4) == 0) {
				v = field
			}
			continue
		case reflect.Slice:
			if v.Len() > 0 {
				v = v.Index(random.IntN(v.Len()))
				continue
			}
		case reflect.Map:
			if keys := v.MapKeys(); len(keys) > 0 {
				v.SetMapIndex(keys[0], reflect.Value{})
				return
			}
		default:
		}
		break
	}
	switch {
	case v.Kind() == reflect.String && random.IntN(2) == 0:
		v.SetString("other")
	case v.CanInt() && random.IntN(2) == 0:
		v.SetInt(v.Int() + 1)
	case v.Kind() == reflect.Pointer && v.IsNil():
		v.Set(reflect.New(v.Type().Elem()))
	case v.CanSet():
		v.SetZero()
	}
}

// pathsOf returns the FieldsV1 of value, with lists keyed by name where they can be.
func pathsOf(value any) map[string]any {
	paths := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if paths["f:"+name] = pathsOf(member); name == "selector" {
				paths["f:"+name] = map[string]any{}
			}
		}
	case []any:
		for _, item := range value {
			fields, _ := item.(map[string]any)
			key, _ := json.Marshal(map[string]any{"name": fields["name"]})
			if fields["name"] == nil || paths["k:"+string(key)] != nil {
				return map[string]any{}
			}
			paths["k:"+string(key)] = pathsOf(item)
		}
	}
	return paths
}

func FuzzTheComparisonOfGoValuesSkipsNoApplyThatIsNeeded(f *testing.F) {
	for seed := range uint16(150) {
		f.Add(seed, uint64(seed))
	}
	body := func(t *testing.T, obj object.Object) map[string]any {
		fields, err := Named(obj)
		if err != nil {
			t.Skip(err)
		}
		_ = Tidy(fields, schema.GroupVersionKind{})
		return fields
	}
	f.Fuzz(func(t *testing.T, seed uint16, changes uint64) {
		random, objects := rand.New(rand.NewPCG(changes, 0)), func() []object.Object { return typedtest.Random(2 * int64(seed)) }
		wishes, lives := objects(), objects()
		for i, wish := range wishes[:len(wishes)-1] {
			text, _ := json.Marshal(pathsOf(body(t, wish))) // It came from JSON.
			owned, live := ParseOwned(string(text)), lives[i]
			for round := range 6 {
				metadata := &metav1.ObjectMeta{Labels: wish.GetLabels(), Annotations: wish.GetAnnotations(), Finalizers: wish.GetFinalizers(), OwnerReferences: wish.GetOwnerReferences()}
				fast := typed.Wish{Object: wish, Metadata: metadata}.HeldBy(typed.Live{Object: live, Mark: "<mark>"}, owned.Paths())
				stored, _ := Named(live)
				if slow := (Desired{Body: body(t, wish), Values: body(t, wish)}).Satisfied(owned, stored); fast && !slow {
					t.Fatalf("a %T after %d changes: %s", wish, round, diff.Diff(body(t, wish), stored))
				} else if _, isService := wish.(*corev1.Service); round == 0 && slow && !fast && isService {
					t.Fatalf("an unchanged %T takes the slow way: %s", wish, text)
				}
				mutate(random, reflect.ValueOf([]object.Object{wish, live}[random.IntN(2)]).Elem().Field(1+random.IntN(2)))
			}
		}
	})
}
