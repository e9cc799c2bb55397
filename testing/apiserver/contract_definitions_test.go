package apiserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"sort"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// try sends a CRD as a dry run.
func (c *cluster) try(definition string) reply { return c.post(crds+"?dryRun=All", definition) }

func (g gadgets) with(property string) string {
	return g.definition(crdVersion("v1", true, "a: {"+property+"}"))
}

const propertyA = "spec.validation.openAPIV3Schema.properties[a]"

func TestACRDWithABadRuleIsRefused(t *testing.T) {
	const first, list = ".x-kubernetes-validations[0].", "type: array, items: {type: string}, "
	rule := func(fields string) string { return "x-kubernetes-validations: [{" + fields + "}]" }
	onBoth(t, func(_ *testing.T, c *cluster) {
		g := newGadgets()
		for _, bad := range []struct{ property, field, message string }{
			{"type: integer, " + rule("rule: 'self >'"), first + "rule", "compilation failed"},
			{"type: object, properties: {b: {type: integer}}, " + rule("rule: self.typo > 1"), first + "rule", "undefined field 'typo'"},
			{"type: integer, " + rule("rule: self + 1"), first + "rule", "must evaluate to a bool"},
			{"type: integer, " + rule("rule: lists.range(2).size() == self"), first + "rule", "undeclared reference"},
			{"type: integer, " + rule("rule: ' '"), first + "rule", "rule is not specified"},
			{"type: integer, " + rule(`rule: "self >\n1"`), first + "message", "must be specified"},
			{"type: integer, " + rule(`rule: self > 1, message: "a\nb"`), first + "message", "line breaks"},
			{"type: integer, " + rule("rule: self > 1, message: ' '"), first + "message", "must be non-empty"},
			{"type: integer, " + rule("rule: self > 1, messageExpression: self"), first + "messageExpression", "must evaluate to a string"},
			{"type: integer, " + rule("rule: self > 1, reason: Because"), first + "reason", "Unsupported value"},
			{"type: integer, " + rule("rule: self > 1, fieldPath: .b"), first + "fieldPath", "must be a valid path"},
			{"type: integer, " + rule("rule: self > 1, optionalOldSelf: true"), first + "optionalOldSelf", "may not be set"},
			{"type: integer, default: 0, " + rule("rule: self > 1"), ".default", "failed rule"},
			{"type: array, items: {type: integer, " + rule("rule: self == oldSelf") + "}", ".items" + first + "rule", "uncorrelatable"},
			{list + rule(`rule: "self.all(x, self.all(y, x == y))"`), first + "rule", "estimated rule cost exceeds budget"},
			{list + rule(`rule: "true", messageExpression: "self.map(x, x + x)[0]"`), first + "messageExpression", "cost exceeds budget"},
			{"type: array, items: {type: string, " + rule("rule: self.contains('a')") + "}", ".items" + first + "rule", "estimated rule cost exceeds budget"},
		} {
			r := c.try(g.with(bad.property))
			r.refuses(bad.message)
			r.invalid(propertyA + bad.field)
		}
		c.try(g.with("type: object, additionalProperties: {type: integer, " + rule("rule: self == oldSelf") + "}")).is(201)
		c.try(g.with("type: string, maxLength: 9, " + rule("rule: isSemver(self) || isQuantity(self)"))).is(201)
	})
}

// Each schema costs more as its N grows. Both servers must draw the line at the same N.
func TestRulesBecomeTooCostlyWhereTheyDoOnTheRealServer(t *testing.T) {
	_, memory := inMemory(t, apiserver.Options{})
	cluster, g := onReal(t), newGadgets()
	const text = "type: string, maxLength: 200"
	for name, property := range map[string]string{
		"one rule":       `type: array, maxItems: N, items: {` + text + `}, x-kubernetes-validations: [{rule: "self.all(x, self.exists_one(y, x == y))"}]`,
		"nested items":   `type: object, maxProperties: N, additionalProperties: {type: array, maxItems: 50, items: {` + text + `, x-kubernetes-validations: [{rule: "self.matches('^[a-z]+$')"}]}}`,
		"unbounded list": `type: array, items: {type: string, maxLength: N, x-kubernetes-validations: [{rule: "self.contains('a')"}]}`,
		"all rules":      `type: array, maxItems: N, items: {` + text + `, x-kubernetes-validations: [` + strings.Repeat(`{rule: "self.lowerAscii().contains('abc')"},`, 12) + `]}`,
	} {
		at := func(n int) string { return g.with(strings.Replace(property, ": N", fmt.Sprint(": ", n), 1)) }
		limit := sort.Search(1<<17, func(n int) bool { return memory.try(at(n)).code != 201 })
		if below, above := cluster.try(at(limit-1)), cluster.try(at(limit)); below.code != 201 || !strings.Contains(above.at(".message"), "exceeds budget") {
			t.Errorf("%s: memory first refuses %d. Before that, the real server says %q, and then %q", name, limit, below.at(".message"), above.at(".message"))
		}
	}
}

func TestACRDWithABadSchemaIsRefused(t *testing.T) {
	const keyed = "type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: "
	onBoth(t, func(_ *testing.T, c *cluster) {
		g := newGadgets()
		for property, field := range map[string]string{
			"type: text":            ".type",
			"type: object, $ref: b": ".$ref",
			"type: object, patternProperties: {b: {type: string}}":                                  ".patternProperties",
			"type: array, items: {type: string}, uniqueItems: true":                                 ".uniqueItems",
			"type: array, items: [{type: string}]":                                                  ".items",
			"type: object, properties: {b: {type: string}}, additionalProperties: false":            ".additionalProperties",
			"type: object, x-kubernetes-preserve-unknown-fields: false":                             ".x-kubernetes-preserve-unknown-fields",
			"type: object, properties: {b: {type: string}}, default: {c: d}":                        ".default",
			"type: string, anyOf: [{type: string}]":                                                 ".anyOf[0].type",
			"type: string, x-kubernetes-map-type: atomic":                                           ".type",
			"type: object, x-kubernetes-map-type: set":                                              ".x-kubernetes-map-type",
			"type: object, x-kubernetes-list-type: set":                                             ".type",
			"type: array, items: {type: string}, x-kubernetes-list-map-keys: [k]":                   ".x-kubernetes-list-type",
			"type: array, x-kubernetes-list-type: set, items: {type: object}":                       ".items.x-kubernetes-map-type",
			"type: array, x-kubernetes-list-type: set, items: {type: string, nullable: true}":       ".items.nullable",
			keyed + "[k], items: {type: string}":                                                    ".items.type",
			keyed + "[k], items: {type: object}":                                                    ".x-kubernetes-list-map-keys",
			keyed + "[k, k], items: {type: object, required: [k], properties: {k: {type: string}}}": ".x-kubernetes-list-map-keys",
			keyed + "[k], items: {type: object, properties: {k: {type: string}}}":                   ".items.properties[k].default",
			keyed + "[k], items: {type: object, required: [k], properties: {k: {type: object}}}":    ".items.properties[k].type",
		} {
			c.try(g.with(property)).invalid(propertyA + field)
		}
		c.try(g.definition(crdVersion("v1", true, ""), crdVersion("v2", false, "a: {}"))).invalid("spec.versions[1].schema.openAPIV3Schema.properties[a].type")
		c.try(g.definition(crdVersion("v1", true, "kind: {type: string, default: a}"))).refuses("must not be set in top-level kind")
		c.try(g.definition(crdVersion("v1", true, "metadata: {type: object, properties: {labels: {type: object}}}"))).refuses("must not specify anything other than name")
	})
}

func TestACRDWithAMistakeOutsideItsSchemaIsRefused(t *testing.T) {
	onBoth(t, func(_ *testing.T, c *cluster) {
		g := newGadgets()
		valid := g.with("type: object, properties: {b: {type: string}}")
		after := func(text, more string) string { return strings.Replace(valid, text, text+more+", ", 1) }
		const names, version = "kind: Gadget, ", "served: true, "
		for message, definition := range map[string]string{
			"spec.names.shortNames[0]":   after(names, "shortNames: [GD]"),
			"spec.names.singular":        after(names, "singular: Gadget"),
			"may not be the same":        after(names, "listKind: Gadget"),
			"cannot set to true":         after("scope: Cluster, ", "preserveUnknownFields: true"),
			"must be one of boolean":     after(version, "additionalPrinterColumns: [{name: A, type: int, jsonPath: .a}]"),
			"must be a simple json path": after(version, "additionalPrinterColumns: [{name: A, type: string, jsonPath: a}]"),
			"is an invalid path":         after(version, "selectableFields: [{jsonPath: .a.c}]"),
			"must point to a field":      after(version, "selectableFields: [{jsonPath: .a}]"),
			"Duplicate value":            after(version, "selectableFields: [{jsonPath: .a.b}, {jsonPath: .a.b}]"),
			"under .spec":                after(version, "subresources: {scale: {specReplicasPath: .a, statusReplicasPath: .status.a}}"),
			"if the status subresource":  strings.Replace(after(version, "subresources: {status: {}}"), "{type: object,", "{type: object, anyOf: [{required: [a]}],", 1),
			"must have approval":         gadgets{"a.k8s.io"}.with("type: string"),
		} {
			c.try(definition).refuses(message)
		}
		c.create(crds, valid)
		c.await(g.crd(), showing(".status.acceptedNames.singular", "gadget")) // Until then there are no conditions to filter.
		c.await(g.crd(), showing(established, "True"))
		c.merge(g.crd(), "{spec: {versions: ["+crdVersion("v2", true, "")+"]}}").invalid("status.storedVersions[0]")
	})
}

func TestInstallCRDsRefusesFilesThatWouldSilentlyDoNothing(t *testing.T) {
	server, _ := inMemory(t, apiserver.Options{})
	file := filepath.Join(t.TempDir(), "crd.yaml")
	for content, want := range map[string]string{
		"":                       "crd.yaml:1: the file is empty",
		"# to do\n":              "no CustomResourceDefinition in " + file,
		configMap("name: a", ""): "no CustomResourceDefinition in " + file,
		newGadgets().with("type: string, maxLen: 1"): `crd.yaml:1: unknown field "spec.versions[0].schema.openAPIV3Schema.properties.a.maxLen"`,
	} {
		check(t, os.WriteFile(file, []byte(content), 0o600))
		if err := server.InstallCRDs(file); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q in the error", content, err, want)
		}
	}
}
