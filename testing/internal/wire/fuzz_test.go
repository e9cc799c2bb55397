package wire_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/testing/internal/wire"
)

func FuzzAPathOfClientGoGivesBackItsParts(f *testing.F) {
	f.Add("apps", "shop", "deployments", "web", "scale")
	f.Add("", "", "namespaces", "shop", "finalize")
	f.Add("", "namespaces", "pods", "status", "")
	f.Add("a.b", "", "things", "", "")
	f.Fuzz(func(t *testing.T, group, namespace, resource, name, sub string) {
		for _, part := range []string{group, namespace, resource, name, sub} {
			if len(rest.IsValidPathSegmentName(part)) > 0 {
				t.Skip("client-go refuses it")
			}
		}
		ofNamespace := func(part string) bool { return part == "status" || part == "finalize" }
		if resource == "" || name == "" && sub != "" || ofNamespace(resource) || resource == "namespaces" && sub != "" && !ofNamespace(sub) {
			t.Skip("the API has no such path")
		}
		prefix := "/api/v1"
		if group != "" {
			prefix = "/apis/" + group + "/v1"
		}
		built := rest.NewRequestWithClient(&url.URL{}, prefix, rest.ClientContentConfig{}, nil).Namespace(namespace).Resource(resource).SubResource(sub)
		want := wire.Request{Verb: "list", Group: group, Namespace: namespace, Name: name, Resource: strings.TrimSuffix(resource+"/"+sub, "/")}
		if resource != strings.ToLower(resource) {
			t.Skip("resources are in lower case")
		} else if name != "" {
			built, want.Verb = built.Name(name), "get"
		}
		if got, ok := wire.Parse(&http.Request{Method: http.MethodGet, URL: built.URL()}); !ok || got != want {
			t.Errorf("%s gives %+v, want %+v", built.URL(), got, want)
		}
	})
}
