package apiserver_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// damage replaces one value, somewhere in a tree, with one that does not belong.
func (g generator) damage(value any) any {
	if g.IntN(8) > 0 {
		switch value := value.(type) {
		case map[string]any:
			if names := slices.Sorted(maps.Keys(value)); len(names) > 0 {
				name := g.one(names...)
				value[name] = g.damage(value[name])
				return value
			}
		case []any:
			if len(value) > 0 {
				i := g.IntN(len(value))
				value[i] = g.damage(value[i])
				return value
			}
		}
	}
	return json.RawMessage(g.one("null", "null", "{}", "[]", "[null]", `{"a":null}`, `""`, `"x"`, "-1", "1e99", "true"))
}

// A request runs in its caller's goroutine, so a panic would end the user's test.
func TestMalformedBodiesCauseNoPanicAndBreakNoObject(t *testing.T) {
	_, c := inMemory(t, apiserver.Options{})
	g, gadget := generator{rand.New(rand.NewPCG(*firstSeed, 0))}, gadgets{"malformed.test"}
	others := [][2]string{
		{pods + "/a", object("v1", "Pod", "name: a", "spec: "+fullPodSpec)}, {jobs + "/a", job("name: a", "")}, {statefulSets + "/a", statefulSet("name: a", "")},
		{gadget.crd(), gadget.definition(crdVersion("v1", true, "a: {type: array, items: {type: string}, default: [x]}, b: {type: object, additionalProperties: {type: string}}"))},
		{gadget.path("v1") + "/a", gadget.object("v1", "name: a", "a: [b], b: {c: d}")},
	}
	for range 750 * *seeds {
		s := g.step()
		if g.IntN(2) == 0 {
			other := others[g.IntN(len(others))]
			s = step{http.MethodPatch, other[0], "?fieldManager=m", g.one(applyPatch, mergePatch, strategicPatch), other[1]}
		}
		var tree any
		check(t, yaml.Unmarshal([]byte(s.body), &tree))
		body, err := json.Marshal(g.damage(tree))
		check(t, err)
		s.body = string(body)
		c.do(s.method, s.path(), s.contentType, s.body)
		if r := c.get(s.object); r.code != http.StatusOK && r.code != http.StatusNotFound {
			t.Fatalf("after %s: %s", s, r)
		}
	}
}
