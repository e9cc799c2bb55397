package builtin_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

const (
	sampleNamespace = "samples"
	noResponse      = "with no response"
)

// server sends plain JSON, so that no client type tidies a mutation away.
type server struct {
	t    *testing.T
	host string
	http *http.Client
}

func connect(t *testing.T, config *rest.Config, setup []map[string]any) *server {
	config.UserAgent = "tester"
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	s := &server{t, config.Host, client}
	for _, obj := range setup {
		if code, body := s.send(http.MethodPost, collection(obj), obj); code != http.StatusCreated && code != http.StatusConflict {
			t.Fatal(body)
		}
	}
	return s
}

func collection(obj map[string]any) string {
	u := unstructured.Unstructured{Object: obj}
	resource, _ := meta.UnsafeGuessKindToResource(u.GroupVersionKind())
	path := "/apis/" + u.GetAPIVersion()
	if resource.Group == "" {
		path = "/api/v1"
	}
	if u.GetNamespace() != "" {
		path += "/namespaces/" + u.GetNamespace()
	}
	return path + "/" + resource.Resource
}

func (s *server) send(method, path string, obj map[string]any) (code int, body map[string]any) {
	req, err := http.NewRequestWithContext(s.t.Context(), method, s.host+path, strings.NewReader(encode(obj)))
	check(s.t, err)
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := s.http.Do(req)
	if err != nil { // A few mutations make the real server panic.
		return http.StatusInternalServerError, map[string]any{"reason": noResponse, "message": err.Error()}
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	check(s.t, err)
	check(s.t, json.Unmarshal(data, &body))
	return resp.StatusCode, body
}

// must repeats a request until it succeeds, since admission reads from caches that lag.
func (s *server) must(method, path string, obj map[string]any) (body map[string]any) {
	if wait.PollUntilContextTimeout(s.t.Context(), 50*time.Millisecond, 5*time.Second, true, func(context.Context) (bool, error) {
		var code int
		code, body = s.send(method, path, obj)
		return code < http.StatusBadRequest, nil
	}) != nil {
		s.t.Fatalf("%s %s: %s", method, path, body["message"])
	}
	return body
}

// subject is one sample on one server.
type subject struct {
	*server
	sample
	stored map[string]any // nil while the sample does not exist
}

func (s *subject) url(obj map[string]any) string {
	return collection(s.Object) + "/" + (&unstructured.Unstructured{Object: obj}).GetName()
}

// base returns what the mutations of a write start from.
func (s *subject) base(w write) map[string]any {
	if w == create {
		s.remove()
		return s.Object
	}
	if s.stored == nil {
		s.stored = s.must(http.MethodPost, collection(s.Object), s.Object)
		if s.stored["status"] = s.Object["status"]; s.Object["status"] != nil {
			s.must(http.MethodPut, s.url(s.stored)+"/status", s.stored)
		}
		s.stored = s.must(http.MethodGet, s.url(s.stored), nil)
		unstructured.RemoveNestedField(s.stored, "metadata", "managedFields")
	}
	return s.stored
}

func (s *subject) remove() {
	if s.stored != nil {
		s.must(http.MethodPatch, s.url(s.stored), map[string]any{"metadata": map[string]any{"finalizers": nil}})
		s.must(http.MethodDelete, s.url(s.stored), map[string]any{})
		s.stored = nil
	}
}

// try sends a mutation, and returns the facts of the answer. A dry run answers with the object as it
// would be stored. Only Services are really written, since a dry run does not check their ports.
func (s *subject) try(w write, m mutation) []string {
	base := s.base(w)
	method, path, sent := http.MethodPut, s.url(base), m.apply(base)
	switch w {
	case create:
		method, path = http.MethodPost, collection(s.Object)
	case updateStatus:
		path += "/status"
	}
	var code int
	var body map[string]any
	// For a Service with a bad name, the real server tries one address after another until it times out.
	if s.kind() != "Service" || m.path[0] == "metadata" {
		code, body = s.send(method, path+"?dryRun=All", sent)
	}
	if s.kind() == "Service" && code < http.StatusBadRequest {
		if code, body = s.send(method, path, sent); code < http.StatusBadRequest {
			s.stored = body
			s.remove()
		}
	}
	if code >= http.StatusBadRequest {
		return refusal(code, body)
	}
	return s.facts(base, sent, body)
}

func refusal(code int, status map[string]any) []string {
	lines := []string{fmt.Sprint("refused: ", code, " ", status["reason"])}
	causes, _, _ := unstructured.NestedSlice(status, "details", "causes")
	for _, cause := range causes {
		lines = append(lines, fmt.Sprint("cause: ", cause.(map[string]any)["reason"], " ", cause.(map[string]any)["field"]))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

var (
	uids      = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	fromClock = regexp.MustCompile(`\.(time|creationTimestamp|lastTransitionTime|resourceVersion)$`)
	allocated = regexp.MustCompile(`\.(clusterIP|clusterIPs\[0\]|nodePort|healthCheckNodePort)$`)
	addresses = regexp.MustCompile(`^("10\.96\.\d+\.\d+"|3\d{4})$`)
)

// facts returns an object, a leaf to a line. What each server picks for itself is replaced: an
// address or a port by the first place that had it, before the write or after.
func (s *subject) facts(base, sent, stored map[string]any) (lines []string) {
	names := map[string]string{}
	for i, obj := range []map[string]any{s.Object, base, sent, stored} {
		leaves("", obj, func(path, text string) {
			if names[text] == "" && addresses.MatchString(text) && allocated.MatchString(path) {
				names[text] = []string{"the sample's ", "the earlier ", "the sent ", "a new "}[i] + path
			}
		})
	}
	leaves("", stored, func(path, text string) {
		switch {
		case fromClock.MatchString(path):
			text = "set"
		case names[text] != "":
			text = names[text]
		case len(text) == len(`"00000000-0000-0000-0000-000000000000"`):
			text = uids.ReplaceAllString(text, "UID")
		}
		lines = append(lines, path+" = "+text)
	})
	slices.Sort(lines)
	return lines
}

func leaves(path string, value any, visit func(path, text string)) {
	switch value := value.(type) {
	case nil: // releases differ in whether they write a null or leave it out
	case []any:
		for i, item := range value {
			key := fmt.Sprint(i)
			if entry, _ := item.(map[string]any); path == ".metadata.managedFields" { // they are in order of time
				key = fmt.Sprint(entry["manager"], "/", entry["subresource"])
			}
			leaves(path+"["+key+"]", item, visit)
		}
	case map[string]any:
		if len(value) == 0 {
			visit(path, "{}")
		}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			leaves(path+"."+name, value[name], visit)
		}
	default:
		visit(path, fmt.Sprintf("%#v", value))
	}
}
