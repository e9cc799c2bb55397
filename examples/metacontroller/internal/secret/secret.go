// Package secret keeps the values of Secrets out of errors.
//
// A hook can copy such a value into a child of any kind, and the API server quotes
// objects in some refusals. The library cannot know where that text came from.
package secret

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// minLength spares the values that any sentence holds by chance. To blank those out would give them away.
const minLength = 4

// Is reports whether kind is that of Secrets.
func Is(kind schema.GroupVersionKind) bool { return kind.Group == "" && kind.Kind == "Secret" }

// Hide returns err, with *** in its text for each value of the Secrets among objects.
func Hide(err error, objects []*unstructured.Unstructured) error {
	if err == nil {
		return nil
	}
	text := err.Error()
	var found []string
	for _, obj := range objects {
		if !Is(obj.GroupVersionKind()) {
			continue
		}
		data, _ := obj.Object["data"].(map[string]any)
		for _, value := range data {
			encoded, _ := value.(string)
			found = append(found, slices.DeleteFunc(spellings(encoded), func(s string) bool { return len(s) < minLength || !strings.Contains(text, s) })...)
		}
	}
	if len(found) == 0 {
		return err
	}
	slices.SortFunc(found, func(a, b string) int { return len(b) - len(a) }) // One value can be part of another.
	for _, value := range found {
		text = strings.ReplaceAll(text, value, "***")
	}
	return hidden{text, err}
}

// spellings returns a value in base64, as text, and as Go and JSON quote that text.
func spellings(encoded string) []string {
	decoded, _ := base64.StdEncoding.DecodeString(encoded) // It has passed through a Secret's Go type.
	plain := strings.TrimSpace(string(decoded))
	inGo := strconv.Quote(plain)
	inJSON, _ := json.Marshal(plain) // Any string can be.
	return []string{encoded, plain, inGo[1 : len(inGo)-1], string(inJSON[1 : len(inJSON)-1])}
}

// hidden keeps the class of its cause, which decides about retries.
type hidden struct {
	text  string
	cause error
}

func (h hidden) Error() string { return h.text }

func (h hidden) Unwrap() error { return h.cause }
