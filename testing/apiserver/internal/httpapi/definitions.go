package httpapi

import (
	"encoding/json"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
)

// definitionAsJSON recodes a CRD that came in protobuf, which the apiextensions clientset
// sends by default. The registry keeps CRDs untyped. Any other body is returned as it is.
func definitionAsJSON(k *kinds.Kind, body registry.Body) (registry.Body, error) {
	if body.MediaType != runtime.ContentTypeProtobuf || k.GroupResource() != kinds.Definitions() {
		return body, nil
	}
	var envelope runtime.Unknown
	var crd apiextensionsv1.CustomResourceDefinition
	_, _, err := protobufCodec().Decode(body.Data, nil, &envelope)
	if err == nil {
		err = crd.Unmarshal(envelope.Raw)
	}
	if err == nil {
		crd.APIVersion, crd.Kind = envelope.APIVersion, envelope.Kind
		body.Data, err = json.Marshal(&crd)
	}
	if err != nil {
		return body, apierrors.NewBadRequest("reading the CustomResourceDefinition: " + err.Error())
	}
	body.MediaType = runtime.ContentTypeJSON
	return body, nil
}
