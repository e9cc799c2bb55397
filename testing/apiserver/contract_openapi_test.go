package apiserver_test

import (
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/openapi3"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

type jsonObject = map[string]any

// member returns the object at a path in another, or nil.
func member(o jsonObject, path ...string) jsonObject {
	for _, name := range path {
		o, _ = o[name].(jsonObject)
	}
	return o
}

// document waits for an OpenAPI document, which a real server publishes a moment after it serves a CRD.
func (c *cluster) document(prefix string) jsonObject {
	c.t.Helper()
	c.await("/openapi/v3", func(r reply) bool { return member(r.body, "paths", prefix) != nil })
	return c.get("/openapi/v3/" + prefix).is(200).body
}

// keywords flattens a schema into its keywords by path. It leaves out descriptions.
func keywords(s jsonObject, path string, into map[string]string) map[string]string {
	for name, value := range s {
		switch nested, isSchema := value.(jsonObject); {
		case name == "description":
		case name == "properties":
			for property := range nested {
				keywords(member(nested, property), path+"."+property, into)
			}
		case isSchema && (name == "items" || name == "additionalProperties"):
			keywords(nested, path+"[]", into)
		case name == "required":
			for _, property := range value.([]any) {
				into[path+"."+property.(string)+" required"] = "true"
			}
		default:
			data, _ := json.Marshal(value)
			into[path+" "+name] = string(data)
		}
	}
	return into
}

func TestOpenAPIOfACRDIsThatOfTheRealServer(t *testing.T) {
	_, memory := inMemory(t, apiserver.Options{})
	got, want := memory.document("apis/example.com/v1"), onReal(t).document("apis/example.com/v1")
	for _, name := range []string{"com.example.v1.Widget", "com.example.v1.WidgetList"} {
		of := func(document jsonObject) map[string]string {
			return keywords(member(document, "components", "schemas", name), "", map[string]string{})
		}
		equal(t, name, of(got), of(want))
	}
	operations := func(document jsonObject) map[string][]any {
		found := map[string][]any{}
		for path := range member(document, "paths") {
			for _, method := range []string{"get", "post", "put", "patch", "delete"} {
				if op := member(document, "paths", path, method); op != nil {
					found[method+" "+path] = []any{op["x-kubernetes-action"], member(op, "responses", "200", "content", "application/json", "schema")}
				}
			}
		}
		return found
	}
	equal(t, "operations", operations(got), operations(want))
}

// The linked k8s.io/api is newer than the real server, so only what both have is compared.
func TestOpenAPIOfBuiltInKindsIsThatOfTheRealServer(t *testing.T) {
	_, memory := inMemory(t, apiserver.Options{})
	cluster := onReal(t)
	ours, theirs := jsonObject{}, jsonObject{}
	published := member(cluster.get("/openapi/v3").body, "paths")
	for prefix := range member(memory.get("/openapi/v3").body, "paths") {
		if published[prefix] != nil && prefix != "apis/example.com/v1" {
			maps.Copy(ours, member(memory.document(prefix), "components", "schemas"))
			maps.Copy(theirs, member(cluster.document(prefix), "components", "schemas"))
		}
	}
	differs := regexp.MustCompile(strings.Join([]string{
		// Only a marker in a comment says these.
		` (enum|x-kubernetes-unions)$`, `ScaleSpec.replicas default`,
		// In memory, all the lists of a CRD itself are atomic.
		`(DefinitionStatus.conditions|x-kubernetes-validations) x-kubernetes-list`,
		// These mean nothing: a list type on what is no list, and a $ref outside an allOf.
		`(Status.details|Spec.request|Status.certificate) x-kubernetes-list-type`, `(IngressRule|JSONSchemaProps)\.\w+ (allOf|\$ref)`,
		`DeleteOptions x-kubernetes-group-version-kind`, // It names every group that a server has.
	}, "|"))
	got, want := map[string]string{}, map[string]string{}
	for name := range theirs {
		// These describe paths that are left out: discovery, and the old form of a watch.
		if strings.Contains(name, "meta.v1.APIResource") || strings.HasSuffix(name, ".WatchEvent") {
			continue
		}
		maps.DeleteFunc(member(ours, name, "properties"), func(property string, _ any) bool { return member(theirs, name, "properties", property) == nil })
		keywords(member(ours, name), name, got)
		keywords(member(theirs, name), name, want)
	}
	for _, all := range []map[string]string{got, want} {
		maps.DeleteFunc(all, func(keyword, _ string) bool { return differs.MatchString(keyword) })
	}
	equal(t, "a port's protocol", got["io.k8s.api.core.v1.ContainerPort.protocol default"], `"TCP"`)
	equal(t, "schemas", got, want)
}

func TestOpenAPIFollowsACRD(t *testing.T) {
	onBoth(t, func(t *testing.T, c *cluster) {
		g := newGadgets()
		prefix := "apis/" + g.group + "/v1"
		c.create(crds, g.definition(crdVersion("v1", true, "size: {type: integer, default: 1}")))
		size := func() any {
			name := "test." + strings.TrimSuffix(g.group, ".test") + ".v1.Gadget"
			return member(c.document(prefix), "components", "schemas", name, "properties", "size")["default"]
		}
		equal(t, "default", size(), 1.0)
		link := func(r reply) any { return member(r.body, "paths", prefix)["serverRelativeURL"] }
		before := link(c.get("/openapi/v3"))
		c.apply(g.crd(), "a&force=true", g.definition(crdVersion("v1", true, "size: {type: integer, default: 2}"))).is(200)
		c.await("/openapi/v3", func(r reply) bool { return link(r) != before })
		equal(t, "default", size(), 2.0)

		discovery := c.typed.Discovery().OpenAPIV3()
		_, err := openapi3.NewRoot(discovery).GVSpec(schema.GroupVersion{Group: g.group, Version: "v1"})
		check(t, err)
		paths, err := discovery.Paths()
		check(t, err)
		if data, err := paths[prefix].Schema(openapi.ContentTypeOpenAPIV3PB); err != nil || json.Valid(data) || !strings.Contains(string(data), "GadgetList") {
			t.Errorf("in protobuf: %.40q, %v", data, err)
		}

		c.delete(g.crd(), "").is(200)
		c.await("/openapi/v3", func(r reply) bool { return link(r) == nil })
	})
}

type shelf struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Size   resource.Quantity `json:"size"`
		Counts map[string]int32  `json:"counts"`
		Within []*shelf          `json:"within"`
	} `json:"spec"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (s *shelf) DeepCopyObject() runtime.Object { return new(*s) }

func TestOpenAPIOfARegisteredKindSaysHowItMerges(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	check(t, server.Register(apiserver.Resource{Kind: schema.GroupVersionKind{Group: "a.io", Version: "v1", Kind: "Shelf"}, Object: &shelf{}}))
	got := keywords(member(c.document("apis/a.io/v1"), "components", "schemas", "io.a.v1.Shelf"), "", map[string]string{})
	for keyword, want := range map[string]string{
		" x-kubernetes-group-version-kind":                `[{"group":"a.io","kind":"Shelf","version":"v1"}]`,
		".metadata allOf":                                 `[{"$ref":"#/components/schemas/io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"}]`,
		".spec x-kubernetes-preserve-unknown-fields":      "true",
		".spec.size x-kubernetes-preserve-unknown-fields": "true",
		".spec.size nullable":                             "true",
		".spec.counts[] type":                             `"integer"`,
		".spec.within x-kubernetes-list-type":             `"atomic"`,
		".status.conditions x-kubernetes-list-map-keys":   `["type"]`,
		".status.conditions[].type required":              "true",
		".status.conditions[].reason type":                `"string"`,
	} {
		equal(t, keyword, got[keyword], want)
	}
}
