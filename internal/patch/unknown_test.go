package patch_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// table is a Go type that lacks the field "secret" of its rules and of their backends.
type table struct {
	Rules []rule `json:"rules,omitempty"`
}

type rule struct {
	Name     string `json:"name,omitempty"`
	Type     string `json:"type,omitempty"`
	Host     string `json:"host,omitempty"`
	Port     int    `json:"port,omitempty"`
	Backends []rule `json:"backends,omitempty"`
	// Secret is the oracle: an edit carries it along, and the patch never sees it.
	Secret string `json:"-"`
}

// storedRules has each zero port spelled out, which is no unknown field.
func storedRules(rules []rule) (list []any) {
	for _, r := range rules {
		stored := fields(r)
		stored["port"] = int64(r.Port)
		if r.Secret != "" {
			stored["secret"] = r.Secret
		}
		if len(r.Backends) > 0 {
			stored["backends"] = storedRules(r.Backends)
		}
		list = append(list, stored)
	}
	return list
}

// secrets maps the place of each unknown field to its value.
func secrets(path string, rules any, found map[string]any) map[string]any {
	list, _ := rules.([]any)
	for i, item := range list {
		place, stored := fmt.Sprint(path, "/", i), item.(map[string]any)
		if stored["secret"] != nil {
			found[place] = stored["secret"]
		}
		secrets(place, stored["backends"], found)
	}
	return found
}

// editor makes and changes rules. Ports and types repeat; no host or name is used twice.
type editor struct {
	*rand.Rand
	named, withSecrets bool
	words              int
}

func (e *editor) word() string { e.words++; return fmt.Sprint("w", e.words) }

func (e *editor) rules(depth int) (rules []rule) {
	for range e.IntN(5 - 2*depth) {
		r := e.rule()
		if e.withSecrets && e.IntN(3) > 0 {
			r.Secret = e.word()
		}
		r.Backends = e.rules(depth + 1)
		rules = append(rules, r)
	}
	return rules
}

func (e *editor) rule() rule {
	r := rule{Host: e.word(), Port: e.IntN(3), Type: []string{"", "HTTP", "TCP"}[e.IntN(3)]}
	if e.named {
		r.Name = e.word()
	}
	return r
}

// The sorts of edit. Any one of the first four, on its own, is unambiguous.
const (
	add = iota
	remove
	reorder
	setPort
	setString
	nested
	sorts
)

func (e *editor) edit(rules []rule, sort int) []rule {
	rules = slices.Clone(rules)
	if sort == add || len(rules) == 0 {
		return slices.Insert(rules, e.IntN(len(rules)+1), e.rule())
	}
	switch i := e.IntN(len(rules)); sort {
	case remove:
		return slices.Delete(rules, i, i+1)
	case reorder:
		e.Shuffle(len(rules), reflect.Swapper(rules))
	case setPort:
		rules[i].Port = e.IntN(3)
	case setString:
		if field := e.IntN(3); field == 0 {
			rules[i].Type = e.rule().Type
		} else if field == 1 || !e.named {
			rules[i].Host = e.word()
		} else {
			rules[i].Name = e.word()
		}
	case nested:
		rules[i].Backends = e.edit(rules[i].Backends, e.IntN(nested))
	}
	return rules
}

func TestAnUnknownFieldStaysOnItsItemOrItsLossIsReported(t *testing.T) {
	losses := 0
	for seed := range uint64(2 * seeds) {
		e := &editor{Rand: rand.New(rand.NewPCG(seed, 2)), named: seed%2 == 0, withSecrets: seed%5 > 0}
		before := e.rules(0)
		after, sort, mixed := before, e.IntN(sorts), e.IntN(3) > 0
		for range 1 + e.IntN(4) {
			if mixed {
				sort = e.IntN(sorts)
			} else if sort == remove && len(after) == 0 {
				break
			}
			after = e.edit(after, sort)
		}
		stored, from, to := map[string]any{"metadata": map[string]any{"resourceVersion": "1"}}, fields(table{before}), fields(table{after})
		if len(before) > 0 {
			stored["rules"] = storedRules(before)
		}
		against, loss := patch.Against(patch.Stored{Fields: stored, GoType: reflect.TypeFor[*table]()}, from, to, "7")
		if loss != nil {
			if losses++; !e.withSecrets || !mixed && sort <= setPort {
				t.Fatalf("seed %d: needlessly, %v\nstored %s\nwanted %s", seed, loss, text(stored), text(to))
			}
		}
		check := func(p patch.Patch, mayLose bool) {
			data, err := applied(stored, p)
			if err != nil {
				t.Fatalf("seed %d: %s does not apply to %s: %v", seed, p.Body, text(stored), err)
			}
			got, want := secrets("", decode[map[string]any](string(data))["rules"], map[string]any{}), secrets("", storedRules(after), map[string]any{})
			ok := text(decode[table](string(data))) == text(table{after}) && (mayLose || len(got) == len(want))
			for place, secret := range got {
				ok = ok && want[place] == secret
			}
			if !ok {
				t.Fatalf("seed %d:\nstored %s\nwanted %s\npatch  %s\ngot    %s", seed, text(stored), text(storedRules(after)), p.Body, data)
			}
		}
		check(against, loss != nil)
		if p, ok := patch.Between(from, to, "7"); ok {
			check(p, false)
		}
		stored["metadata"].(map[string]any)["uid"] = "u"
		if p, ok := patch.InPlace(from, to, "u"); ok {
			check(p, false)
		}
	}
	if losses < seeds/20 {
		t.Errorf("only %d edits were ambiguous", losses)
	}
}

func TestItemsThatOnlyNumbersTellApartAreNotGuessedAt(t *testing.T) {
	stored := fields(decode[any](`{"rules":[{"host":"a","port":80},{"host":"a","port":81,"secret":"s"}]}`))
	from, to := table{[]rule{{Host: "a", Port: 80}, {Host: "a", Port: 81}}}, table{[]rule{{Host: "a", Port: 81}, {Host: "a", Port: 82}}}
	if p, loss := patch.Against(patch.Stored{Fields: stored}, fields(from), fields(to), "7"); loss == nil || strings.Contains(string(p.Body), "secret") {
		t.Errorf("got %s, and the loss %v", p.Body, loss)
	}
}

func TestAStructThatIsOmittedKeepsItsUnknownFields(t *testing.T) {
	type document struct {
		Detail detail `json:"detail,omitzero"`
		Rules  []rule `json:"rules"`
	}
	for _, size := range []int{0, 1} {
		stored := fields(decode[any](fmt.Sprintf(`{"metadata":{"resourceVersion":"1"},"detail":{"size":%d,"secret":"s"},"rules":[{"name":"a"}]}`, size)))
		from, to := fields(document{detail{Size: size}, []rule{{Name: "a"}}}), fields(document{detail{Size: 1 - size}, []rule{{Name: "a", Port: 1}}})
		p, ok := patch.Between(from, to, "7")
		if !ok {
			p, _ = patch.Against(patch.Stored{Fields: stored, GoType: reflect.TypeFor[document]()}, from, to, "7")
		}
		if data, err := applied(stored, p); err != nil || !strings.Contains(string(data), "secret") || decode[document](string(data)).Detail.Size != 1-size {
			t.Errorf("from size %d: got %s, %v", size, data, err)
		}
	}
}

func TestTheCostOfAChangeIsLinearInTheLengthOfAList(t *testing.T) {
	for name, item := range map[string]func(i, version int) rule{
		"no key":   func(i, version int) rule { return rule{Host: fmt.Sprint(i), Type: fmt.Sprint(version)} },
		"renamed":  func(i, version int) rule { return rule{Name: fmt.Sprint(i, version)} },
		"reversed": func(i, version int) rule { return rule{Host: fmt.Sprint(i * (1 - 2*(version%2)))} },
		"twins":    func(i, version int) rule { return rule{Port: (i + version) % 3} },
	} {
		allocations := func(n int) float64 {
			var versions [3]map[string]any
			for version := range versions {
				var v table
				for i := range n {
					v.Rules = append(v.Rules, item(i-n/2, version))
				}
				versions[version] = fields(v)
			}
			return testing.AllocsPerRun(1, func() {
				patch.InPlace(versions[0], versions[1], "u")
				patch.Between(versions[0], versions[1], "7")
				patch.Against(patch.Stored{Fields: versions[0]}, versions[0], versions[1], "7")
				patch.Rebase(versions[0], versions[1], versions[2])
			})
		}
		if small, large := allocations(100), allocations(1000); large > 20*small {
			t.Errorf("%s: %.0f allocations for 100 items, %.0f for 1,000", name, small, large)
		}
	}
}
