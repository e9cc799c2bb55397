package apiserver_test

import (
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

func TestTheApiextensionsClientsetWorksWithItsDefaults(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		g, client := newGadgets(), apiextensions.NewForConfigOrDie(c.config)
		definitions, crd := client.CustomResourceDefinitions(), &apiextensionsv1.CustomResourceDefinition{}
		check(t, yaml.Unmarshal([]byte(g.definition(crdVersion("v1", true, "size: {type: integer, default: 3}"))), crd))
		_, err := definitions.Create(t.Context(), crd, metav1.CreateOptions{})
		check(t, err)
		c.await(g.crd(), func(r reply) bool { return strings.Contains(r.String(), "InitialNamesAccepted") })

		crd, err = definitions.Get(t.Context(), crd.Name, metav1.GetOptions{})
		check(t, err)
		crd.Labels = map[string]string{"a": "b"}
		_, err = definitions.Update(t.Context(), crd, metav1.UpdateOptions{})
		check(t, err)
		c.get(g.crd()).has(".metadata.labels.a", "b").has(".metadata.generation", "1").has(".spec.versions[0].schema.openAPIV3Schema.properties.size.default", "3")

		err = client.RESTClient().Post().Resource("customresourcedefinitions").SetHeader("Content-Type", runtime.ContentTypeProtobuf).Body([]byte("k8s")).Do(t.Context()).Error()
		equal(t, "a broken body is a bad request", apierrors.IsBadRequest(err), true)
		check(t, definitions.Delete(t.Context(), crd.Name, metav1.DeleteOptions{}))
		c.await(g.crd(), gone)
	})
}
