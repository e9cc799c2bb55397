// Package clip shortens text for a place that limits its size.
package clip

import (
	"strings"
	"unicode/utf8"
)

const ellipsis = "..."

// Text returns text as valid UTF-8 of at most limit bytes, which must be at least
// three. If it had to be cut, it ends in "...".
func Text(text string, limit int) string {
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= limit {
		return text
	}
	end := limit - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
