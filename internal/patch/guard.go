package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// WithResourceVersion adds a resourceVersion precondition to a user's patch. A resourceVersion that
// the patch already has takes precedence.
func WithResourceVersion(patchType types.PatchType, body []byte, resourceVersion string) (Patch, error) {
	switch patchType {
	case types.JSONPatchType:
		var ops []json.RawMessage
		if err := json.Unmarshal(body, &ops); err != nil {
			return Patch{}, malformed("a JSON patch must be a list of operations", body)
		}
		return Patch{patchType, encode(append([]json.RawMessage{encode(precondition(resourceVersion))}, ops...))}, nil
	case types.MergePatchType, types.StrategicMergePatchType:
		var fields map[string]any
		if err := utiljson.Unmarshal(body, &fields); err != nil {
			return Patch{}, malformed("a merge patch must be a JSON object", body)
		}
		return Patch{patchType, mergeWithPrecondition(fields, resourceVersion).Body}, nil
	}
	return Patch{}, fmt.Errorf("patch type %q is not supported: use a JSON, merge or strategic merge patch, or Apply", patchType)
}

// malformed leaves out the decoder's error, which quotes from what may be a Secret.
func malformed(rule string, body []byte) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(json.RawMessage))); ok {
		return fmt.Errorf("%s: it has a syntax error at byte %d", rule, syntax.Offset)
	}
	return errors.New(rule)
}

func mergeWithPrecondition(fields map[string]any, resourceVersion string) Patch {
	metadata := map[string]any{}
	given, _ := fields["metadata"].(map[string]any)
	maps.Copy(metadata, given)
	if named, _ := metadata["resourceVersion"].(string); named == "" {
		metadata["resourceVersion"] = resourceVersion
	}
	guarded := map[string]any{}
	maps.Copy(guarded, fields)
	guarded["metadata"] = metadata
	return Patch{types.MergePatchType, encode(guarded)}
}
