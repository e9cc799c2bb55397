package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/api"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/form"
	"github.com/evenkeel-dev/evenkeel/examples/metacontroller/internal/resource"
)

// maxResyncSeconds keeps a huge number from overflowing into a negative one.
const maxResyncSeconds = 1e9

// Answer is what a sync or finalize hook said.
type Answer struct {
	// Status is nil if the hook gave none.
	Status   map[string]any
	Children []*form.Form
	// In Labels and Annotations, nil removes a key.
	Labels, Annotations map[string]*string
	// ResyncAfter is 0 if the hook asked for no further pass.
	ResyncAfter time.Duration
	Finalized   bool
	// Tutorial is set if the children came as an object of lists.
	Tutorial bool
	// Doubt is nil unless the answer may leave children out by mistake.
	Doubt *Doubt
	// bare is set if the object of lists had no keys.
	bare bool
}

// UsualMethod is the update method for the kinds that name none.
func (a *Answer) UsualMethod() api.Method {
	if a.Tutorial {
		return api.InPlace
	}
	return api.OnDelete
}

type sharedFields struct {
	Status             map[string]any `json:"status"`
	ResyncAfterSeconds float64        `json:"resyncAfterSeconds"`
	Finalized          bool           `json:"finalized"`
}

// decode also returns the unknown and repeated fields.
func (r Request) decode(body []byte) (_ *Answer, lapses []error, err error) {
	var composite struct {
		sharedFields
		Children json.RawMessage `json:"children"`
	}
	var decorator struct {
		sharedFields
		Attachments json.RawMessage    `json:"attachments"`
		Labels      map[string]*string `json:"labels"`
		Annotations map[string]*string `json:"annotations"`
	}
	target, shared, children, name := any(&composite), &composite.sharedFields, &composite.Children, "children"
	if r.Decorator {
		target, shared, children, name = &decorator, &decorator.sharedFields, &decorator.Attachments, "attachments"
	}
	if lapses, err = unmarshal(body, target); err != nil {
		return nil, nil, err
	}
	a := &Answer{Labels: decorator.Labels, Annotations: decorator.Annotations, Finalized: shared.Finalized}
	if shared.Status != nil {
		a.Status = form.Clean(shared.Status).(map[string]any)
	}
	if seconds := shared.ResyncAfterSeconds; seconds > 0 {
		a.ResyncAfter = max(time.Duration(min(seconds, maxResyncSeconds)*float64(time.Second)), time.Millisecond)
	}
	if err := a.checkMetadata(); err != nil {
		return nil, nil, err
	}
	var value any
	if len(*children) > 0 {
		if err := kjson.UnmarshalCaseSensitivePreserveInts(*children, &value); err != nil {
			return nil, nil, fmt.Errorf("%s holds a number that is out of range", name) // Nothing else can be wrong, and err quotes it.
		}
	}
	if lists, ok := value.(map[string]any); ok && !r.Decorator {
		return a, lapses, a.addLists(lists, r.Children)
	}
	return a, lapses, a.add(name, value)
}

// checkMetadata quotes keys but no value, which may come from a Secret.
func (a *Answer) checkMetadata() error {
	labels := present(a.Labels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if problems := append(validation.IsQualifiedName(key), validation.IsValidLabelValue(labels[key])...); len(problems) > 0 {
			return fmt.Errorf("labels[%q]: %s", key, strings.Join(problems, "; "))
		}
	}
	return apivalidation.ValidateAnnotations(present(a.Annotations), field.NewPath("annotations")).ToAggregate()
}

func present(changes map[string]*string) map[string]string {
	values := map[string]string{}
	for key, value := range changes {
		if value != nil {
			values[key] = *value
		}
	}
	return values
}

func (a *Answer) add(path string, value any) error {
	items, ok := value.([]any)
	if !ok && value != nil {
		return fmt.Errorf("%s is %s, not a list", path, describe(value))
	}
	for i, item := range items {
		fields, ok := item.(map[string]any)
		if !ok {
			return fmt.Errorf("%s[%d] is %s, not an object", path, i, describe(item))
		}
		child, err := form.Parse(fields)
		if err != nil {
			return fmt.Errorf("%s[%d]: %w", path, i, err)
		}
		a.Children = append(a.Children, child)
	}
	return nil
}

// addLists flattens the tutorial's form.
func (a *Answer) addLists(lists map[string]any, declared []resource.Group) error {
	a.Tutorial, a.bare = true, len(lists) == 0
	for _, key := range slices.Sorted(maps.Keys(lists)) {
		before := len(a.Children)
		if err := a.add(fmt.Sprintf("children[%q]", key), lists[key]); err != nil {
			return fmt.Errorf("children should be a list, and %w", err)
		}
		// Otherwise any stray object would pass for a wish to delete every child.
		if len(a.Children) == before && !slices.ContainsFunc(declared, func(g resource.Group) bool { return pluralKey(g) == key }) {
			return fmt.Errorf("children should be a list, and its key %q is no <plural>.<apiVersion> of a declared kind", key)
		}
	}
	return nil
}

func describe(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case map[string]any:
		return "an object"
	case []any:
		return "a list"
	case string:
		return "a string"
	case bool:
		return "a boolean"
	}
	return "a number"
}

// unmarshal quotes no value of the body, which may hold a Secret. It returns the
// unknown and repeated fields.
func unmarshal(body []byte, into any) (lapses []error, err error) {
	body = trim(body)
	lapses, err = kjson.UnmarshalStrict(body, into)
	isSyntax, offset := kjson.SyntaxErrorOffset(err)
	mismatch, isMismatch := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case len(body) == 0:
		return nil, errors.New("the answer is empty, not a JSON object")
	case isSyntax:
		return nil, fmt.Errorf("the answer is not JSON in UTF-8, at byte %d of %d", offset, len(body))
	case body[0] != '{':
		return nil, errors.New("the answer is not a JSON object")
	case isMismatch:
		name := strings.TrimPrefix(mismatch.Field, "sharedFields.")
		if strings.HasPrefix(mismatch.Value, "number ") { // The number itself follows.
			return nil, fmt.Errorf("%s holds a number that is out of range", name)
		}
		return nil, fmt.Errorf("%s cannot be a JSON %s", name, mismatch.Value)
	}
	return lapses, err
}

// trim removes white space and a byte order mark.
func trim(body []byte) []byte { return bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))) }
