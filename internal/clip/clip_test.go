package clip

import "testing"

func TestTextIsCutBetweenCharactersAndWithinTheLimit(t *testing.T) {
	for text, want := range map[string]string{
		"":         "",
		"123456":   "123456",
		"1234567":  "123...",
		"12é4567":  "12...",
		"😀😀":       "...",
		"a\xff":    "a\uFFFD",
		"abcd\xff": "abc...",
	} {
		if got := Text(text, 6); got != want {
			t.Errorf("Text(%q, 6) = %q, want %q", text, got, want)
		}
	}
}
