package form

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, spec string) (fields map[string]any) {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(`{apiVersion: example.com/v1, kind: Thing, metadata: {name: a}, spec: ` + spec + `}`))
	if err == nil {
		err = utiljson.Unmarshal(data, &fields)
	}
	if err != nil {
		t.Fatal(err)
	}
	return fields
}

func formOf(t *testing.T, spec string) *Form {
	t.Helper()
	f, err := Parse(object(t, spec))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func text(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}

func TestMerging(t *testing.T) {
	for name, c := range map[string]struct{ last, live, want, merged string }{
		"others' fields stay":            {`{a: 1}`, `{a: 1, b: 2}`, `{a: 3}`, `{a: 3, b: 2}`},
		"a dropped object goes whole":    {`{probe: {a: 1}}`, `{probe: {a: 1, default: 2}}`, `{}`, `{}`},
		"dropped labels leave others'":   {`{labels: {a: x}}`, `{labels: {a: x, b: x}}`, `{}`, `{labels: {b: x}}`},
		"null removes":                   {`{}`, `{a: 1}`, `{a: null}`, `{}`},
		"null leaves what others made":   {`{a: null, l: null}`, `{a: {b: 1}, l: [{name: x}]}`, `{a: null, l: null}`, `{a: {b: 1}, l: [{name: x}]}`},
		"null drops what we made":        {`{a: {b: 1}}`, `{a: {b: 1, default: 1}}`, `{a: null}`, `{}`},
		"a type can change":              {`{a: {b: 1}}`, `{a: {b: 1}}`, `{a: [1]}`, `{a: [1]}`},
		"scalars are replaced":           {`{l: [1]}`, `{l: [1, 2]}`, `{l: [1]}`, `{l: [1]}`},
		"items with no key are replaced": {`{l: [{a: 1}]}`, `{l: [{a: 1}, {name: x}]}`, `{l: [{name: z}]}`, `{l: [{name: z}]}`},
		"live order is kept, and new items come last": {
			`{l: [{name: a}, {name: b}]}`, `{l: [{name: theirs}, {name: b, d: 1}, {name: a}]}`, `{l: [{name: c}, {name: b, v: 1}]}`,
			`{l: [{name: theirs}, {name: b, d: 1, v: 1}, {name: c}]}`},
		"the first key that fits counts": {`{l: [{port: 1, name: a}]}`, `{l: [{port: 1, name: a, d: 1}]}`, `{l: [{port: 1, name: b}]}`, `{l: [{port: 1, name: b, d: 1}]}`},
		"a key that repeats does not fit": {
			`{l: [{port: 53, name: tcp}]}`, `{l: [{port: 53, name: tcp, d: 1}]}`, `{l: [{port: 53, name: tcp}, {port: 53, name: udp}]}`,
			`{l: [{port: 53, name: tcp, d: 1}, {port: 53, name: udp}]}`},
		"an empty list removes only our items": {`{l: [{name: a}]}`, `{l: [{name: a}, {name: theirs}]}`, `{l: []}`, `{l: [{name: theirs}]}`},
	} {
		for _, record := range []string{upstreamRecord, fieldsRecord} {
			live := &unstructured.Unstructured{Object: object(t, c.live)}
			live.SetAnnotations(formOf(t, c.last).New().GetAnnotations())
			if record == upstreamRecord {
				live.SetAnnotations(map[string]string{record: text(object(t, c.last))})
			}
			before := text(live)
			if got, want := text(formOf(t, c.want).Compare(live, "").Merged["spec"]), text(object(t, c.merged)["spec"]); got != want {
				t.Errorf("%s, by %s: got %s, want %s", name, record, got, want)
			} else if text(live) != before {
				t.Errorf("%s: the live object was modified", name)
			}
		}
	}
}

func TestOnlyAChildWithNoRecordGetsTheBenefitOfTheDoubt(t *testing.T) {
	for live, differs := range map[string]bool{
		`{rules: [{a: 1, default: 2}], tolerations: [{key: ours}, {key: injected}]}`: false,
		`{rules: [{a: 2}], tolerations: [{key: ours}]}`:                              true,
		`{rules: [{a: 1}, {a: 2}], tolerations: [{key: ours}]}`:                      true,
		`{rules: [{a: 1}], tolerations: [{key: injected}]}`:                          true,
	} {
		f, obj := formOf(t, `{rules: [{a: 1}], tolerations: [{key: ours}]}`), &unstructured.Unstructured{Object: object(t, live)}
		if paths := f.Compare(obj, "").Paths; len(paths) > 0 != differs {
			t.Errorf("%s differs in %v", live, paths)
		}
		if obj.SetAnnotations(f.New().GetAnnotations()); len(f.Compare(obj, "").Paths) == 0 {
			t.Errorf("%s with a record does not differ", live)
		}
	}
}

func TestARecordThatCannotBeReadRemovesNothing(t *testing.T) {
	for _, record := range []string{upstreamRecord, fieldsRecord, rewritesRecord} {
		for _, garbage := range []string{"{", "null", "[]", "H4sI", "!", `{"spec": [1], "metadata": 2}`} {
			live := &unstructured.Unstructured{Object: object(t, `{a: 1, theirs: 2}`)}
			live.SetAnnotations(map[string]string{record: garbage})
			if paths := formOf(t, `{a: 1}`).Compare(live, "").Paths; len(paths) > 0 {
				t.Errorf("with %q in %s, it differs in %v", garbage, record, paths)
			}
		}
	}
}

func randomJSON(r *rand.Rand, depth int) string {
	var parts []string
	switch kind := r.IntN(6); {
	case depth == 0 || kind == 0:
		return []string{"1", "1.0", "2.5", "x", `""`, "false", "null"}[r.IntN(7)]
	case kind == 1:
		for range r.IntN(3) {
			parts = append(parts, randomJSON(r, depth-1))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case kind == 2:
		for range r.IntN(4) {
			parts = append(parts, fmt.Sprintf("{name: n%d, v: %s}", r.IntN(5), randomJSON(r, depth-1)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for _, i := range r.Perm(4)[:r.IntN(4)] {
		parts = append(parts, []string{"a", "b", "labels", "port"}[i]+": "+randomJSON(r, depth-1))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

func TestOneMergeIsAlwaysEnough(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		first, second := randomJSON(r, 3), randomJSON(r, 3)
		live := formOf(t, first).New()
		for _, spec := range []string{first, second} {
			f := formOf(t, spec)
			live = &unstructured.Unstructured{Object: f.Compare(live, "").Merged}
			if record, stored := f.Record(live); record.rewrites != "" {
				t.Fatalf("%s after %s is not reached: %s", spec, first, text(live))
			} else if !stored {
				record.Store(live)
			}
			if _, stored := f.Record(live); !stored || len(f.Compare(live, "").Paths) > 0 {
				t.Fatalf("%s after %s does not rest: %s", spec, first, text(live))
			}
		}
	}
}
