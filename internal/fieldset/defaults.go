package fieldset

import (
	"maps"
	"reflect"
	"slices"

	"github.com/evenkeel-dev/evenkeel/internal/openapi"
)

// builtInDefault returns what the server adds inside an atomic value of a built-in kind, or puts in
// an empty list, by the last two members of its path. OpenAPI has few of these, since Go code sets them.
func builtInDefault(p Path) (value any, ok bool) {
	switch parent, field := p.Tail(); parent + "." + field {
	case "fieldRef.apiVersion", "volumeClaimTemplates.apiVersion":
		return "v1", true
	case "volumeClaimTemplates.kind":
		return "PersistentVolumeClaim", true
	case "volumeClaimTemplates.status":
		return map[string]any{"phase": "Pending"}, true
	case "resourceFieldRef.divisor":
		return "0", true
	case "spec.volumeMode":
		return "Filesystem", true
	case "ports.protocol":
		return "TCP", true
	case "ports.name":
		return "", true
	case "roleRef.apiGroup", "subjects.apiGroup":
		return "rbac.authorization.k8s.io", true
	case "rules.scope", "resourceRules.scope", "excludeResourceRules.scope":
		return "*", true
	case "serviceAccountToken.expirationSeconds":
		return int64(3600), true
	case "exactly.allocationMode", "firstAvailable.allocationMode":
		return "ExactCount", true
	case "exactly.count", "firstAvailable.count":
		return int64(1), true
	case "matchConstraints.matchPolicy", "matchResources.matchPolicy":
		return "Equivalent", true
	case "matchConstraints.namespaceSelector", "matchConstraints.objectSelector", "matchResources.namespaceSelector", "matchResources.objectSelector":
		return map[string]any{}, true
	case "spec.volumeLifecycleModes":
		return []any{"Persistent"}, true
	case "spec.metrics":
		target := map[string]any{"type": "Utilization", "averageUtilization": int64(80)}
		return []any{map[string]any{"type": "Resource", "resource": map[string]any{"name": "cpu", "target": target}}}, true
	case "onPodConditions.status":
		return "True", true
	}
	return nil, false
}

func isBuiltInDefault(p Path, value any) bool {
	want, ok := builtInDefault(p)
	return ok && reflect.DeepEqual(want, value)
}

// WithDefaults returns body with the defaults that a CRD adds inside values that are owned whole.
// The two share what is the same. changed is false if there are none.
func WithDefaults(body map[string]any, schema *openapi.Schema) (_ map[string]any, changed bool) {
	filled, changed := withDefaults(body, schema, false)
	return asMap(filled), changed
}

func withDefaults(value any, schema *openapi.Schema, atomic bool) (_ any, changed bool) {
	if schema == nil || schema.Ref != "" { // Only metadata is a reference, and its defaults are never set.
		return value, false
	}
	switch value := value.(type) {
	case map[string]any:
		atomic = atomic || !schema.Granular()
		set := func(name string, member any) {
			if !changed {
				value, changed = maps.Clone(value), true
			}
			value[name] = member
		}
		if atomic {
			for name, property := range schema.Properties {
				if _, named := value[name]; !named && property != nil && property.RawDefault != nil {
					fallback, _ := property.Default()
					set(name, fallback)
				}
			}
		}
		for name, member := range value {
			if filled, ok := withDefaults(member, schema.Property(name), atomic); ok {
				set(name, filled)
			}
		}
		return value, changed
	case []any:
		_, keyed := schema.Keys()
		for i, item := range value {
			if filled, ok := withDefaults(item, schema.Item(), atomic || !keyed); ok {
				if !changed {
					value, changed = slices.Clone(value), true
				}
				value[i] = filled
			}
		}
		return value, changed
	}
	return value, false
}
