package wire

import (
	"encoding/json"
	"io"
	"net/http"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
)

// createdName returns the name and any generateName in the body of a create, whose URL has none.
func createdName(req *http.Request) (name, prefix string) {
	if req.GetBody == nil {
		return "", ""
	}
	body, err := req.GetBody()
	if err != nil {
		return "", ""
	}
	defer body.Close()
	data, _ := io.ReadAll(body) // It is in memory.
	var partial metav1.PartialObjectMetadata
	if json.Unmarshal(data, &partial) == nil {
		return partial.Name, partial.GenerateName
	}
	if obj, _, err := scheme.Codecs.UniversalDeserializer().Decode(data, nil, nil); err == nil {
		if accessor, err := meta.Accessor(obj); err == nil {
			return accessor.GetName(), accessor.GetGenerateName()
		}
	}
	return "", ""
}
