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

// Strip removes the mark from every string in a JSON document, in place, since a
// reconciler may copy a message into what it writes. It returns the document.
func Strip(document any) any {
	switch v := document.(type) {
	case string:
		if strings.Contains(v, mark) {
			return strings.ReplaceAll(v, mark, "")
		}
	case map[string]any:
		for name, member := range v {
			v[name] = Strip(member)
		}
	case []any:
		for i, item := range v {
			v[i] = Strip(item)
		}
	}
	return document
}
