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
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// Withheld replaces text that may quote a value of a Secret.
const Withheld = "[withheld]"

// minLength keeps values such as "1" or "yes" from garbling every message.
const minLength = 4

// Values is the values of some Secrets. It is safe for concurrent use, and its zero value has none.
type Values struct {
	mu    sync.Mutex
	added map[object.Object]bool
	// pending are the Secrets whose spellings have not been needed yet, as in most passes.
	pending []object.Object
	// spellings has the ways in which each value may be quoted.
	spellings map[string][]string
}

// Add adds the values of obj, if that is a Secret. It must not change afterwards.
func (v *Values) Add(obj object.Object) {
	if obj.GetObjectKind().GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
		return
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.added == nil {
		v.added, v.spellings = map[object.Object]bool{}, map[string][]string{}
	}
	if !v.added[obj] {
		v.added[obj], v.pending = true, append(v.pending, obj)
	}
}

func (v *Values) spell(secret object.Object) {
	content, _ := object.Fields(secret) // It came from the server.
	data, _ := content["data"].(map[string]any)
	for _, encoded := range data {
		encoded, _ := encoded.(string)
		decoded, _ := base64.StdEncoding.DecodeString(encoded)
		if value := strings.TrimSpace(string(decoded)); len(value) >= minLength && !slices.Contains(v.spellings[value], encoded) {
			asJSON, _ := json.Marshal(value)
			asGo := strconv.Quote(value)
			v.spellings[value] = append(v.spellings[value], encoded, value, string(asJSON[1:len(asJSON)-1]), asGo[1:len(asGo)-1], url.QueryEscape(value))
		}
	}
}

// Redact returns text without the values: as they are, in base64, as JSON and Go quote
// them, and escaped for a URL. It leaves those that are among the public words.
func (v *Values) Redact(text string, public ...string) string {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, secret := range v.pending {
		v.spell(secret)
	}
	v.pending = nil
	var found []string
	for value, spellings := range v.spellings {
		for _, spelling := range spellings {
			if strings.Contains(text, spelling) && !slices.Contains(public, value) {
				found = append(found, spelling)
			}
		}
	}
	if found == nil {
		return text
	}
	// The longest goes first, since one value can be a part of another.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, spelling := range slices.Compact(found) {
		pairs = append(pairs, spelling, Withheld)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
