package fieldset

import "k8s.io/apimachinery/pkg/api/resource"

// Essence hashes d without all that a comparison can overlook: empty values, built-in defaults, and how a quantity
// is spelt. So an object that satisfies one request satisfies none with another essence. d.Values must not be nil.
func (d Desired) Essence() Fingerprint {
	return Desired{}.At(d.essence(make(Path, 0, 12), d.Values))
}

// essence returns nil if nothing is left of value.
func (d Desired) essence(p Path, value any) any {
	if IsEmpty(value) || d.BuiltIn && isBuiltInDefault(p, value) {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		members := make(map[string]any, len(value))
		for name, member := range value {
			if rest := d.essence(p.Field(name), member); rest != nil {
				members[name] = rest
			}
		}
		if len(members) == 0 {
			return nil
		}
		return members
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = d.essence(p.Item(value, i), item)
		}
		return items
	}
	if !d.BuiltIn {
		return value
	} else if q, ok := asQuantity(value); ok {
		if q.RoundUp(resource.Milli); q.IsZero() {
			return nil
		}
		digits, exponent := q.AsCanonicalBytes(nil)
		return []any{string(digits), exponent}
	}
	return value
}
