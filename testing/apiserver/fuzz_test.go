package apiserver_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// Selectors and patches are upstream's. Paths, options, media types and continue tokens are read here.
func FuzzARequestThatIsRefusedGetsAStatusAndChangesNothing(f *testing.F) {
	const (
		deployments = "/apis/apps/v1/namespaces/default/deployments"
		deployment  = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"a"},"spec":{"selector":{"matchLabels":{"a":"b"}},` +
			`"template":{"metadata":{"labels":{"a":"b"}},"spec":{"containers":[{"name":"c","image":"r:1/i@d"}]}}}}`
	)
	methods := []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
	mediaTypes := []string{"application/json", "application/merge-patch+json", "application/json-patch+json", "application/strategic-merge-patch+json", "application/apply-patch+yaml", "application/yaml"}
	f.Add(uint8(0), uint8(0), deployments, "limit=1&continue=e30&labelSelector=a+in+(b)&fieldSelector=metadata.name=a", "application/json;as=Table;g=meta.k8s.io;v=v1", "")
	f.Add(uint8(0), uint8(0), "/openapi/v3/apis/apps/v1", "", "*/*", "")
	f.Add(uint8(1), uint8(0), deployments, "dryRun=All&fieldValidation=Strict", "", deployment)
	f.Add(uint8(2), uint8(5), deployments+"/a/status", "", "", deployment)
	f.Add(uint8(3), uint8(1), deployments+"/a/scale", "", "", `{"spec":{"replicas":-1}}`)
	f.Add(uint8(3), uint8(2), deployments+"/a", "", "", `[{"op":"remove","path":"/spec/selector"}]`)
	f.Add(uint8(3), uint8(3), deployments+"/a", "", "", `{"spec":{"template":{"spec":{"containers":[{"name":"c","$patch":"delete"}]}}}}`)
	f.Add(uint8(3), uint8(4), deployments+"/a", "fieldManager=m&force=true", "", deployment)
	f.Add(uint8(4), uint8(0), deployments+"/a", "propagationPolicy=Orphan", "", `{"preconditions":{"uid":"x"}}`)
	f.Fuzz(func(t *testing.T, method, mediaType uint8, path, query, accept, body string) {
		server := apiserver.New(apiserver.Options{})
		defer server.Close()
		send := func(method, mediaType, accept, body string, to *url.URL) (code int, answer []byte) {
			req := &http.Request{Method: method, URL: to, Header: http.Header{"Content-Type": {mediaType}, "Accept": {accept}}, Body: io.NopCloser(strings.NewReader(body))}
			resp, err := server.RoundTrip(req.WithContext(t.Context()))
			if err != nil {
				t.Fatal(err)
			}
			defer resp.Body.Close()
			if resp.StatusCode >= 400 || to.RawQuery == "" { // A watch has no end.
				answer, _ = io.ReadAll(resp.Body)
			}
			return resp.StatusCode, answer
		}
		all := &url.URL{Path: deployments}
		if code, answer := send(http.MethodPost, mediaTypes[0], "", deployment, all); code != http.StatusCreated {
			t.Fatalf("%s", answer)
		}
		_, before := send(http.MethodGet, "", "", "", all)
		verb := methods[int(method)%len(methods)]
		code, answer := send(verb, mediaTypes[int(mediaType)%len(mediaTypes)], accept, body, &url.URL{Path: path, RawQuery: query})
		var status metav1.Status
		if code >= 400 && (json.Unmarshal(answer, &status) != nil || int(status.Code) != code || status.Message == "") {
			t.Errorf("a %d came with %s", code, answer)
		}
		if _, after := send(http.MethodGet, "", "", "", all); (code >= 400 || verb == http.MethodGet) && !bytes.Equal(before, after) {
			t.Errorf("a %s with the answer %d changed\n%s to\n%s", verb, code, before, after)
		}
	})
}
