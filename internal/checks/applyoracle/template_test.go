package applyoracle

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

// object is the JSON form of an API object, or of a part of one.
type object = map[string]any

// templates are YAML files with choices in them, by their path below testdata:
//
//	key*: value    may be left out
//	key~: value    seldom differs within one history; for immutable fields
//	+label: map    is merged into the map around it
//	+zero: map     likewise, with optional zero values, which a Go type cannot name; typed objects make the simplest choices
//	!one [a, b]    a or b
//	!some [a, b]   any of the items, or none, in this order or the reverse
//	!first [a, b]  like !some, but always with a
//	!use path      another file
type templates map[string]*yaml.Node

func readTemplates(t *testing.T) templates {
	t.Helper()
	names, err := filepath.Glob("testdata/*/*.yaml")
	check(t, err)
	all := templates{}
	for _, name := range names {
		text, err := os.ReadFile(name)
		check(t, err)
		var document yaml.Node
		if err := yaml.Unmarshal(text, &document); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		all[strings.TrimSuffix(strings.TrimPrefix(filepath.ToSlash(name), "testdata/"), ".yaml")] = document.Content[0]
	}
	return all
}

// chooser picks one of n alternatives for the choice at a place in a template. 0 is the simplest.
type chooser func(place string, n int) int

func (ts templates) expand(name string, choose chooser) any {
	if ts[name] == nil {
		panic("no template " + name)
	}
	return expansion{ts, choose}.value(ts[name], "")
}

type expansion struct {
	templates templates
	choose    chooser
}

func (e expansion) value(n *yaml.Node, place string) any {
	switch {
	case n.Kind == yaml.AliasNode:
		return e.value(n.Alias, place)
	case n.Tag == "!use":
		return e.templates.expand(n.Value, func(inner string, n int) int { return e.choose(place+inner, n) })
	case n.Tag == "!one":
		i := e.choose(place+"|", len(n.Content))
		return e.value(n.Content[i], fmt.Sprint(place, "|", i))
	case n.Kind == yaml.SequenceNode:
		return e.list(n, place)
	case n.Kind == yaml.MappingNode:
		return e.mapping(n, place)
	}
	var scalar any
	if err := n.Decode(&scalar); err != nil {
		panic(fmt.Sprintf("%s: %v", place, err))
	}
	if number, ok := scalar.(int); ok {
		return int64(number)
	}
	return scalar
}

func (e expansion) list(n *yaml.Node, place string) []any {
	items, drawn := []any{}, n.Tag == "!some" || n.Tag == "!first"
	for i, item := range n.Content {
		at := fmt.Sprint(place, "/", i)
		if !drawn || n.Tag == "!first" && i == 0 || e.choose(at+"?", 2) == 1 {
			items = append(items, e.value(item, at))
		}
	}
	if drawn && len(items) > 1 && e.choose(place+"/reverse", 4) == 3 {
		slices.Reverse(items)
	}
	return items
}

func (e expansion) mapping(n *yaml.Node, place string) object {
	fields := object{}
	for pair := range slices.Chunk(n.Content, 2) {
		key := pair[0].Value
		at := place + "/" + key
		if strings.HasSuffix(key, "*") && e.choose(at, 5) < 3 {
			continue
		}
		if value := e.value(pair[1], at); strings.HasPrefix(key, "+") {
			maps.Copy(fields, value.(object))
		} else {
			fields[strings.TrimRight(key, "~*")] = value
		}
	}
	return fields
}
