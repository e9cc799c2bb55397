package manifest

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// decodeText returns data as UTF-8 with "\n" line ends and no byte order marks.
func (s source) decodeText(data []byte) ([]byte, error) {
	if order := utf16Order(data); order != nil {
		var whole bool
		if data, whole = fromUTF16(data, order); !whole {
			return nil, s.errorf(lineAt(data, len(data)), "broken UTF-16; save the file as UTF-8")
		}
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	// Files that were joined end to end have a mark wherever one began.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\ufeff")), []byte("\n\ufeff"), []byte("\n"))

	for i := 0; i < len(data); {
		r, size := utf8.DecodeRune(data[i:])
		switch {
		case r == utf8.RuneError && size == 1:
			return nil, s.errorf(lineAt(data, i), "byte %#x is not UTF-8; save the file as UTF-8", data[i])
		case r < ' ' && r != '\n' && r != '\t':
			return nil, s.errorf(lineAt(data, i), "control character %U is not allowed in YAML or JSON", r)
		}
		i += size
	}
	return data, nil
}

// utf16Order returns nil unless data is UTF-16. Without a byte order mark, the
// zero half of the first character tells, since a manifest starts with ASCII.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

// fromUTF16 converts data up to its first fault, and reports whether it has none.
func fromUTF16(data []byte, order binary.ByteOrder) (text []byte, whole bool) {
	for ; len(data) >= 2; data = data[2:] {
		r := rune(order.Uint16(data))
		if utf16.IsSurrogate(r) {
			if data = data[2:]; len(data) < 2 {
				return text, false
			}
			if r = utf16.DecodeRune(r, rune(order.Uint16(data))); r == utf8.RuneError {
				return text, false
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return text, len(data) == 0
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:offset], []byte("\n"))
}
