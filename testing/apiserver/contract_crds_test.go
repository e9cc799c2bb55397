package apiserver_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
)

var widgetResource = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}

func TestSchemaPrunesAndDefaults(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		c.create(widgets, widget("name: bare", "top: 1")).has(".spec", "").has(".top", "")
		c.create(widgets, widget("name: w", `spec: {replicas: null, color: null, note: null, size: 5%, typo: 1, ports: [{name: a, typo: 1}],
			extra: {any: {thing: null}}, template: {apiVersion: v1, kind: Pod, metadata: {name: p}}}`)).
			has(".spec", `{"extra":{"any":{"thing":null}},"note":null,"ports":[{"name":"a","protocol":"TCP"}],"replicas":1,"size":"5%",`+
				`"template":{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"}}}`)
	})
}

func TestSchemaRefusesWithTheFieldAndTheRule(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		for spec, message := range map[string]string{
			"replicas: 11":                  "spec.replicas: Invalid value: 11: spec.replicas in body should be less than or equal to 10",
			"replicas: many":                `spec.replicas in body must be of type integer: "string"`,
			"color: pink":                   `spec.color: Unsupported value: "pink": supported values: "red", "green", "blue"`,
			"note: abcdefghi":               "spec.note: Too long: may not be more than 8",
			"note: A":                       "spec.note in body should match '^[a-z]*$'",
			"size: true":                    "spec.size in body must be of type integer,string",
			"args: [a, b, c, d]":            "spec.args: Too many: 4: must have at most 3 items",
			"tags: [a, a]":                  `spec.tags[1]: Duplicate value: "a"`,
			"ports: [{port: 1}]":            "spec.ports[0].name: Required value",
			"ports: [{name: a}, {name: a}]": `spec.ports[1]: Duplicate value: {"name":"a"}`,
			"template: {kind: Pod}":         "spec.template.apiVersion: Required value",
		} {
			c.post(widgets, widget("name: w", "spec: {"+spec+"}")).fails(422, metav1.StatusReasonInvalid, message)
		}
		c.create(widgets, widget("name: w", ""))
		c.merge(widgets+"/w/status", "{status: {since: yesterday}}").fails(422, metav1.StatusReasonInvalid, "must be of type date-time")
	})
}

func isTestGroup(group string) bool { return strings.HasSuffix(group, ".test") }

// gadgets is a cluster-scoped kind in a group of its own.
type gadgets struct{ group string }

func newGadgets() gadgets { return gadgets{"g" + rand.String(8) + ".test"} }

func (g gadgets) crd() string                { return crds + "/gadgets." + g.group }
func (g gadgets) path(version string) string { return "/apis/" + g.group + "/" + version + "/gadgets" }
func (g gadgets) object(version, metadata, rest string) string {
	return object(g.group+"/"+version, "Gadget", metadata, rest)
}

func (g gadgets) definition(versions ...string) string {
	return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "name: gadgets."+g.group,
		fmt.Sprintf("spec: {group: %s, scope: Cluster, names: {kind: Gadget, plural: gadgets}, versions: [%s]}", g.group, strings.Join(versions, ", ")))
}

func crdVersion(name string, storage bool, properties string) string {
	return fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {%s}}}}", name, storage, properties)
}

const established = `.status.conditions[?(@.type=="Established")].status`

func TestCRDIsServedFromItsCreationToItsDeletion(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		g := newGadgets()
		v1, v2 := crdVersion("v1", true, "size: {type: integer}, status: {type: string}"), crdVersion("v2", false, "size: {type: integer}")
		c.create(crds, g.definition(v1, v2)).has(".spec.names.listKind", "GadgetList")
		c.await(g.crd(), showing(".status.acceptedNames.singular", "gadget"))
		c.await(g.crd(), showing(established, "True")).has(".status.storedVersions[*]", "v1")
		c.await("/apis", showing(`.groups[?(@.name=="`+g.group+`")].preferredVersion.version`, "v2"))

		// With no subresource, status is a field like any other.
		c.apply(g.path("v1")+"/a", "a", g.object("v1", "name: a, finalizers: [a.io/a]", "size: 9, status: new")).is(201).has(".status", "new")
		c.merge(g.path("v1")+"/a", "{status: done}").has(".metadata.generation", "2")
		c.get(g.path("v2")+"/a").has(".apiVersion", g.group+"/v2").has(".size", "9").has(".status", "")
		c.apply(g.path("v2")+"/a", "b", g.object("v2", "name: a", "size: 1")).fails(409, metav1.StatusReasonConflict, ".size")

		stricter := crdVersion("v1", true, "size: {type: integer, maximum: 5}, color: {type: string, default: red}")
		c.apply(g.crd(), "a&force=true", g.definition(stricter)).is(200)
		c.await(g.path("v1")+"/a", showing(".color", "red"))
		c.merge(g.path("v1")+"/a", "{color: blue}").is(200)
		c.merge(g.path("v1")+"/a", "{size: 8}").invalid("size")
		c.merge(g.crd(), "{spec: {scope: Namespaced}}").invalid("spec.scope")

		w := c.watch(g.path("v1"), "")
		w.next("ADDED", "a")
		c.delete(g.crd(), "").is(200).has(".metadata.finalizers[*]", "customresourcecleanup.apiextensions.k8s.io")
		w.next("MODIFIED", "a")
		c.post(g.path("v1"), g.object("v1", "name: b", "")).fails(403, metav1.StatusReasonForbidden, "definition is terminating")
		c.merge(g.path("v1")+"/a", release).is(200)
		w.next("DELETED", "a")
		w.ends()
		c.get(g.crd()).is(404)
	})
}

func TestBrokenCRDsAreRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		g := newGadgets()
		for message, body := range map[string]string{
			"exactly one version marked as storage":   g.definition(crdVersion("v1", false, "")),
			"must contain unique version names":       g.definition(crdVersion("v1", true, ""), crdVersion("v1", false, "")),
			"openAPIV3Schema: Required value":         g.definition("{name: v1, served: true, storage: true}"),
			"properties[a].type: Required value":      g.definition(crdVersion("v1", true, "a: {}")),
			"properties[a].items: Required value":     g.definition(crdVersion("v1", true, "a: {type: array}")),
			"must be a valid regular expression":      g.definition(crdVersion("v1", true, "a: {type: string, pattern: '('}")),
			"properties[a].default: Invalid value":    g.definition(crdVersion("v1", true, "a: {type: string, default: 1}")),
			"x-kubernetes-list-map-keys: Required":    g.definition(crdVersion("v1", true, "a: {type: array, x-kubernetes-list-type: map, items: {type: object}}")),
			`must be spec.names.plural+"."+spec.grou`: strings.Replace(g.definition(crdVersion("v1", true, "")), "name: gadgets", "name: other", 1),
		} {
			c.post(crds, body).fails(422, metav1.StatusReasonInvalid, message)
		}
	})
}
