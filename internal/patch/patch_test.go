package patch_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const seeds = 3000

// typed is what a controller knows of an object.
type typed struct {
	Phase  string            `json:"phase,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	Tags   []string          `json:"tags,omitempty"`
	Inner  detail            `json:"inner"`
	Items  []item            `json:"items,omitempty"`
}

type detail struct {
	Size int  `json:"size"`
	On   bool `json:"on,omitempty"`
}

type item struct {
	Name   string `json:"name"`
	Count  int    `json:"count"`
	Note   string `json:"note,omitempty"`
	Detail detail `json:"detail"`
}

// edit makes a few random changes. New names begin with who.
func (v typed) edit(r *rand.Rand, who string) typed {
	v = decode[typed](text(v))
	for n := range 1 + r.IntN(5) {
		word, fresh := []string{"", "a/b", "~1", "c"}[r.IntN(4)], fmt.Sprint(who, n)
		i := r.IntN(max(len(v.Items), 1))
		switch choice := r.IntN(12); {
		case choice == 0:
			v.Phase = word
		case choice == 1:
			if v.Labels == nil {
				v.Labels = map[string]string{}
			}
			v.Labels["k"+word] = []string{"", fresh}[r.IntN(2)]
		case choice == 2:
			delete(v.Labels, "k"+word)
		case choice == 3:
			v.Tags = append(v.Tags[r.IntN(len(v.Tags)+1):], fresh)
		case choice == 4:
			v.Inner = detail{r.IntN(2), r.IntN(2) == 0}
		case choice <= 7 || len(v.Items) == 0:
			v.Items = slices.Insert(v.Items, r.IntN(len(v.Items)+1), item{Name: fresh, Count: r.IntN(2), Note: word})
		case choice == 8:
			v.Items = slices.Delete(v.Items, i, i+1)
		case choice == 9:
			v.Items[i].Count, v.Items[i].Note = r.IntN(3), word
		case choice == 10:
			v.Items[i].Detail = detail{r.IntN(2), r.IntN(2) == 0}
		default:
			slices.Reverse(v.Items)
		}
	}
	return decode[typed](text(v))
}

func text(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func decode[T any](data string) (v T) {
	if err := json.Unmarshal([]byte(data), &v); err != nil {
		panic(err)
	}
	return v
}

func fields(v any) map[string]any {
	f, err := object.Fields(v)
	if err != nil {
		panic(err)
	}
	return f
}

// storedForm is v as a server might hold it: with fields that the type does
// not know, and without structs that are all zero.
func storedForm(v typed) map[string]any {
	stored := fields(v)
	stored["metadata"], stored["unknown"] = map[string]any{"resourceVersion": "1"}, "top"
	if v.Inner == (detail{}) {
		delete(stored, "inner")
	}
	for i, it := range v.Items {
		storedItem := stored["items"].([]any)[i].(map[string]any)
		storedItem["unknown"] = it.Name
		if it.Detail == (detail{}) {
			delete(storedItem, "detail")
		}
	}
	return stored
}

func applied(stored any, p patch.Patch) ([]byte, error) {
	if p.Type != types.JSONPatchType {
		return jsonpatch.MergePatch([]byte(text(stored)), p.Body)
	}
	ops, err := jsonpatch.DecodePatch(p.Body)
	if err != nil {
		return nil, err
	}
	return ops.Apply([]byte(text(stored)))
}

func TestAPatchGivesTheTypedResultAndKeepsUnknownFields(t *testing.T) {
	sent := map[types.PatchType]int{}
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 0))
		before := typed{}.edit(r, "a").edit(r, "b")
		after := before.edit(r, "c")
		stored, from, to := storedForm(before), fields(before), fields(after)
		arguments := text([]any{stored, from, to})
		against, _ := patch.Against(patch.Stored{Fields: stored}, from, to, "7")
		patches := []patch.Patch{against}
		if p, ok := patch.Between(from, to, "7"); ok {
			patches = append(patches, p)
			sent[p.Type]++
		}
		if text([]any{stored, from, to}) != arguments {
			t.Fatalf("seed %d: an argument was modified", seed)
		}
		for _, p := range patches {
			data, err := applied(stored, p)
			if err != nil {
				t.Fatalf("seed %d: %s does not apply to %s: %v", seed, p.Body, text(stored), err)
			}
			rest := decode[struct {
				Metadata struct{ ResourceVersion string }
				Unknown  string
				Items    []struct{ Name, Unknown string }
			}](string(data))
			ok := reflect.DeepEqual(decode[typed](string(data)), after) && rest.Unknown == "top" && rest.Metadata.ResourceVersion == "7"
			for _, it := range rest.Items {
				ok = ok && (it.Unknown == it.Name) == !strings.HasPrefix(it.Name, "c") && (it.Unknown == it.Name || it.Unknown == "")
			}
			if !ok {
				t.Fatalf("seed %d:\nstored %s\nwanted %s\npatch  %s\ngot    %s", seed, text(stored), text(after), p.Body, data)
			}
		}
	}
	if sent[types.JSONPatchType] < seeds/20 || sent[types.MergePatchType] < seeds/20 {
		t.Errorf("too few patches were made without the stored JSON: %v", sent)
	}
}

// facts flattens v into statements that can change independently.
func (v typed) facts() map[string]string {
	facts := map[string]string{"phase": v.Phase, "size": fmt.Sprint(v.Inner.Size), "on": fmt.Sprint(v.Inner.On)}
	for key, value := range v.Labels {
		facts["label "+key] = "=" + value
	}
	for _, tag := range v.Tags {
		facts["tag "+tag] += "once"
	}
	for _, it := range v.Items {
		facts["item "+it.Name] += "once"
		facts["count of "+it.Name], facts["note of "+it.Name] = fmt.Sprint(it.Count), "="+it.Note
	}
	return facts
}

func TestRebaseLosesNeitherSidesChanges(t *testing.T) {
	for seed := range uint64(seeds) {
		r := rand.New(rand.NewPCG(seed, 1))
		base := typed{}.edit(r, "a").edit(r, "b")
		ours, theirs := base.edit(r, "our"), base.edit(r, "their")
		arguments := []map[string]any{fields(base), fields(ours), fields(theirs)}
		result := decode[typed](text(patch.Rebase(arguments[0], arguments[1], arguments[2])))
		if text(arguments) != text([]any{fields(base), fields(ours), fields(theirs)}) {
			t.Fatalf("seed %d: an argument was modified", seed)
		}
		b, o, th, got := base.facts(), ours.facts(), theirs.facts(), result.facts()
		for _, facts := range []map[string]string{b, o, th, got} {
			for fact := range facts {
				name := "item " + fact[strings.LastIndex(fact, " ")+1:]
				if b[name] != "" && (th[name] == "" && o[name] != "" || o[name] == "" && fact != name) {
					continue // One side removed an item that the other may have edited.
				}
				want := th[fact]
				if o[fact] != b[fact] {
					want = o[fact]
				}
				if got[fact] != want {
					t.Fatalf("seed %d: %s is %q, want %q\nbase   %s\nours   %s\ntheirs %s\ngot    %s", seed, fact, got[fact], want, text(base), text(ours), text(theirs), text(result))
				}
			}
		}
	}
}

func TestRebaseSettlesWhatBothSidesTouched(t *testing.T) {
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"a condition is one statement": {`[{"type":"A","s":1,"r":1}]`, `[{"type":"A","s":2,"r":1}]`, `[{"type":"A","s":1,"r":3}]`, `[{"type":"A","s":2,"r":1}]`},
		"both add one item":            {`[]`, `[{"name":"a","n":1}]`, `[{"name":"a","n":2}]`, `[{"name":"a","n":1}]`},
		"they remove, we leave":        {`[{"name":"a"}]`, `[{"name":"a"},{"name":"b"}]`, `[]`, `[{"name":"b"}]`},
		"they remove, we edit":         {`[{"name":"a"}]`, `[{"name":"a","n":1}]`, `[]`, `[{"name":"a","n":1}]`},
		"items with no key":            {`[{"ip":1,"n":1}]`, `[{"ip":1,"n":2}]`, `[{"ip":1,"n":1},{"ip":2}]`, `[{"ip":1,"n":2},{"ip":2}]`},
		"we alone reorder":             {`["a","b"]`, `["b","a"]`, `["a","b"]`, `["b","a"]`},
		"they remove a map, we add":    {`{"a":1}`, `{"a":1,"b":2}`, `null`, `{"b":2}`},
	} {
		document := func(value string) map[string]any { return fields(json.RawMessage(`{"v":` + value + `}`)) }
		if got := patch.Rebase(document(c.base), document(c.ours), document(c.theirs)); !reflect.DeepEqual(got, document(c.want)) {
			t.Errorf("%s: got %s, want %s", name, text(got["v"]), c.want)
		}
	}
}

func TestGuardAddsTheResourceVersionAndChangesNothingElse(t *testing.T) {
	for _, c := range []struct {
		patchType  types.PatchType
		body, want string
	}{
		{types.MergePatchType, `{"a":null,"n":9007199254740993}`, `{"a":null,"metadata":{"resourceVersion":"7"},"n":9007199254740993}`},
		{types.StrategicMergePatchType, `{"metadata":{"labels":{}}}`, `{"metadata":{"labels":{},"resourceVersion":"7"}}`},
		{types.MergePatchType, `{"metadata":{"resourceVersion":"3"}}`, `{"metadata":{"resourceVersion":"3"}}`},
		{types.JSONPatchType, `[{"op":"add","path":"/a","value":null}]`, `[{"op":"replace","path":"/metadata/resourceVersion","value":"7"},{"op":"add","path":"/a","value":null}]`},
		{types.JSONPatchType, `{}`, "must be a list"},
		{types.MergePatchType, `[]`, "must be a JSON object"},
		{types.ApplyPatchType, `{}`, "not supported"},
	} {
		p, err := patch.WithResourceVersion(c.patchType, []byte(c.body), "7")
		if err != nil && !strings.Contains(err.Error(), c.want) || err == nil && (string(p.Body) != c.want || p.Type != c.patchType) {
			t.Errorf("%s: got %s and %v, want %s", c.body, p, err, c.want)
		}
	}
}
