package protocol

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// Doubt is a sign that an answer leaves things out by mistake.
//
// The protocol takes a missing list for an empty one, and loose decoding passes over
// unknown fields. Working hooks rely on each. Together they would make a wish to delete
// every child out of any JSON object, such as a gateway's {"error": "..."}.
type Doubt struct {
	hook *Hook
	sign string
}

// Refuse returns the hook's Error for a doubtful answer that leads to a loss, such as "delete Pod a".
func (d *Doubt) Refuse(loss string) error {
	return d.hook.Blame(fmt.Errorf("the answer %s, and acting on it would %s; if that is meant, send only the protocol's fields, each once", d.sign, loss))
}

// doubt returns nil if there is no sign.
func (h *Hook) doubt(sign string) *Doubt {
	if sign == "" {
		return nil
	}
	return &Doubt{h, sign}
}

// layout names the fields of one kind of answer.
type layout struct {
	list   string
	others []string
}

var (
	compositeLayout = layout{"children", []string{"status", "resyncAfterSeconds", "finalized"}}
	decoratorLayout = layout{"attachments", []string{"status", "resyncAfterSeconds", "finalized", "labels", "annotations"}}
	customizeLayout = layout{list: "relatedResources"}
)

// sign returns what is suspect about a body that has been decoded, or "". It quotes no
// value. lapses are the unknown and repeated fields. final is set if the answer ends
// finalization, for which hooks often give no list.
func (l layout) sign(body []byte, lapses []error, final bool) string {
	for _, lapse := range lapses {
		if field, ok := lapse.(kjson.FieldError); ok && field.FieldPath() == l.list { //nolint:errorlint // The decoder does not wrap these.
			return fmt.Sprintf("has %q twice", l.list)
		}
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(trim(body)))
	decoder.UseNumber()
	_ = decoder.Decode(&fields) // It is known to be an object.
	listed := fields[l.list] != nil
	if status, _ := fields["status"].(map[string]any); !listed && listsObjects(status[l.list]) {
		return fmt.Sprintf(`has %q inside "status"`, l.list)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		members, _ := fields[name].(map[string]any)
		switch value := fields[name]; {
		case name == l.list || slices.Contains(l.others, name):
		case strings.EqualFold(name, "error") || strings.EqualFold(name, "errors"):
			if !blank(value) {
				return fmt.Sprintf("reports a failure in the unknown field %q", name)
			}
		case listsObjects(value) || slices.ContainsFunc(slices.Collect(maps.Values(members)), listsObjects):
			return fmt.Sprintf("lists objects in the unknown field %.60q", name)
		case !listed && !final:
			return fmt.Sprintf("has the unknown field %.60q and no list %q", name, l.list)
		}
	}
	return ""
}

// listsObjects reports whether value is a list with a manifest or a rule for related objects in it.
func listsObjects(value any) bool {
	items, _ := value.([]any)
	return slices.ContainsFunc(items, func(item any) bool {
		fields, _ := item.(map[string]any)
		return fields["apiVersion"] != nil && (fields["metadata"] != nil || fields["resource"] != nil)
	})
}

// blank reports whether value is how some language says "no error".
func blank(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any: // JavaScript encodes an Error as {}.
		return false
	}
	return value == nil || value == "" || value == false || value == json.Number("0")
}
