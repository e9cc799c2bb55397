package endstate_test

import (
	"encoding/json"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/internal/endstate"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var uids = strings.NewReplacer(
	"UID1", "11111111-1111-1111-1111-111111111111", "UID2", "22222222-2222-2222-2222-222222222222", "UID3", "33333333-3333-3333-3333-333333333333")

// state reads objects, one to a line. Each is a Foo named a, unless it says otherwise.
func state(t *testing.T, text string) endstate.State {
	t.Helper()
	var objects []*unstructured.Unstructured
	generated := map[string]string{}
	for line := range strings.Lines(uids.Replace(text)) {
		fields := map[string]any{"kind": "Foo", "metadata": map[string]any{"name": "a"}}
		obj := &unstructured.Unstructured{}
		err := yaml.Unmarshal([]byte("{"+line+"}"), &fields)
		if data, _ := json.Marshal(fields); err != nil || obj.UnmarshalJSON(data) != nil {
			t.Fatalf("%s: %v", line, err)
		}
		if prefix := obj.GetGenerateName(); prefix != "" {
			generated[obj.GetName()] = prefix
		}
		objects = append(objects, obj)
	}
	return endstate.Take(objects, generated, nil)
}

// differs wants one difference that has the given words, or none if they are empty.
func differs(t *testing.T, rules endstate.Rules, clean, got, words string) {
	t.Helper()
	lines := rules.Compare(state(t, clean), state(t, got))
	if words == "" && len(lines) > 0 || words != "" && (len(lines) != 1 || !strings.Contains(lines[0], words)) {
		t.Errorf("%s\nagainst\n%s\ngives %q, want %q", got, clean, lines, words)
	}
}

func TestWhatIsBoundToDifferIsNoDifference(t *testing.T) {
	for _, pair := range [][2]string{
		{"metadata: {name: a, uid: UID1, resourceVersion: '1', generation: 1}", "metadata: {name: a, uid: UID2, resourceVersion: '9', generation: 2, managedFields: [{}]}"},
		{"note: 'at 2000-01-01T00:00:00Z'", "note: 'at 2000-01-01T01:00:00.5+01:00'"},
		{"metadata: {name: a, uid: UID1}, self: UID1", "metadata: {name: a, uid: UID2}, self: UID2"},
		{"metadata: {name: a, generation: 1}, status: {observedGeneration: 1}", "metadata: {name: a, generation: 3}, status: {observedGeneration: 3}"},
		{"conditions: [{type: A}, {type: B}]", "conditions: [{type: B}, {type: A}]"},
		{"kind: Service, spec: {clusterIP: 10.0.0.1, ports: [{nodePort: 30000}]}", "kind: Service, spec: {clusterIP: 10.0.0.2, ports: [{nodePort: 30001}]}"},
		{
			"metadata: {name: a-bbbbb, generateName: a-}\nmetadata: {name: a-bbbbb-ccccc, generateName: a-bbbbb-}\nof: {a-bbbbb: a-bbbbb-ccccc}",
			"metadata: {name: a-xxxxx, generateName: a-}\nmetadata: {name: a-xxxxx-zzzzz, generateName: a-xxxxx-}\nof: {a-xxxxx: a-xxxxx-zzzzz}",
		},
		{
			"metadata: {name: a-bbbbb, generateName: a-}, size: 1\nmetadata: {name: a-ccccc, generateName: a-}, size: 2",
			"metadata: {name: a-bbbbb, generateName: a-}, size: 2\nmetadata: {name: a-ccccc, generateName: a-}, size: 1",
		},
	} {
		differs(t, endstate.Rules{}, pair[0], pair[1], "")
	}
}

func TestARealDifferenceIsNamed(t *testing.T) {
	const one = "metadata: {name: a-bbbbb, generateName: a-}"
	for _, c := range [][3]string{
		{"size: 1", "size: 2", "Foo a differs from the clean run's: size 1 -> 2"},
		{"size: 1", "", "Foo a is missing"},
		{"args: [a, b]", "args: [b, a]", `args[0] "a" -> "b"`},
		{one, one + "\nmetadata: {name: a-ccccc, generateName: a-}", "Foo a-***** is leaked"},
		{"", "metadata: {name: a, deletionTimestamp: '2000-01-01T00:00:00Z', finalizers: [x]}", "stuck on the finalizers [x]"},
		{"metadata: {name: a, uid: UID1}, self: UID1", "metadata: {name: a, uid: UID2}, self: UID3", `"<uid of Foo a>" -> "<uid>"`},
		{"metadata: {name: a, generation: 2}, status: {observedGeneration: 2}", "metadata: {name: a, generation: 3}, status: {observedGeneration: 2}", "observedGeneration"},
		{"kind: Service, spec: {clusterIP: None}", "kind: Service, spec: {clusterIP: 10.0.0.1}", "clusterIP"},
	} {
		differs(t, endstate.Rules{}, c[0], c[1], c[2])
	}
}

func TestAnIgnoredFieldMayDifferOrBeAbsentAndItsNeighboursMayNot(t *testing.T) {
	rules := endstate.Rules{Ignored: map[endstate.Field]bool{
		{Kind: "Foo", Path: "status.items.note"}: true, {Kind: "Foo", Path: "labels.example.com/x"}: true, {Kind: "Bar"}: true,
	}}
	differs(t, rules, "status: {items: [{note: a}]}", "status: {items: [{note: b}]}", "")
	differs(t, rules, "size: 1", "size: 1, labels: {example.com/x: b}", "")
	differs(t, rules, "kind: Bar", "", "")
	differs(t, rules, "status: {items: [{size: 1}]}", "status: {items: [{size: 2}]}", "status.items[0].size")
	differs(t, rules, "kind: Baz, status: {items: [{note: a}]}", "kind: Baz, status: {items: [{note: b}]}", "note")
}

func TestARandomFieldMayHoldAnythingButMustBeThere(t *testing.T) {
	const clean = "data: {password: a, user: u}, keys: {k1: v}"
	var rules endstate.Rules
	rules.Learn(state(t, clean), state(t, "data: {password: b, user: u}, keys: {k2: v}"))
	differs(t, rules, clean, "data: {password: c, user: u}, keys: {k3: v}", "")
	differs(t, rules, clean, "data: {user: u}, keys: {k3: v}", "data.password")
	differs(t, rules, clean, "data: {password: c, user: v}, keys: {k3: v}", "data.user")
	differs(t, rules, clean, "data: {password: c, user: u}, keys: {k3: v, k4: v}", "keys")
}

func TestObjectsWithRandomNamesAreStillCounted(t *testing.T) {
	var rules endstate.Rules
	rules.Learn(state(t, "metadata: {name: one}"), state(t, "metadata: {name: two}"))
	differs(t, rules, "metadata: {name: one}", "metadata: {name: three}", "")
	differs(t, rules, "metadata: {name: one}", "metadata: {name: three}\nmetadata: {name: four}", "leaked")
}

func TestAFieldThatComesAndGoesIsNotExcusedAsRandom(t *testing.T) {
	var rules endstate.Rules
	rules.Learn(state(t, "size: 1"), state(t, "size: 1, extra: 1"))
	differs(t, rules, "size: 1", "size: 1, extra: 1", "differs")
}

func TestOutsideStateOfAnyShapeIsCompared(t *testing.T) {
	take := func(value any) endstate.State { return endstate.Take(nil, nil, map[string]any{"cloud": value}) }
	if lines := (endstate.Rules{}).Compare(take([]any{"a"}), take(nil)); len(lines) != 1 || !strings.HasPrefix(lines[0], "cloud differs") {
		t.Errorf("differences = %q", lines)
	}
}

func TestRandomKeysAndOrderHideNothingElse(t *testing.T) {
	for _, c := range []struct{ first, second, alike, wrong string }{
		{
			"disks: {p: {id: p, size: 1}, q: {id: q, size: 2}}", "disks: {r: {id: r, size: 2}, s: {id: s, size: 1}}",
			"disks: {t: {id: t, size: 2}, u: {id: u, size: 1}}", "disks: {t: {id: t, size: 1}, u: {id: u, size: 3}}",
		},
		{"disks: [{size: 1}, {size: 2}]", "disks: [{size: 2}, {size: 1}]", "disks: [{size: 2}, {size: 1}]", "disks: [{size: 1}, {size: 3}]"},
		// Sorted by random IDs, two runs can have one order by chance.
		{
			"disks: [{id: p, size: 1}, {id: q, size: 2}]", "disks: [{id: r, size: 1}, {id: s, size: 2}]",
			"disks: [{id: t, size: 2}, {id: u, size: 1}]", "disks: [{id: t, size: 1}, {id: u, size: 3}]",
		},
		{
			"disks: [{id: UID1, size: 1}, {id: UID2, size: 2}]", "disks: [{id: UID2, size: 1}, {id: UID3, size: 2}]",
			"disks: [{id: UID1, size: 2}, {id: UID3, size: 1}]", "disks: [{id: UID1, size: 1}, {id: UID3, size: 3}]",
		},
	} {
		var rules endstate.Rules
		rules.Learn(state(t, c.first), state(t, c.second))
		differs(t, rules, c.first, c.second, "")
		differs(t, rules, c.first, c.alike, "")
		differs(t, rules, c.first, c.wrong, "size 2 -> 3")
	}
}

func TestAReferenceToAGeneratedNameThatHasGoneDiffers(t *testing.T) {
	take := func(child string) endstate.State {
		parent, live := &unstructured.Unstructured{Object: map[string]any{"child": child}}, &unstructured.Unstructured{}
		parent.SetName("a")
		live.SetName("a-bbbbb")
		return endstate.Take([]*unstructured.Unstructured{parent, live}, map[string]string{"a-bbbbb": "a-", "a-ccccc": "a-", "a-ddddd": "a-"}, nil)
	}
	if lines := (endstate.Rules{}).Compare(take("a-bbbbb"), take("a-ccccc")); len(lines) != 1 || !strings.Contains(lines[0], "gone") {
		t.Errorf("a live child against a dead one gives %q", lines)
	}
	if lines := (endstate.Rules{}).Compare(take("a-ccccc"), take("a-ddddd")); len(lines) > 0 {
		t.Errorf("two dead children give %q", lines)
	}
}
