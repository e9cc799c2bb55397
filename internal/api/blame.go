package api

import (
	"net/http"
	"regexp"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// A healthy server also answers 429 or 500, and any tenant can make it do so. Only the
// message, or the path, tells those answers from the ones of a server that struggles.
var (
	// notAboutLoad matches the 429s that are about one object, namespace or kind: a refused eviction,
	// a webhook's verdict, admission's limit on Events, and a watch cache that is being filled.
	notAboutLoad = regexp.MustCompile(`DisruptionBudget|disruption budget|admission webhook|limit reached on type|storage is \(re\)initializing`)
	// aboutOneWrite matches the 5xx that can concern only some of a resource's objects: those of
	// a webhook, of an object that is too large, and of an apply that does not fit the schema.
	aboutOneWrite = regexp.MustCompile(`webhook|too large|larger than max|failed to create (typed|manager)`)
	// relayed matches the paths at which the server passes on the answer of a Pod or a kubelet.
	relayed = regexp.MustCompile(`/api/v1/(namespaces/[^/]+/)?(pods|services|nodes)/[^/]+/(proxy|log|exec|attach|portforward)(/|$)`)
)

// says reports whether the start of a refusal's body matches.
func says(resp *http.Response, message *regexp.Regexp) bool {
	head, _ := peek(resp)
	return message.Match(head)
}

// IsServerTrouble is IsServerDown, less the 429s that are not about load.
func IsServerTrouble(err error) bool {
	return IsServerDown(err) && (!apierrors.IsTooManyRequests(err) || !notAboutLoad.MatchString(err.Error()))
}
