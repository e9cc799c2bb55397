package conditions

import (
	"strings"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/clip"
)

// The server's limits. A CRD's schema counts characters, and built-in kinds
// count bytes, which is stricter.
const (
	maxReasonBytes  = 1024
	maxMessageBytes = 32 * 1024
)

func valid(c metav1.Condition) metav1.Condition {
	if c.Status != metav1.ConditionTrue && c.Status != metav1.ConditionFalse {
		c.Status = metav1.ConditionUnknown
	}
	c.Reason = validReason(c.Reason)
	c.Message = validMessage(c.Message)
	c.ObservedGeneration = max(c.ObservedGeneration, 0)
	return c
}

func validReason(reason string) string {
	if !isReason(reason) {
		reason = camelCase(reason)
	}
	if reason == "" {
		return "Unspecified"
	}
	if !isLetter(rune(reason[0])) {
		reason = "Reason" + reason
	}
	return strings.TrimRight(reason[:min(len(reason), maxReasonBytes)], ",:")
}

// isReason reports whether s has a form that the server accepts, apart from its
// length and its last character.
func isReason(s string) bool {
	return s != "" && isLetter(rune(s[0])) && !strings.ContainsFunc(s, func(r rune) bool {
		return isSeparator(r) && r != '_' && r != ',' && r != ':'
	})
}

func camelCase(s string) string {
	var b strings.Builder
	for word := range strings.FieldsFuncSeq(s, isSeparator) {
		b.WriteString(strings.ToUpper(word[:1]))
		b.WriteString(word[1:])
	}
	return b.String()
}

func isLetter(r rune) bool    { return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isSeparator(r rune) bool { return !isLetter(r) && (r < '0' || r > '9') }

// validMessage returns text that comes back from the server unchanged, or else
// the next pass would find a difference and write again.
func validMessage(message string) string {
	return clip.Text(strings.Map(storable, message), maxMessageBytes)
}

// storable replaces the characters that JSON leaves unescaped and that YAML
// refuses or folds: the server reads the body of an apply as YAML. An invalid
// byte arrives here as the replacement character already.
func storable(r rune) rune {
	if 0x7f <= r && r <= 0x9f || r == 0xfffe || r == 0xffff {
		return utf8.RuneError
	}
	return r
}
