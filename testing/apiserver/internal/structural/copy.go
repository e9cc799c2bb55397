package structural

// copyValue copies JSON data. Whole numbers become int64, as they would after
// being stored and read again.
func copyValue(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return Copy(v)
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = copyValue(item)
		}
		return out
	case int:
		return int64(v)
	case float64:
		if v > -1<<53 && v < 1<<53 && v == float64(int64(v)) {
			return int64(v)
		}
	}
	return v
}

// Copy returns a deep copy of a JSON object.
func Copy(object map[string]any) map[string]any {
	out := make(map[string]any, len(object))
	for name, v := range object {
		out[name] = copyValue(v)
	}
	return out
}
