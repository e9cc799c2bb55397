package apiserver_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

const (
	quorumCRD = "testdata/quorums.yaml"
	quorums   = "/apis/rules.test/v1/namespaces/$NS/quorums"
)

func quorum(metadata, spec string) string {
	return object("rules.test/v1", "Quorum", metadata, "spec: {"+spec+"}")
}

// onBothWith is onBoth with a CRD file more.
func onBothWith(t *testing.T, file string, test func(t *testing.T, c *cluster)) {
	t.Run("memory", func(t *testing.T) {
		server, c := inMemory(t, apiserver.Options{})
		check(t, server.InstallCRDs(file))
		test(t, c)
	})
	t.Run("real", func(t *testing.T) {
		check(t, plane.Get(t).InstallCRDs(t.Context(), file))
		test(t, onReal(t))
	})
}

func (r reply) refuses(message string) {
	r.t.Helper()
	r.fails(422, metav1.StatusReasonInvalid, message)
}

func TestCELRulesJudgeACreate(t *testing.T) {
	onBothWith(t, quorumCRD, func(_ *testing.T, c *cluster) {
		for spec, message := range map[string]string{
			"members: 2":                           "two can tie",
			"members: 4":                           "must be odd",
			"members: 1, zone: legacy":             "spec.zone: Forbidden: closed to new ones",
			"members: 1, window: {from: 2, to: 1}": "failed rule: self.from <= self.to",
			"members: 1, window: {from: 2}":        "no such key: to",
			"members: 2, zone: abcdefghi":          "some validation rules were not checked",
		} {
			c.post(quorums, quorum("name: q", spec)).refuses(message)
		}
		c.post(quorums, quorum("name: q", "members: 1, window: {from: 2, to: 1}")).invalid("spec.window.to")
		c.post(quorums, quorum("name: bad", "members: 1")).refuses("the name is bad")
		c.post(quorums, quorum("generateName: x-", "members: 1")).refuses("the prefix is bad")
		c.apply(quorums+"/q", "a", quorum("name: q", "members: 2")).refuses("two can tie")
		c.create(quorums, quorum("name: q", "members: 3, term: 1099511627776"))
	})
}

func TestTransitionRulesJudgeEveryKindOfUpdate(t *testing.T) {
	onBothWith(t, quorumCRD, func(_ *testing.T, c *cluster) {
		const q = quorums + "/q"
		c.create(quorums, quorum("name: q", "members: 3, zone: a, peers: [{name: a, id: 1}, {name: b, id: 2}]"))
		c.merge(q, "{spec: {members: 1}}").refuses("cannot shrink")
		c.apply(q, "a&force=true", quorum("name: q", "members: 1")).refuses("cannot shrink")
		c.merge(q, "{spec: {zone: legacy, peers: [{name: c, id: 1}, {name: b, id: 2}, {name: a, id: 1}]}}").is(200)
		c.merge(q, "{spec: {peers: [{name: b, id: 1}]}}").invalid("spec.peers[0].id")

		c.merge(q+"/scale", "{spec: {replicas: 4}}").refuses("must be odd")
		c.merge(q+"/scale", "{spec: {replicas: 1}}").refuses("cannot shrink")
		c.merge(q+"/scale", "{spec: {replicas: 5}}").is(200)

		c.merge(q+"/status", "{status: {members: 6}}").refuses("more than were asked for")
		c.merge(q+"/status", "{status: {members: 5, phase: Done}}").is(200)
		c.merge(q+"/status", "{status: {phase: Pending}}").refuses("Done is final")
		c.merge(q+"/status", "{status: {phase: Other}}").invalid("status.phase")
	})
}

func TestAScalableKindHoldsOnlyWhatAScaleCan(t *testing.T) {
	onBothWith(t, quorumCRD, func(_ *testing.T, c *cluster) {
		c.post(quorums, quorum("name: q", "members: -1")).refuses("should be a non-negative integer")
		c.post(quorums, quorum("name: q", "members: 2147483649")).refuses("should be less than or equal to 2147483647")
		c.create(quorums, quorum("name: q", "members: 1"))
		c.merge(quorums+"/q/status", "{status: {members: -1}}").invalid(".status.members")
	})
}

func TestTheDefaultStatusIsKeptAndHasNoOwner(t *testing.T) {
	onBothWith(t, quorumCRD, func(_ *testing.T, c *cluster) {
		const pending = `{"phase":"Pending"}`
		w := c.watch(quorums, "")
		body := object("rules.test/v1", "Quorum", "name: q", "spec: {members: 1}, status: {phase: Done}")
		c.create(quorums+"?dryRun=All", body).has(".status", pending)
		c.create(quorums, body).has(".status", pending).has(".metadata.managedFields[*].fieldsV1.f:status", "")
		w.next("ADDED", "q").has(".status", pending)
		c.merge(quorums+"/q/status", "{status: {members: 1}}").is(200)
		c.merge(quorums+"/q/status", "{status: null}").has(".status", pending).has(".metadata.generation", "1")
	})
}

func TestAReadGetsTheDefaultsOfTheStoredVersionOnly(t *testing.T) {
	onBothWith(t, quorumCRD, func(_ *testing.T, c *cluster) {
		v2 := strings.Replace(quorums, "/v1/", "/v2/", 1)
		c.create(quorums, quorum("name: old", "members: 1, zone: a"))
		c.get(v2+"/old").has(".spec", `{"members":1}`)
		c.create(v2, object("rules.test/v2", "Quorum", "name: new", "spec: {members: 2}")).has(".spec.term", "7")
		c.get(quorums+"/new").has(".spec.term", "7").has(".status.phase", "Pending")
	})
}

func TestTheMetadataOfAnEmbeddedResourceIsPrunedAndChecked(t *testing.T) {
	onBothWith(t, quorumCRD, func(t *testing.T, c *cluster) {
		with := func(metadata string) string {
			return quorum("name: q", "members: 1, template: {apiVersion: v1, kind: Pod, metadata: {"+metadata+"}}")
		}
		c.post(quorums, with("labels: 1")).fails(400, metav1.StatusReasonBadRequest, "spec.template.metadata")
		c.post(quorums, with("labels: {a: 'b c'}")).invalid("spec.template.metadata.labels")
		created := c.create(quorums, with("name: p, typo: 1, creationTimestamp: null")).has(".spec.template.metadata", `{"name":"p"}`)
		equal(t, "warnings", created.warnings, []string{`299 - "unknown field \"spec.template.metadata.typo\""`})
	})
}

// The objects are written in a lax version and updated in a strict one, which
// is a tightened schema with no wait for the real server to notice.
func TestRatchetingExcusesOnlyWhatIsUnchanged(t *testing.T) {
	version := func(name string, storage bool, limit, rule string) string {
		return fmt.Sprintf(`{name: %s, served: true, storage: %t, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object,
			x-kubernetes-validations: [{rule: "%[4]s || !has(self.spec.root)"}], properties: {
			metadata: {type: object, properties: {name: {type: string}}},
			status: {type: object, properties: {a: {type: integer%[3]s}, b: {type: integer}}},
			spec: {type: object, properties: {a: {type: integer%[3]s}, b: {type: integer}, root: {type: integer},
				ruled: {type: integer, x-kubernetes-validations: [{rule: "%[4]s || self < 5"}]},
				plain: {type: array, items: {type: integer%[3]s}},
				keyed: {type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [k],
					items: {type: object, required: [k], properties: {k: {type: string}, v: {type: integer%[3]s}}}}}}}}}}`, name, storage, limit, rule)
	}
	g, file := newGadgets(), filepath.Join(t.TempDir(), "gadgets.yaml")
	check(t, os.WriteFile(file, []byte(g.definition(version("v1", true, "", "true"), version("v2", false, ", maximum: 5", "false"))), 0o600))
	onBothWith(t, file, func(_ *testing.T, c *cluster) {
		a := g.path("v2") + "/a"
		c.create(g.path("v1"), g.object("v1", "name: a", "spec: {a: 9, ruled: 9, plain: [9], keyed: [{k: a, v: 9}]}"))
		c.merge(g.path("v1")+"/a/status", "{status: {a: 9}}").is(200)
		c.merge(a, "{spec: {b: 1, keyed: [{k: b, v: 1}, {k: a, v: 9}]}}").is(200)
		c.merge(a, "{spec: {a: 8}}").invalid("spec.a")
		c.merge(a, "{spec: {ruled: 8}}").invalid("spec.ruled")
		c.merge(a, "{spec: {plain: [9, 1]}}").invalid("spec.plain[0]")
		c.merge(a, "{spec: {keyed: [{k: c, v: 9}]}}").invalid("spec.keyed[0].v")
		c.merge(a+"/status", "{status: {b: 1}}").is(200)
		c.merge(a+"/status", "{status: {a: 8}}").invalid("status.a")

		c.create(g.path("v1"), g.object("v1", "name: b", "spec: {root: 1}"))
		c.merge(g.path("v2")+"/b", "{metadata: {labels: {a: b}}}").refuses("failed rule")
	})
}
