package fieldset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// FoldEnv leaves the last of each repeated name in the lists of environment variables in d's
// Body. That one wins in a Pod, but an apply refuses a list that has a key twice.
func (d Desired) FoldEnv() error { return d.foldEnv(make(Path, 0, 12), d.Body) }

func (d Desired) foldEnv(p Path, value any) (err error) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			if env := asList(member); name == "env" && repeatsAName(env) && d.keyedByName(p.Field(name)) {
				if value[name], err = fold(env); err != nil {
					return fmt.Errorf("%s: %w", p.Field(name), err)
				}
			} else if err := d.foldEnv(p.Field(name), member); err != nil {
				return err
			}
		}
	case []any:
		for i := 0; i < len(value) && err == nil; i++ {
			err = d.foldEnv(p.Item(value, i), value[i])
		}
	}
	return err
}

func (d Desired) keyedByName(p Path) bool {
	if d.BuiltIn {
		parent, _ := p.Tail()
		return strings.HasSuffix(strings.ToLower(parent), "containers")
	}
	keys, keyed := d.schemaAt(p).Keys()
	return keyed && slices.Equal(keys, []string{"name"})
}

func textOf(variable any, field string) string {
	text, _ := asMap(variable)[field].(string)
	return text
}

func lastByName(env []any) map[string]int {
	last := make(map[string]int, len(env))
	for i, variable := range env {
		last[textOf(variable, "name")] = i
	}
	return last
}

func repeatsAName(env []any) bool { return len(env) > 1 && len(lastByName(env)) < len(env) }

// fold gives the Pod the same values as env would. $(NAME) means the latest NAME before it,
// so a reference to a variable that is left out is replaced by that variable's value.
func fold(env []any) (kept []any, err error) {
	last, in := lastByName(env), inliner{hidden: map[string]any{}}
	for i, variable := range env {
		name := textOf(variable, "name")
		if text := textOf(variable, "value"); text != "" {
			if asMap(variable)["value"], err = in.inline(text); err != nil {
				return nil, err
			}
		}
		if in.hidden[name] = variable; last[name] == i {
			delete(in.hidden, name)
			kept = append(kept, variable)
		}
	}
	return kept, nil
}

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

// maxInlined bounds what references may add to one list, since each can double it.
const maxInlined = 1 << 20

type inliner struct {
	// hidden has the variables that are left out, while a reference would mean them.
	hidden map[string]any
	added  int
}

func (in *inliner) inline(text string) (_ string, err error) {
	text = reference.ReplaceAllStringFunc(text, func(found string) string {
		name := strings.TrimSuffix(strings.TrimPrefix(found, "$("), ")")
		variable := in.hidden[name]
		switch in.added += len(textOf(variable, "value")); {
		case variable == nil:
			return found
		case asMap(variable)["valueFrom"] != nil:
			err = fmt.Errorf("variable %s is repeated, and $(%[1]s) refers to an earlier one that has valueFrom; rename that one", name)
		case in.added > maxInlined:
			err = fmt.Errorf("variable %s is repeated, and the references to earlier ones come to more than 1 MiB", name)
		default:
			return textOf(variable, "value")
		}
		return ""
	})
	return text, err
}
