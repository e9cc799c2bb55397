package fieldset

import "hash/maphash"

var hashSeed = maphash.MakeSeed()

func mix(a, b uint64) uint64 { return maphash.Comparable(hashSeed, [...]uint64{a, b}) }

// hashOf is the same for equal JSON values.
func hashOf(value any) (hash uint64) {
	switch value := unwrap(value).(type) {
	case map[string]any:
		for name, member := range value {
			hash += mix(maphash.String(hashSeed, name), hashOf(member))
		}
	case []any:
		for _, item := range value {
			hash = mix(hash, hashOf(item))
		}
	case string:
		return maphash.String(hashSeed, value)
	case bool, int64, float64:
		return maphash.Comparable(hashSeed, value)
	}
	return hash
}
