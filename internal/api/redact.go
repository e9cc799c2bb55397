package api

import (
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/evenkeel-dev/evenkeel/internal/secrets"
)

const withheld = secrets.Withheld

// harmless is an allowlist of the phrases of kube-apiserver and its libraries that
// contain no Secret value. Searching for the values instead would miss those that we
// have never seen, and every encoding that we have not thought of.
var harmless = sync.OnceValue(func() *regexp.Regexp {
	const (
		name   = `"[\w.:/-]*"`
		field  = `(?:data|stringData|metadata|type|immutable)(?:\.[\w./-]+|\[[^\]]{1,253}\])*`
		goType = `[\w.\[\]*]+(?: \{\})?`
	)
	phrases := regexp.MustCompile(strings.Join([]string{
		regexp.QuoteMeta(withheld),

		// The object, permissions and admission.
		`(?:secrets|namespaces|Secret) ` + name + ` (?:not found|already exists|is forbidden|is invalid)`, ` "" is invalid`, `secrets is forbidden`,
		`User "[^"]*" cannot \w+ resource "secrets" in API group ""(?: in the namespace ` + name + `| at the cluster scope)?`,
		`Operation cannot be fulfilled on (?:secrets|Secret) ` + name, `Precondition failed`, `uid mismatch`,
		`the object has been modified; please apply your changes to the latest version and try again`,
		`unable to create new content in namespace [\w-]+ because it is being terminated`,
		`exceeded quota: [\w.-]+(?:, (?:requested|used|limited): [\w/,=]+=\d+)*`,
		`admission webhook ` + name + ` denied the request`, `failed calling webhook ` + name,
		`ValidatingAdmissionPolicy '[\w.-]+'(?: with binding '[\w.-]+')?(?: denied request)?`, `Validation failed for`,

		// Validation.
		`(?:(?:` + field + `|patch): )?(?:Invalid value|Required value|Forbidden|Too long|Too many|Duplicate value|Unsupported value)`,
		"field is immutable(?: when `immutable` is set)?", `(?:may not be more than|must have at most|must be no more than) \d+ (?:bytes|characters)`,
		`(?:version )?must not be empty`, `name or generateName is required`, `does not match the name on the URL`,
		`(?:a valid config key|a valid label|name part|a lowercase RFC 1123 subdomain) must (?:be an empty string or )?consist of (?:lower case )?alphanumeric characters, '-'(?:, '_')? or '\.'`,
		`and must start and end with an alphanumeric character`, `Only one reference can have Controller set to true`,
		`no new finalizers can be added if the object is being deleted`, `resourceVersion should not be set on objects to be created`,
		`tls: private key does not match public key`, `tls: failed to (?:find any PEM data in \w+ input|parse private key)`,

		// Decoding.
		`Secret in version "v1" cannot be handled as a Secret`, `error decoding (?:patch|from json|YAML)`, `illegal base64 data at input byte \d+`,
		`json: cannot unmarshal (?:number|string|bool|array|object)`, `into Go (?:struct field [\w.]+|value) of type ` + goType,
		`cannot (?:convert (?:int64|float64|string|bool) to|restore (?:slice|map|struct) from) ` + goType, `unrecognized type: (?:string|bool|uint8)`,
		`failed to (?:create typed patch object|convert new object)`, `\.` + field + `: expected (?:string|map|list|boolean|numeric)`,
		`\.[\w.$/-]+: field not declared in schema`, `(?:strict decoding error: )?(?:unknown|duplicate) field ` + name,
		`invalid character`, `looking for beginning of (?:value|object key string)`, `unexpected end of JSON input`, `unknown patch type`, `invalid patch format`,
		`the response is not an object`,

		// The state of the server and of the connection.
		`Unauthorized`, `Internal error occurred`, `(?:[Rr]equest entity too large|etcdserver: request is too large)`, `limit is \d+`,
		`etcdserver: (?:request timed out|leader changed|no leader|too many requests|mvcc: database space exceeded)`,
		`Timeout`, `request did not complete within (?:requested|the allotted) timeout`, `[Tt]oo many requests(?:, please try again later)?`,
		`Too large resource version(?:: \d+, current: \d+)?`, `too old resource version(?:: \d+ \(\d+\))?`, `storage is \(re\)initializing`,
		`The (?:resourceVersion for the provided (?:list|watch)|provided continue parameter) is too old`, `field label not supported`,
		`an error on the server`, `has prevented the request from succeeding`,
		`the server (?:could not find the requested resource|rejected our request due to an error in our request|is currently unable to handle the request|` +
			`has asked for the client to provide credentials|has received too many requests and has asked us to try again later|` +
			`was unable to return a response in the time allotted, but may still be processing the request)`,
		`context deadline exceeded`, `connection (?:refused|reset by peer)`, `no endpoints available for service`, `unexpected EOF`, `error when reading response body`,
	}, "|"))
	phrases.Longest()
	return phrases
})

// redact keeps the harmless phrases of text, and replaces the rest with a marker.
func redact(text string) string {
	const maxSearched = 8 << 10
	text = withoutQuotedValues(text)
	searched := text[:min(len(text), maxSearched)]
	var kept strings.Builder
	end := 0
	for _, at := range append(harmless().FindAllStringIndex(searched, -1), []int{len(text), len(text)}) {
		switch gap := text[end:at[0]]; gap {
		case "", " ", ": ", ", ", ": [", "]":
			kept.WriteString(gap)
		default:
			if strings.HasPrefix(gap, ": ") {
				kept.WriteString(":")
			}
			kept.WriteString(" " + withheld + " ")
		}
		kept.WriteString(text[at[0]:at[1]])
		end = at[1]
	}
	return strings.TrimSpace(kept.String())
}

// withoutQuotedValues removes the values that validation errors quote. One can be a
// whole object, of any size, and the reason comes after it.
func withoutQuotedValues(text string) string {
	const lead = "Invalid value: "
	parts := strings.SplitAfter(text, lead)
	for i, part := range parts[1:] {
		if quoted, err := strconv.QuotedPrefix(part); err == nil {
			parts[i+1] = withheld + part[len(quoted):]
		}
	}
	return strings.Join(parts, "")
}
