package fieldset

import (
	"crypto/sha256"
	"encoding/json"
	"reflect"
	"slices"
)

// Desired is the content of one server-side apply, without the fields that identify the object.
type Desired struct {
	// Body is what is sent.
	Body map[string]any
	// Values is Body after a round trip through the Go type, so that it is comparable with a
	// cached object. It is nil if the Go type cannot hold all of Body.
	Values map[string]any
	// BuiltIn is set for the kinds whose defaults builtInDefault knows.
	BuiltIn bool
	// Schema, if set, gives the defaults of a custom kind. It may return nil.
	Schema func() *Schema
}

// Satisfied reports whether applying d would change nothing: owned is exactly the paths
// of d, and live, in the form that [Named] returns, has the same value at each.
func (d Desired) Satisfied(owned *Owned, live map[string]any) bool {
	if owned == nil || d.Values == nil || len(owned.fields) == 0 || !owned.covers(d.Body) {
		return false
	}
	c := comparison{builtIn: d.BuiltIn}
	if c.equalWithin(owned, "", d.Values, live) {
		return true
	}
	want, got := owned.project(d.Values), owned.project(live)
	// The schema costs a request, so it is fetched only if defaults could explain every difference.
	return !d.BuiltIn && d.Schema != nil && comparison{anyExtra: true}.equal("", nil, want, got) && c.equal("", d.Schema(), want, got)
}

// comparison decides whether an extra field inside an atomic value is a default that the
// server has added, or one that we applied before and no longer want.
type comparison struct{ builtIn, anyExtra bool }

// equalWithin is equal, with no schema, for the parts that o owns. It avoids allocating their projections.
func (c comparison) equalWithin(o *Owned, name string, want, live any) bool {
	switch {
	case len(o.fields) > 0:
		want, _ := want.(map[string]any)
		live, _ := live.(map[string]any)
		for field, child := range o.fields {
			if !c.equalWithin(child, field, want[field], live[field]) {
				return false
			}
		}
		return true
	case len(o.items) > 0:
		wantList, _ := want.([]any)
		liveList, _ := live.([]any)
		nodes := o.assign(wantList)
		if !slices.Equal(nodes, o.assign(liveList)) {
			return c.equal(name, nil, o.project(want), o.project(live))
		}
		for i, child := range nodes {
			if child != nil && !c.equalWithin(child, name, wantList[i], liveList[i]) {
				return false
			}
		}
		return true
	}
	return c.equal(name, nil, want, live)
}

func (c comparison) equal(name string, schema *Schema, want, live any) bool {
	switch want := want.(type) {
	case map[string]any:
		live, ok := live.(map[string]any)
		for field, value := range want {
			ok = ok && c.equal(field, schema.property(field), value, live[field])
		}
		for field, value := range live {
			if _, named := want[field]; !named {
				ok = ok && (c.anyExtra || c.builtIn && builtInDefault(name, field, value) || c.isDefault(schema.property(field), value))
			}
		}
		return ok
	case []any:
		live, ok := live.([]any)
		ok = ok && len(live) == len(want)
		for i := range want {
			ok = ok && c.equal(name, schema.item(), want[i], live[i])
		}
		return ok
	}
	return reflect.DeepEqual(want, live)
}

func (c comparison) isDefault(schema *Schema, value any) bool {
	want, ok := schema.defaultValue()
	return ok && c.equal("", schema, want, value)
}

// builtInDefault reports whether the server adds this field by default.
func builtInDefault(parent, field string, value any) bool {
	switch parent + "." + field {
	case "fieldRef.apiVersion", "volumeClaimTemplates.apiVersion":
		return value == "v1"
	case "volumeClaimTemplates.kind":
		return value == "PersistentVolumeClaim"
	case "volumeClaimTemplates.status":
		return reflect.DeepEqual(value, map[string]any{"phase": "Pending"})
	case "resourceFieldRef.divisor":
		return value == "0"
	case "spec.volumeMode":
		return value == "Filesystem"
	case "ports.protocol":
		return value == "TCP"
	case "ports.name":
		return value == ""
	case "roleRef.apiGroup", "subjects.apiGroup":
		return value == "rbac.authorization.k8s.io"
	case "rules.scope", "resourceRules.scope", "excludeResourceRules.scope":
		return value == "*"
	case "serviceAccountToken.expirationSeconds":
		return value == int64(3600)
	case "onPodConditions.status":
		return value == "True"
	}
	return false
}

// Fingerprint identifies a request together with its result.
type Fingerprint [sha256.Size]byte

// Fingerprint hashes d and the owned part of live. If admission mutates what d sets, d is never satisfied.
// But while the fingerprint is what it was after the last apply, another apply would give the same result.
func (d Desired) Fingerprint(owned *Owned, live map[string]any) Fingerprint {
	var part any
	if owned != nil {
		part = owned.project(live)
	}
	return d.At(part)
}

// At hashes d and any JSON value, such as a resourceVersion.
func (d Desired) At(value any) Fingerprint {
	data, _ := json.Marshal([]any{d.Body, value}) // Both came from JSON.
	return sha256.Sum256(data)
}
