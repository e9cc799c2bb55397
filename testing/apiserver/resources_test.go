package apiserver_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("err = %v, want %q in it", err, part)
		}
	}
}

func TestInstallCRDsNamesTheFileAndLineOfAMistake(t *testing.T) {
	server, _ := inMemory(t, apiserver.Options{})
	install := func(content string) error {
		path := filepath.Join(t.TempDir(), "crd.yaml")
		check(t, os.WriteFile(path, []byte(content), 0o600))
		return server.InstallCRDs(filepath.Dir(path))
	}
	g := newGadgets()
	wantError(t, install("# a comment\n---\n"+g.definition(crdVersion("v1", true, "size: {}"))), "crd.yaml:3", "properties[size].type")
	wantError(t, install("kind: A\napiVersion: v1\n  bad: indent\n"), "crd.yaml:3")
	rival := strings.Replace(gadgets{"example.com"}.definition(crdVersion("v1", true, "")), "kind: Gadget", "kind: Widget", 1)
	wantError(t, install(rival), "crd.yaml:1", "served already, as widgets.example.com")
	wantError(t, server.InstallCRDs("testdata/absent"), "testdata/absent")
}

func TestCRDCannotTakeOverABuiltinKind(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	c.create(leases, object("coordination.k8s.io/v1", "Lease", "name: l", ""))
	path := filepath.Join(t.TempDir(), "crd.yaml")
	crd := strings.ReplaceAll(gadgets{"coordination.k8s.io"}.definition(crdVersion("v1", true, "")), "gadgets", "leases")
	crd = strings.Replace(crd, "metadata: {", "metadata: {annotations: {api-approved.kubernetes.io: unapproved}, ", 1)
	check(t, os.WriteFile(path, []byte("---\n"+crd), 0o600))
	wantError(t, server.InstallCRDs(path), "served already")
	c.delete(crds+"/leases.coordination.k8s.io", "").is(200)
	c.get(crds + "/leases.coordination.k8s.io").is(404)
	c.get(leases + "/l").is(200)
}

func TestCRDTakesThePlaceOfARegisteredKind(t *testing.T) {
	server := apiserver.New(apiserver.Options{})
	defer server.Close()
	c := connect(t, server.Config(), "default")
	check(t, server.Register(apiserver.Resource{Kind: widgetResource.GroupVersion().WithKind("Widget")}))
	c.create(widgets, widget("name: w", "spec: {typo: 1}")).has(".spec", `{"typo":1}`)
	check(t, server.InstallCRDs(widgetCRD))
	c.get(widgets+"/w").has(".spec", `{"replicas":1}`)
}

func TestInstallingACRDAgainDisturbsNothing(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	w := c.watch(widgets, "")
	check(t, server.InstallCRDs("testdata"))
	c.create(widgets, widget("name: w", ""))
	w.next("ADDED", "w")
	c.get(core+"serviceaccounts").has(names, "")
}

type note struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Next              *note `json:"next"`
}

func (n *note) DeepCopyObject() runtime.Object { return n }

type gateway struct {
	note   `json:",inline"`
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func TestRegisteredTypeIsServedWithoutACRD(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	gv := schema.GroupVersion{Group: "go.test", Version: "v1"}
	check(t, server.Register(apiserver.Resource{Kind: gv.WithKind("Gateway"), Object: &gateway{}}))
	const path = "/apis/go.test/v1/namespaces/$NS/gateways/g"
	body := func(metadata, rest string) string { return object("go.test/v1", "Gateway", "name: g, "+metadata, rest) }
	c.apply(path, "a", body("finalizers: [a.io/a]", "spec: {any: {list: [a], a: 1}}, status: {lost: true}")).is(201).has(".status", "")
	c.apply(path, "b&force=true", body("finalizers: [a.io/b]", "spec: {any: {list: [b]}}")).
		has(".spec.any", `{"a":1,"list":["b"]}`).has(".metadata.finalizers[*]", "a.io/a a.io/b").has(".metadata.generation", "2")
	c.apply(path+"/status", "a", body("", "status: {conditions: [{type: A, status: x}]}")).is(200)
	c.apply(path+"/status", "b", body("", "status: {count: 1, conditions: [{type: B, status: x}]}")).has(".status.conditions[*].type", "A B")

	for _, r := range []apiserver.Resource{
		{Kind: gv.WithKind("Note"), Object: &note{}}, {Kind: gv.WithKind("Box")}, {Kind: gv.WithKind("Policy"), NoStatus: true},
		{Kind: gv.WithKind("Mouse"), Plural: "mice", ClusterScoped: true},
	} {
		check(t, server.Register(r))
	}
	c.get("/apis/go.test/v1").has(".resources[*].name", "gateways gateways/status notes boxes boxes/status policies mice mice/status")
	c.create("/apis/go.test/v1/mice", object("go.test/v1", "Mouse", "name: m", ""))

	wantError(t, server.Register(apiserver.Resource{Kind: gv.WithKind("Box")}), "Box is served already")
	wantError(t, server.Register(apiserver.Resource{}), "version: Required", "kind: Required")
	wantError(t, server.Register(apiserver.Resource{Kind: gv.WithKind("Rat"), Plural: "Rats/x"}), "plural")
}

func TestEveryStableKindOfClientGoIsServed(t *testing.T) {
	server, c := inMemory(t, apiserver.Options{})
	stable := regexp.MustCompile(`^v\d+$`)
	notResources := []string{"Binding", "Eviction", "RangeAllocation", "Scale", "TokenRequest"}
	for gvk := range scheme.Scheme.AllKnownTypes() {
		obj, err := scheme.Scheme.New(gvk)
		check(t, err)
		if _, ok := obj.(metav1.Object); ok && stable.MatchString(gvk.Version) && !slices.Contains(notResources, gvk.Kind) && !server.Serves(gvk) {
			t.Errorf("%s is not served", gvk)
		}
	}
	// No kind may trip over an object with nothing in it.
	for name, r := range discover(t, c, true) {
		if strings.Contains(name.Resource, "/") || !slices.Contains(r.Verbs, "patch") {
			continue
		}
		path := strings.Replace("/apis/"+name.GroupVersion().String(), "/apis/v1", "/api/v1", 1)
		if r.Namespaced {
			path += "/namespaces/$NS"
		}
		path += "/" + name.Resource
		c.get(path).is(200).has(".kind", r.Kind+"List")
		for _, manager := range []string{"a", "b"} {
			if got := c.apply(path+"/x", manager, object(name.GroupVersion().String(), r.Kind, "name: x, labels: {"+manager+": x}", "")); got.code >= 300 {
				got.is(422)
			}
		}
	}
}
