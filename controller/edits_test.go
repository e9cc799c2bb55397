package controller_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// Route is older than its CRD, which keeps any other field.
type Route struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              routing `json:"spec,omitzero"`
	Status            routing `json:"status,omitzero"`
}

type routing struct {
	Note   string `json:"note,omitempty"`
	Totals struct {
		Failed int    `json:"failed"`
		Mode   string `json:"mode"`
	} `json:"totals,omitzero"`
	Rules []routeRule          `json:"rules,omitempty"`
	Zones map[string]routeRule `json:"zones,omitempty"`
}

type routeRule struct {
	Name   string `json:"name,omitempty"`
	Host   string `json:"host,omitempty"`
	Port   int    `json:"port"`
	Weight int    `json:"weight,omitempty"`
}

type RouteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Route `json:"items"`
}

func (r *Route) DeepCopyObject() runtime.Object     { return copyByJSON(r) }
func (l *RouteList) DeepCopyObject() runtime.Object { return copyByJSON(l) }

func copyByJSON[T any](v *T) *T {
	copied := new(T)
	if data, err := json.Marshal(v); err != nil || json.Unmarshal(data, copied) != nil {
		panic("the value has no JSON form")
	}
	return copied
}

// routeSite has the CRD of Route in a group of its own.
type routeSite struct {
	*site
	version schema.GroupVersion
	raw     dynamic.ResourceInterface
	routes  *controller.Kind[*Route]
}

func onRoutes(t *testing.T, body func(*routeSite)) {
	onBothSites(t, func(s *site) {
		version := schema.GroupVersion{Group: s.namespace + ".example.com", Version: "v1"}
		rs := &routeSite{site: s, version: version, raw: s.dynamic.Resource(version.WithResource("routes")).Namespace(s.namespace)}
		rs.install("[]", "[]", "[]")
		body(rs)
	})
}

// install takes the required fields of the spec and status, of their totals, and of a rule.
func (s *routeSite) install(required ...string) {
	text, err := os.ReadFile("testdata/routes.yaml")
	noError(s, err)
	crd := strings.ReplaceAll(string(text), "edits.example.com", s.version.Group)
	for _, names := range required {
		crd = strings.Replace(crd, "required: []", "required:  "+names, 1)
	}
	path := filepath.Join(s.TempDir(), "crd.yaml")
	noError(s, os.WriteFile(path, []byte(crd), 0o600))
	if s.server != nil {
		noError(s, s.server.InstallCRDs(path))
	} else {
		noError(s, s.plane.InstallCRDs(s.Context(), path))
	}
}

// run starts a Manager, with a controller if f is not nil.
func (s *routeSite) run(f reconcile.Func[*Route]) {
	r := s.replica(controller.Options{})
	s.routes = controller.Watch[*Route](r.Manager, func(scheme *runtime.Scheme) error {
		scheme.AddKnownTypes(s.version, &Route{}, &RouteList{})
		return nil
	})
	if f != nil {
		_, err := controller.New(r.Manager, controller.Config[*Route]{Name: "route", For: s.routes, Reconciler: f})
		noError(s, err)
	}
	r.start()
}

// store makes a Route with the same JSON as its spec and its status.
func (s *routeSite) store(name, part string) *Route {
	s.Helper()
	u := &unstructured.Unstructured{}
	noError(s, u.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion":"%s","kind":"Route","metadata":{"name":%q},"spec":%s}`, s.version, name, part)))
	_, err := s.raw.Create(s.Context(), u, metav1.CreateOptions{})
	noError(s, err)
	u, err = s.raw.Patch(s.Context(), name, types.MergePatchType, []byte(`{"status":`+part+`}`), metav1.PatchOptions{}, "status")
	noError(s, err)
	return &Route{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, ResourceVersion: u.GetResourceVersion()}}
}

func (s *routeSite) stored(name, part string) string {
	u, err := s.raw.Get(s.Context(), name, metav1.GetOptions{})
	noError(s, err)
	data, err := json.Marshal(u.Object[part])
	noError(s, err)
	return string(data)
}

// edit makes one change to the status and then to the spec, and returns the error of the second.
func (s *routeSite) edit(route *Route, change func(*routing)) error {
	s.Helper()
	if _, err := s.routes.UpdateStatus(s.Context(), route, func(r *Route) error { change(&r.Status); return nil }); err != nil {
		s.Errorf("the status of %s: %v", route.Name, err)
	}
	_, err := s.routes.Update(s.Context(), route, func(r *Route) error { change(&r.Spec); return nil })
	return err
}

func TestUnknownFieldsStayWithTheirItemOrUpdateRefuses(t *testing.T) {
	const (
		a, b = `{"host":"a","port":80,"tls":"a"}`, `{"host":"b","port":81,"tls":"b"}`
		both = `{"rules":[` + a + `,` + b + `]}`
	)
	onRoutes(t, func(s *routeSite) {
		s.run(nil)
		for name, c := range map[string]struct {
			stored string
			change func(*routing)
			// want is the status, and the spec too unless that is refused.
			want    string
			refused bool
		}{
			"edited":   {both, func(r *routing) { r.Rules[1].Port = 9 }, `{"rules":[` + a + `,{"host":"b","port":9,"tls":"b"}]}`, false},
			"swapped":  {both, func(r *routing) { r.Rules[0], r.Rules[1] = r.Rules[1], r.Rules[0] }, `{"rules":[` + b + `,` + a + `]}`, false},
			"dropped":  {both, func(r *routing) { r.Rules = r.Rules[1:] }, `{"rules":[` + b + `]}`, false},
			"shifted":  {both, func(r *routing) { r.Rules = []routeRule{{Host: "b", Port: 80}} }, `{"rules":[{"host":"b","port":80}]}`, true},
			"replaced": {both, func(r *routing) { r.Rules[1].Host = "c" }, `{"rules":[` + a + `,{"host":"c","port":81}]}`, true},
			"renamed":  {`{"rules":[{"name":"a","port":1,"tls":"a"}]}`, func(r *routing) { r.Rules[0].Name = "b" }, `{"rules":[{"name":"b","port":1}]}`, true},
			"twins":    {`{"rules":[{"port":1,"tls":"a"},{"port":1,"tls":"b"}]}`, func(r *routing) { r.Rules = r.Rules[1:] }, `{"rules":[{"port":1}]}`, true},
			"all-known": {
				`{"rules":[{"host":"a","port":1,"weight":0},` + b + `]}`, func(r *routing) { r.Rules[0].Host = "c" }, `{"rules":[{"host":"c","port":1},` + b + `]}`, false,
			},
			"emptied": {`{"other":1,"rules":[` + a + `]}`, func(r *routing) { r.Rules = nil }, `{"other":1}`, false},
			"new-map": {
				`{"zones":{"x":` + a + `,"y":` + b + `}}`, func(r *routing) { r.Zones = map[string]routeRule{"y": {Host: "b", Port: 9}} }, `{"zones":{"y":{"host":"b","port":9,"tls":"b"}}}`, false,
			},
		} {
			err, wantSpec := s.edit(s.store(name, c.stored), c.change), c.want
			if c.refused {
				wantError(s, err, "spec.rules[", "tls", "Patch")
				wantSpec = c.stored
			} else if err != nil {
				s.Errorf("%s: %v", name, err)
			}
			equal(s, name+": the spec", s.stored(name, "spec"), wantSpec)
			equal(s, name+": the status", s.stored(name, "status"), c.want)
		}
	})
}

func TestARequiredFieldIsSavedWhenItIsZero(t *testing.T) {
	const (
		old  = `{"rules":[{"name":"a"}],"zones":{"eu.west":{"name":"z"}}}`
		want = `{"note":"new","rules":[{"host":"h","name":"a","port":0,"weight":0}],"totals":{"failed":0},"zones":{"eu.west":{"host":"h","name":"z","port":0,"weight":0}}}`
	)
	change := func(r *routing) {
		r.Note, r.Rules[0].Host, r.Zones["eu.west"] = "new", "h", routeRule{Name: "z", Host: "h"}
	}
	onRoutes(t, func(s *routeSite) {
		byHand := s.store("by-hand", old)
		s.store("by-the-loop", old)
		s.install("[totals]", "[failed]", "[port, weight]")
		s.await("the new schema", func() bool {
			_, err := s.raw.Patch(s.Context(), "by-hand", types.MergePatchType, []byte(`{"spec":{"note":"x"}}`), metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}})
			return err != nil
		})
		s.run(func(_ context.Context, r *Route) error {
			if r.Name == "by-the-loop" {
				change(&r.Status)
			}
			return nil
		})
		noError(s, s.edit(byHand, change))
		equal(s, "the spec", s.stored("by-hand", "spec"), want)
		equal(s, "the status", s.stored("by-hand", "status"), want)
		s.await("the loop's status", func() bool { return s.stored("by-the-loop", "status") == want })
	})
}

func TestAChangeOfAnySizeIsSaved(t *testing.T) {
	grown := func(note string) (r routing) {
		r.Note, r.Zones = note, map[string]routeRule{}
		for i := range 3400 {
			rule := routeRule{Name: fmt.Sprint(i), Host: note, Port: len(note), Weight: len(note)}
			if strings.HasPrefix(note, "list") {
				r.Rules = append(r.Rules, rule)
			} else if i < 1700 {
				r.Zones[rule.Name] = rule
			}
		}
		return r
	}
	onRoutes(t, func(s *routeSite) {
		s.run(func(_ context.Context, r *Route) error { r.Status = grown(r.Spec.Note); return nil })
		for _, shape := range []string{"list", "map"} {
			part, err := json.Marshal(grown(shape))
			noError(s, err)
			route := s.store(shape, string(part))
			_, err = s.routes.Update(s.Context(), route, func(r *Route) error { r.Spec = grown(shape + "2"); return nil })
			noError(s, err)
			s.await("the status of the "+shape, func() bool {
				now, err := s.routes.Get(s.Context(), s.namespace, shape)
				return err == nil && now.Status.Note == now.Spec.Note
			})
			equal(s, "the whole status is saved", s.stored(shape, "status") == s.stored(shape, "spec"), true)
		}
	})
}

// newerServer adds a field to the containers in each answer in JSON.
type newerServer struct{ next http.RoundTripper }

func (s newerServer) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := s.next.RoundTrip(req)
	if err != nil || !strings.HasSuffix(req.URL.Path, "/newer") || resp.Header.Get("Content-Type") != "application/json" {
		return resp, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	changed := *resp
	changed.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"image":`, `"future":true,"image":`)))
	return &changed, err
}

func TestUpdateSeesUnknownFieldsThatProtobufHidesFromTheCache(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		var templates *controller.Kind[*corev1.PodTemplate]
		_, stop := r.ownManager(func(next http.RoundTripper) http.RoundTripper { return newerServer{next} }, controller.Options{}, func(m *controller.Manager) {
			templates = controller.Watch[*corev1.PodTemplate](m, corev1.AddToScheme)
		})
		defer stop()
		rename := func(name string) error {
			template := &corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace(), Name: name}}
			template.Template.Spec.Containers = []corev1.Container{{Name: "a", Image: "i", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}}
			template, err := templates.Create(r.Context(), template)
			noError(t, err)
			_, err = templates.Update(r.Context(), template, func(p *corev1.PodTemplate) error { p.Template.Spec.Containers[0].Name = "b"; return nil })
			return err
		}
		noError(t, rename("same"))
		wantError(t, rename("newer"), "template.spec.containers[0] has the field future")
	})
}
