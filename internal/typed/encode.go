package typed

import (
	"encoding/json"
	"slices"
	"strconv"
)

// Encode returns what json.Marshal does. It is quicker for maps and lists of
// JSON values, which must hold no cycle.
func Encode(value any) ([]byte, error) { return appendJSON(make([]byte, 0, 512), value) }

func appendJSON(data []byte, value any) (_ []byte, err error) {
	switch value := value.(type) {
	case string:
		return appendText(data, value), nil
	case bool:
		return strconv.AppendBool(data, value), nil
	case int64:
		return strconv.AppendInt(data, value, 10), nil
	case []any:
		if len(value) == 0 {
			break
		}
		separator := byte('[')
		for i := 0; i < len(value) && err == nil; i, separator = i+1, ',' {
			data, err = appendJSON(append(data, separator), value[i])
		}
		return append(data, ']'), err
	case map[string]any:
		if len(value) == 0 {
			break
		}
		names := make([]string, 0, 16)
		for name := range value {
			names = append(names, name)
		}
		slices.Sort(names)
		separator := byte('{')
		for i := 0; i < len(names) && err == nil; i, separator = i+1, ',' {
			data, err = appendJSON(append(appendText(append(data, separator), names[i]), ':'), value[names[i]])
		}
		return append(data, '}'), err
	}
	encoded, err := json.Marshal(value)
	return append(data, encoded...), err
}

func appendText(data []byte, text string) []byte {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			quoted, _ := json.Marshal(text) // A string always encodes.
			return append(data, quoted...)
		}
	}
	return append(append(append(data, '"'), text...), '"')
}
