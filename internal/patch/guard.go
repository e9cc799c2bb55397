package patch

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// Guard returns a user's patch, made to apply only at the given version. A
// resourceVersion that the patch names itself stands.
func Guard(patchType types.PatchType, body []byte, version string) (Patch, error) {
	switch patchType {
	case types.JSONPatchType:
		var ops []json.RawMessage
		if err := json.Unmarshal(body, &ops); err != nil {
			return Patch{}, malformed("a JSON patch must be a list of operations", body)
		}
		return Patch{patchType, encode(append([]json.RawMessage{encode(versionGuard(version))}, ops...))}, nil
	case types.MergePatchType, types.StrategicMergePatchType:
		var fields map[string]any
		if err := utiljson.Unmarshal(body, &fields); err != nil {
			return Patch{}, malformed("a merge patch must be a JSON object", body)
		}
		return Patch{patchType, guardedMerge(fields, version).Body}, nil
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

func guardedMerge(fields map[string]any, version string) Patch {
	metadata := map[string]any{}
	given, _ := fields["metadata"].(map[string]any)
	maps.Copy(metadata, given)
	if named, _ := metadata["resourceVersion"].(string); named == "" {
		metadata["resourceVersion"] = version
	}
	guarded := map[string]any{}
	maps.Copy(guarded, fields)
	guarded["metadata"] = metadata
	return Patch{types.MergePatchType, encode(guarded)}
}
