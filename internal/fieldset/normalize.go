package fieldset

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Normalize removes from body what only the server sets, and what identifies the
// object rather than describes it.
func Normalize(body map[string]any, kind schema.GroupVersionKind) error {
	for _, name := range [...]string{"apiVersion", "kind", "status"} {
		delete(body, name)
	}
	metadata := object.Section(body, "metadata")
	for name := range metadata {
		switch name {
		case "labels", "annotations", "finalizers", "ownerReferences":
		default:
			delete(metadata, name)
		}
	}
	if len(metadata) == 0 {
		delete(body, "metadata")
	}
	if kind.Group == "" && kind.Kind == "Secret" {
		return foldStringData(body)
	}
	return nil
}

// foldStringData is needed because the server records stringData as owned but
// stores data, so a key dropped from stringData would stay for ever.
func foldStringData(secret map[string]any) error {
	for _, name := range [...]string{"data", "stringData"} {
		pairs, isMap := secret[name].(map[string]any)
		if !isMap && secret[name] != nil {
			return fmt.Errorf("%s is not a map of strings", name)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			if _, isText := pairs[key].(string); !isText { // The error leaves out the value, which is secret.
				return fmt.Errorf("%s.%s is not a string; in YAML, put it in quotes", name, key)
			}
		}
	}
	plain, _ := secret["stringData"].(map[string]any)
	for key, value := range plain {
		object.Section(secret, "data")[key] = base64.StdEncoding.EncodeToString([]byte(value.(string)))
	}
	delete(secret, "stringData")
	return nil
}
