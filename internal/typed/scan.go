package typed

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// maxDepth is far below the limit of encoding/json, which handles anything deeper.
const maxDepth = 200

// scanner reads JSON. Each method reports false if the text is not what it expects.
type scanner struct {
	data  []byte
	at    int
	depth int
}

// peek returns the next byte that is not white space, or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if c := s.data[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) word(word string) bool {
	if s.peek() != word[0] || len(s.data)-s.at < len(word) || string(s.data[s.at:s.at+len(word)]) != word {
		return false
	}
	s.at += len(word)
	return true
}

// quoted returns the text between two quotes. plain is set if it needs no unescaping.
func (s *scanner) quoted() (content []byte, plain, ok bool) {
	if !s.take('"') {
		return nil, false, false
	}
	data, escaped, wide := s.data, false, false
	for i := s.at; i < len(data); i++ {
		switch c := data[i]; {
		case c > '"' && c != '\\' && c < utf8.RuneSelf:
		case c == '"':
			content, s.at = data[s.at:i], i+1
			return content, !escaped && (!wide || utf8.Valid(content)), true
		case c == '\\':
			if escaped, i = true, i+1; !validEscape(data[i:]) {
				return nil, false, false
			}
		case c < ' ':
			return nil, false, false
		case c >= utf8.RuneSelf:
			wide = true
		}
	}
	return nil, false, false
}

func validEscape(rest []byte) bool {
	if len(rest) > 4 && rest[0] == 'u' {
		return len(bytes.TrimLeft(rest[1:5], "0123456789abcdefABCDEF")) == 0
	}
	return len(rest) > 0 && bytes.IndexByte([]byte(`"\/bfnrt`), rest[0]) >= 0
}

// text returns a string. It may point into the data.
func (s *scanner) text() ([]byte, bool) {
	content, plain, ok := s.quoted()
	if plain || !ok {
		return content, ok
	}
	var unquoted string
	err := json.Unmarshal(s.data[s.at-len(content)-2:s.at], &unquoted)
	return []byte(unquoted), err == nil
}

// integer reads a number of up to 18 digits with no fraction or exponent.
func (s *scanner) integer() (n int64, ok bool) {
	negative := s.take('-')
	start := s.at
	for ; s.at < len(s.data) && s.data[s.at]-'0' <= 9; s.at++ {
		n = n*10 + int64(s.data[s.at]-'0')
	}
	if negative {
		n = -n
	}
	digits := s.at - start // What follows them is checked by whoever reads on.
	return n, digits == 1 || digits > 1 && digits <= 18 && s.data[start] != '0'
}

// each reads an object or an array, and calls item for each field or element.
func (s *scanner) each(opening, closing byte, item func() bool) bool {
	if s.depth++; s.depth > maxDepth || !s.take(opening) {
		return false
	}
	for first := true; !s.take(closing); first = false {
		if !first && !s.take(',') || !item() {
			return false
		}
	}
	s.depth--
	return true
}

// raw checks one value, and returns its text.
func (s *scanner) raw() ([]byte, bool) {
	s.peek()
	start := s.at
	ok := s.skip()
	return s.data[start:s.at], ok
}

func (s *scanner) skip() bool {
	switch s.peek() {
	case '"':
		_, _, ok := s.quoted()
		return ok
	case '{':
		return s.each('{', '}', func() bool {
			_, _, ok := s.quoted()
			return ok && s.take(':') && s.skip()
		})
	case '[':
		return s.each('[', ']', s.skip)
	case 't', 'f', 'n':
		return s.word("true") || s.word("false") || s.word("null")
	}
	start := s.at
	for s.at < len(s.data) && bytes.IndexByte([]byte("0123456789+-.eE"), s.data[s.at]) >= 0 {
		s.at++
	}
	return json.Valid(s.data[start:s.at])
}
