package fieldset

import (
	"encoding/json"
	"fmt"
	"slices"
)

// Encode returns fields as JSON that is also valid YAML, which is how the server reads an apply.
// YAML rejects some characters that JSON leaves unescaped, and reads U+0085 as a line break.
func Encode(fields map[string]any) ([]byte, error) {
	data, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(data, func(b byte) bool { return b >= 0x7f }) {
		return data, nil
	}
	escaped := make([]byte, 0, len(data))
	for _, r := range string(data) {
		switch {
		case r < 0x7f:
			escaped = append(escaped, byte(r))
		case r <= 0x9f, r == 0xfeff, r == 0xfffe, r == 0xffff:
			escaped = fmt.Appendf(escaped, `\u%04x`, r)
		default:
			escaped = append(escaped, string(r)...)
		}
	}
	return escaped, nil
}
