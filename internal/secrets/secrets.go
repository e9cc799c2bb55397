// Package secrets removes the values of given Secrets from text. A reconciler may put
// such a value into any object, and the API server may quote that in an error.
package secrets

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Withheld replaces text that may quote a value of a Secret.
const Withheld = "[withheld]"

// minLength keeps values such as "1" or "yes" from garbling every message.
const minLength = 4

// Is reports whether obj is a Secret.
func Is(obj object.Object) bool {
	return obj.GetObjectKind().GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
}

// Redact returns text without the values of the Secrets: verbatim, in base64, quoted for
// JSON or Go, and escaped for a URL. It leaves the values that are listed in public.
func Redact(text string, from []object.Object, public ...string) string {
	var found []string
	for _, secret := range from {
		fields, _ := object.Fields(secret) // It came from the server.
		data, _ := fields["data"].(map[string]any)
		for _, encoded := range data {
			encoded, _ := encoded.(string)
			decoded, _ := base64.StdEncoding.DecodeString(encoded)
			value := strings.TrimSpace(string(decoded))
			if len(value) < minLength || slices.Contains(public, value) {
				continue
			}
			asJSON, _ := json.Marshal(value)
			asGo := strconv.Quote(value)
			for _, spelling := range [...]string{encoded, value, string(asJSON[1 : len(asJSON)-1]), asGo[1 : len(asGo)-1], url.QueryEscape(value)} {
				if strings.Contains(text, spelling) {
					found = append(found, spelling)
				}
			}
		}
	}
	// The longest goes first, since one value can be a part of another.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, spelling := range slices.Compact(found) {
		pairs = append(pairs, spelling, Withheld)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
