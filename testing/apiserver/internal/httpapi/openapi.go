package httpapi

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kube-openapi/pkg/handler3"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
)

// documents has a func() ([]byte, error) for each OpenAPI document that was
// asked for, by its fingerprint. All servers share them.
var documents sync.Map

// openAPI serves the paths below /openapi.
func openAPI(req *http.Request, served []*kinds.Kind, path string) (*http.Response, error) {
	switch path {
	case "v2":
		// kubectl asks for protobuf, in which no bytes are an empty document.
		return respond(http.StatusOK, "application/octet-stream", nil), nil
	case "v3":
		return respondJSON(http.StatusOK, openAPIIndex(served))
	}
	at, ok := strings.CutPrefix(path, "v3/")
	found := under(served, at)
	if !ok || len(found) == 0 {
		return nil, noSuchPath()
	}
	encode, _ := documents.LoadOrStore(fingerprint(found), sync.OnceValues(func() ([]byte, error) { return json.Marshal(document(found)) }))
	data, err := encode.(func() ([]byte, error))()
	if err != nil {
		return nil, err
	}
	if first, _, _ := strings.Cut(req.Header.Get("Accept"), ","); !strings.HasSuffix(first, "v1.0+protobuf") {
		return respond(http.StatusOK, runtime.ContentTypeJSON, data), nil
	}
	if data, err = handler3.ToV3ProtoBinary(data); err != nil {
		return nil, err
	}
	return respond(http.StatusOK, "application/com.github.proto-openapi.spec.v3.v1.0+protobuf", data), nil
}

func openAPIIndex(served []*kinds.Kind) handler3.OpenAPIV3Discovery {
	byPrefix := map[string][]*kinds.Kind{}
	for _, k := range served {
		at := prefix(k.GroupVersion())
		byPrefix[at] = append(byPrefix[at], k)
	}
	index := handler3.OpenAPIV3Discovery{Paths: map[string]handler3.OpenAPIV3DiscoveryGroupVersion{}}
	for at, found := range byPrefix {
		index.Paths[at] = handler3.OpenAPIV3DiscoveryGroupVersion{ServerRelativeURL: "/openapi/v3/" + at + "?hash=" + fingerprint(found)}
	}
	return index
}

// fingerprint hashes all that a document is made from, so that the index needs no document built.
func fingerprint(found []*kinds.Kind) string {
	var text []byte
	for _, k := range found {
		text = fmt.Appendln(text, k.GroupVersionKind, k.Plural, k.ListKind, k.Traits, k.Subresources(), k.Selectable())
		if !k.Typed() {
			text = fmt.Appendln(text, k.Schema().ID())
		}
	}
	return fmt.Sprintf("%X", sha256.Sum256(text))
}
