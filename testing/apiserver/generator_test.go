package apiserver_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
)

// generator makes random requests, on few enough objects that they collide.
type generator struct{ *rand.Rand }

func (g generator) one(options ...string) string { return options[g.IntN(len(options))] }

// rarely returns one of options now and then, and mostly nothing.
func (g generator) rarely(options ...string) string {
	if g.IntN(6) > 0 {
		return ""
	}
	return g.one(options...)
}

// some returns a list of fields, each one of a group of alternatives or left out.
func (g generator) some(groups ...[]string) string {
	var members []string
	for _, group := range groups {
		if g.IntN(3) == 0 {
			members = append(members, g.one(group...))
		}
	}
	return list(members...)
}

func list(members ...string) string {
	return strings.Join(slices.DeleteFunc(members, func(m string) bool { return m == "" }), ", ")
}

func or(alternatives ...string) []string { return alternatives }

// content returns a collection, the type of its objects, and random fields for one.
func (g generator) content() (path, apiVersion, kind, members string) {
	switch g.IntN(8) {
	case 0:
		return configMaps, "v1", "ConfigMap", g.some(or("data: {a: x}", "data: {a: z, b: x}", "data: {b: z}", "data: {}"), or("binaryData: {c: eA==}"))
	case 1:
		return secrets, "v1", "Secret", list(g.some(or("data: {a: eA==}", "data: {b: eQ==}"), or("stringData: {a: z}", "stringData: {c: z}")), g.rarely("type: other", "immutable: true"))
	case 2:
		return services, "v1", "Service", "spec: {" + list(g.one("ports: [{port: 80}]", "ports: [{name: a, port: 80}, {name: b, port: 81, targetPort: web}]"),
			g.some(or("selector: {a: x}", "selector: {b: x}"), or("sessionAffinity: ClientIP", "sessionAffinity: None"))) + "}"
	case 3, 4:
		container := g.one(`{name: a, image: "a:1"}`, `{name: a, image: "a:2", env: [{name: E, value: v}]}`, `{name: b, image: b, ports: [{containerPort: 80}]}`)
		return deployments, "apps/v1", "Deployment", list(
			"spec: {"+list("selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: ["+container+"]}}",
				g.some(or("replicas: 0", "replicas: 2", "replicas: 3"), or("paused: true", "paused: false")), g.rarely("strategy: {type: Recreate}", "replicas: -1"))+"}",
			g.some(or("status: {replicas: 2}", "status: {replicas: 1, readyReplicas: 1}", "status: {conditions: [{type: A, status: 'True'}]}")))
	}
	spec := list(g.some(
		or("replicas: 0", "replicas: 2"), or("color: red", "color: blue"), or("note: hi", "note: null"), or("size: 1", "size: 1%"),
		or("args: [a]", "args: [b, a]", "args: []"), or("tags: [a]", "tags: [b, c]"), or("settings: {a: x}", "settings: {b: x}", "settings: {}"),
		or("selector: {a: x}", "selector: {b: x}"), or("extra: {a: {b: 1}}", "extra: {a: {c: [1.5]}}"),
		or("ports: [{name: a}]", "ports: [{name: b, port: 1}, {name: a, port: 2}]"),
	), g.rarely("typo: 1", "color: pink", "color: null", "tags: [a, a]"))
	status := g.some(or("replicas: 1", "replicas: 2"), or("phase: New", "phase: Done", "phase: Lost"), or("conditions: [{type: A, status: x}]", "conditions: [{type: B, status: z}]"))
	return widgets, "example.com/v1", "Widget", list(g.one("spec: {"+spec+"}", "spec: {"+spec+"}", ""), g.one("status: {"+status+"}", ""))
}

func (g generator) step() step {
	path, apiVersion, kind, members := g.content()
	name := g.one("a", "a", "b")
	s := step{method: http.MethodPatch, object: path + "/" + name, contentType: "application/json"}
	metadata := list("name: "+name, g.some(
		or("labels: {k: x}", "labels: {k: z, l: x}"), or("annotations: {k: x}", "annotations: {l: x}"),
		or("finalizers: [a.io/a]", "finalizers: [a.io/b]", "finalizers: []"),
	))
	guard := g.rarely(`resourceVersion: "$VERSION"`, `resourceVersion: "1"`, `uid: "$UID"`, strangerUID)
	query := "?fieldManager=" + g.one("m1", "m2", "m3") + g.rarely("&dryRun=All", "&fieldValidation=Strict")
	s.suffix = query
	if kind == "Widget" || kind == "Deployment" {
		s.suffix = g.one("", "", "/status") + query
	}
	s.body = object(apiVersion, kind, list(metadata, guard), members)
	switch g.IntN(14) {
	case 0, 1:
		s.method, s.suffix, s.body = http.MethodPost, query, object(apiVersion, kind, metadata, members)
	case 2, 3:
		s.method = http.MethodPut
		s.body = object(apiVersion, kind, list(metadata, g.one(guard, `resourceVersion: "$VERSION"`, `resourceVersion: "$VERSION"`)), members)
	case 4, 5:
		s.contentType = mergePatch
	case 6:
		s.contentType = strategicPatch
	case 7:
		s.contentType, s.body = jsonPatch, "["+g.one("", `{op: test, path: /metadata/uid, value: "$UID"}, `, "{op: test, path: /metadata/labels, value: null}, ")+g.one(
			"{op: remove, path: /metadata/finalizers}", "{op: add, path: /metadata/labels/j, value: x}",
			"{op: replace, path: /spec/replicas, value: 4}", "{op: add, path: /status/replicas, value: 4}",
		)+"]"
	case 8:
		s.method, s.suffix = http.MethodDelete, g.rarely("?labelSelector=k=x")
		s.body = g.rarely("{dryRun: [All]}", "{preconditions: {uid: other}}", "{propagationPolicy: Background}")
	case 9:
		if kind == "Widget" || kind == "Deployment" {
			s.suffix, s.contentType, s.body = "/scale"+query, mergePatch, "{spec: {replicas: "+g.one("2", "5")+"}}"
		} else {
			s.method, s.suffix, s.body = http.MethodGet, "?labelSelector="+g.one("k", "k=x", "!l"), ""
		}
	default:
		s.contentType, s.suffix = applyPatch, s.suffix+g.one("", "&force=true")
	}
	return s
}
