package apiserver_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAJSONPatchMayHave10000Operations(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		const op = `{"op":"add","path":"/data","value":{}}`
		c.create(configMaps, configMap("name: m", ""))
		c.patch(configMaps+"/m", jsonPatch, "["+strings.Repeat(op+",", 9_999)+op+"]").is(200)
		c.patch(configMaps+"/m", jsonPatch, "["+strings.Repeat(op+",", 10_000)+op+"]").
			fails(413, metav1.StatusReasonRequestEntityTooLarge, "The allowed maximum operations in a JSON patch is 10000, got 10001")
	})
}

func TestARefusedPatchQuotesTheWholeObject(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(configMaps, configMap("name: m", "data: {stored: unsent}"))
		c.merge(configMaps+"/m", "{data: {port: 1}}").fails(422, metav1.StatusReasonInvalid, "unsent")
	})
}
