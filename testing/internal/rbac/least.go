package rbac

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// verbOrder is the customary one.
var verbOrder = []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"}

// Least returns the value of "rules" that grants what was needed, as YAML.
func (l *Ledger) Least() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.uses) == 0 {
		return "rules: []\n"
	}
	var everywhere, local []use
	for u := range l.uses {
		switch {
		case l.hasWider(u):
		case u.local:
			local = append(local, u)
		default:
			everywhere = append(everywhere, u)
		}
	}
	text := "rules:\n" + rules(everywhere)
	if len(local) > 0 {
		text += "  # A Role is enough for the rest.\n" + rules(local)
	}
	return text
}

func (l *Ledger) hasWider(u use) bool {
	wider := []use{{u.Permission, false, ""}, {u.Permission, false, u.name}, {u.Permission, u.local, ""}}
	return slices.ContainsFunc(wider, func(w use) bool { return w != u && l.uses[w] })
}

// rules joins verbs, then names, then resources, wherever all else is equal.
func rules(uses []use) string {
	type rule struct{ group, resources, names, verbs string }
	verbs := map[rule][]string{}
	for _, u := range uses {
		key := rule{group: u.Group, resources: u.Resource, names: u.name}
		verbs[key] = append(verbs[key], u.Verb)
	}
	names := map[rule][]string{}
	for key, list := range verbs {
		slices.SortFunc(list, func(a, b string) int { return slices.Index(verbOrder, a) - slices.Index(verbOrder, b) })
		name := key.names
		key.names, key.verbs = "", flow(list...)
		names[key] = append(names[key], name)
	}
	resources := map[rule][]string{}
	for key, list := range names {
		// The verbs for all names differ from those for any one, so "" stands alone.
		if slices.Sort(list); list[0] != "" {
			key.names = flow(list...)
		}
		resource := key.resources
		key.resources = ""
		resources[key] = append(resources[key], resource)
	}
	for _, list := range resources {
		slices.Sort(list)
	}
	var text strings.Builder
	for _, r := range slices.SortedFunc(maps.Keys(resources), func(a, b rule) int {
		return cmp.Or(cmp.Compare(a.group, b.group), slices.Compare(resources[a], resources[b]), cmp.Compare(a.names, b.names))
	}) {
		fmt.Fprintf(&text, "  - apiGroups: %s\n    resources: %s\n", flow(r.group), flow(resources[r]...))
		if r.names != "" {
			fmt.Fprintf(&text, "    resourceNames: %s\n", r.names)
		}
		fmt.Fprintf(&text, "    verbs: %s\n", r.verbs)
	}
	return text.String()
}

var (
	word = regexp.MustCompile(`^[a-z][-a-z0-9./]*$`)
	// notText are the words that YAML 1.1 reads as something else.
	notText = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// flow returns a YAML sequence on one line.
func flow(items ...string) string {
	quoted := slices.Clone(items)
	for i, item := range items {
		if !word.MatchString(item) || slices.Contains(notText, item) {
			quoted[i] = strconv.Quote(item)
		}
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}
