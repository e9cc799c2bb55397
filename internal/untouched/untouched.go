// Package untouched tells whether a reconciler set a condition in this pass,
// even to the value that it had already.
//
// Comparing values cannot tell, and then the loop would overwrite in the
// second pass what the reconciler said in the first. So the loop ends the
// message with an invisible mark, which any way of setting the condition
// replaces. Package conditions hides the mark, and it is never stored.
package untouched

import "strings"

const mark = "\u2060\u200b\u2060"

// Mark returns message, marked.
func Mark(message string) string { return message + mark }

// Unmark returns message without a mark, and whether it ended in one.
func Unmark(message string) (string, bool) {
	return strings.ReplaceAll(message, mark, ""), strings.HasSuffix(message, mark)
}
