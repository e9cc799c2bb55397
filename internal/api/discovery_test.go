package api

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

// documents is a server with a JSON document for each path that it has.
type documents map[string]string

func (d documents) RoundTrip(req *http.Request) (*http.Response, error) {
	code, contentType, body := http.StatusOK, "application/json", d[req.URL.Path]
	if body == "" {
		code, contentType, body = http.StatusNotFound, "text/plain", "404 page not found"
	}
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {contentType}}, Body: io.NopCloser(strings.NewReader(body)), Request: req}, nil
}

func TestAResourceIsGoneOnlyIfDiscoveryHasNoVersionOfIt(t *testing.T) {
	const groups = `{"kind":"APIGroupList","groups":[{"name":"g.io","versions":[{"version":"v2"}]}]}`
	for name, c := range map[string]struct {
		server       documents
		gone, failed bool
	}{
		"no such group":       {server: documents{"/apis": `{"kind":"APIGroupList"}`}, gone: true},
		"no such resource":    {server: documents{"/apis": groups, "/apis/g.io/v2": `{"kind":"APIResourceList"}`}, gone: true},
		"in another version":  {server: documents{"/apis": groups, "/apis/g.io/v2": `{"resources":[{"name":"things","kind":"Thing"}]}`}},
		"no route":            {failed: true},
		"no route to a group": {server: documents{"/apis": groups}, failed: true},
		"a proxy's own JSON":  {server: documents{"/apis": `{"message":"log in"}`}, failed: true},
	} {
		client := configMaps(t, &rest.Config{Host: "http://server", Transport: c.server}).client
		if gone, err := client.Gone(t.Context(), schema.GroupResource{Group: "g.io", Resource: "things"}); gone != c.gone || (err != nil) != c.failed {
			t.Errorf("%s: gone = %v, error = %v", name, gone, err)
		}
	}
}
