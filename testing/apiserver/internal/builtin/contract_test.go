package builtin_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// These rules involve several objects or a grammar, so no mutation of one field reaches them.

// onBoth holds the two servers to the same assertions.
func onBoth(t *testing.T, test func(s script)) {
	t.Run("memory", func(t *testing.T) {
		fake := apiserver.New(apiserver.Options{})
		defer fake.Close()
		test(script{connect(t, fake.Config(), nil), "default"})
	})
	t.Run("real", func(t *testing.T) {
		cp := plane.Get(t)
		test(script{connect(t, cp.Config(), nil), cp.Namespace(t)})
	})
}

// script sends YAML to one namespace.
type script struct {
	*server
	namespace string
}

func (s script) parse(text string) (obj map[string]any) {
	data, err := yaml.YAMLToJSON([]byte(text))
	check(s.t, err)
	check(s.t, json.Unmarshal(data, &obj))
	return obj
}

// do expects a code, and returns the body.
func (s script) do(want int, method, group, path, text string) map[string]any {
	s.t.Helper()
	code, body := s.send(method, group+"/namespaces/"+s.namespace+"/"+path, s.parse(text))
	if code != want {
		s.t.Fatalf("%s %s: code %d, want %d: %v", method, path, code, want, body)
	}
	return body
}

func (s script) has(obj map[string]any, want string, path ...string) {
	s.t.Helper()
	if got, _, _ := unstructured.NestedFieldNoCopy(obj, path...); fmt.Sprint(got) != want {
		s.t.Errorf("%v = %v, want %s", path, got, want)
	}
}

const coreAPI, policyAPI = "/api/v1", "/apis/policy/v1"

func TestAServicesAddressesAreItsOwnUntilItLetsThemGo(t *testing.T) {
	onBoth(t, func(s script) {
		service := func(code int, name, spec string) map[string]any {
			return s.do(code, http.MethodPost, coreAPI, "services", "{metadata: {name: "+name+"}, spec: {type: NodePort, "+spec+"}}")
		}
		const both = "clusterIP: 10.96.0.70, ports: [{port: 80, nodePort: 30070}]"
		service(422, "refused", both+", sessionAffinity: Wrong")
		service(201, "first", both)
		s.has(service(422, "second", both), "Invalid", "reason")
		service(422, "second", "ports: [{port: 80, nodePort: 30070}]")
		s.do(200, http.MethodPatch, coreAPI, "services/first", "{spec: {type: ClusterIP}}")
		service(201, "second", "ports: [{port: 80, nodePort: 30070}]")
		s.do(200, http.MethodDelete, coreAPI, "services/first", "{}")
		s.do(200, http.MethodDelete, coreAPI, "services/second", "{}")
		service(201, "third", both)
		s.do(200, http.MethodDelete, coreAPI, "services/third", "{}")
	})
}

func TestEvictionsUseUpAStatusThatSomeoneWrote(t *testing.T) {
	onBoth(t, func(s script) {
		for _, name := range []string{"a", "b"} {
			s.do(201, http.MethodPost, coreAPI, "pods", "{metadata: {name: "+name+"}, spec: {containers: [{name: main, image: app}]}}")
			s.do(200, http.MethodPatch, coreAPI, "pods/"+name+"/status", `{status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`)
		}
		evict := func(code int, name, query string) map[string]any {
			return s.do(code, http.MethodPost, coreAPI, "pods/"+name+"/eviction"+query, "{apiVersion: policy/v1, kind: Eviction, metadata: {name: "+name+"}}")
		}
		s.do(201, http.MethodPost, policyAPI, "poddisruptionbudgets", "{metadata: {name: b}, spec: {selector: {}, minAvailable: 5}}")
		s.do(200, http.MethodPatch, policyAPI, "poddisruptionbudgets/b/status", "{status: {disruptionsAllowed: 1}}")
		s.has(evict(429, "a", ""), "10", "details", "retryAfterSeconds")
		s.do(200, http.MethodPatch, policyAPI, "poddisruptionbudgets/b/status", "{status: {observedGeneration: 1}}")
		evict(201, "a", "?dryRun=All")
		evict(201, "a", "")
		s.has(evict(429, "b", ""), "<nil>", "details", "retryAfterSeconds")
		s.do(404, http.MethodGet, coreAPI, "pods/a", "{}")
		budget := s.do(200, http.MethodGet, policyAPI, "poddisruptionbudgets/b", "{}")
		s.has(budget, "0", "status", "disruptionsAllowed")
		if _, found, _ := unstructured.NestedString(budget, "status", "disruptedPods", "a"); !found {
			s.t.Errorf("a is not among the disrupted Pods of %v", budget)
		}
	})
}

func TestAnObjectWithoutAClassGetsTheDefaultOne(t *testing.T) {
	onBoth(t, func(s script) {
		for _, test := range []struct{ classes, class, objects, object, field string }{
			{
				"/apis/storage.k8s.io/v1/storageclasses", `metadata: {name: usual, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}, provisioner: example.org/disk`,
				coreAPI + "/namespaces/%s/persistentvolumeclaims", "accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}", "storageClassName",
			},
			{
				"/apis/networking.k8s.io/v1/ingressclasses", `metadata: {name: usual, annotations: {ingressclass.kubernetes.io/is-default-class: "true"}}, spec: {controller: example.org/edge}`,
				"/apis/networking.k8s.io/v1/namespaces/%s/ingresses", "rules: [{host: example.org}]", "ingressClassName",
			},
			{
				"/apis/scheduling.k8s.io/v1/priorityclasses", "metadata: {name: usual}, globalDefault: true, value: 5",
				coreAPI + "/namespaces/%s/pods", "containers: [{name: main, image: app}]", "priorityClassName",
			},
		} {
			// Admission reads from a cache, which must also forget the class before another test runs.
			await := func(want string) {
				check(s.t, wait.PollUntilContextTimeout(s.t.Context(), 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
					obj := s.must(http.MethodPost, fmt.Sprintf(test.objects, s.namespace)+"?dryRun=All", s.parse("{metadata: {name: a}, spec: {"+test.object+"}}"))
					class, _, err := unstructured.NestedString(obj, "spec", test.field)
					return class == want, err
				}))
			}
			s.must(http.MethodPost, test.classes, s.parse("{"+test.class+"}"))
			await("usual")
			s.must(http.MethodDelete, test.classes+"/usual", s.parse("{}"))
			await("")
		}
	})
}

func TestAPodsSubresourcesAreValidated(t *testing.T) {
	onBoth(t, func(s script) {
		resources := func(limits string) string {
			return "spec: {containers: [{name: main, image: app, resources: {" + limits + "}}]}"
		}
		s.do(201, http.MethodPost, coreAPI, "pods", "{metadata: {name: a}, "+resources("limits: {cpu: 1, memory: 1Gi}")+"}")
		s.do(200, http.MethodPatch, coreAPI, "pods/a/resize", "{"+resources("limits: {cpu: 2, memory: 1Gi}")+"}")
		s.do(422, http.MethodPatch, coreAPI, "pods/a/resize", "{"+resources("limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 1}")+"}")
		s.do(422, http.MethodPatch, coreAPI, "pods/a/ephemeralcontainers", "{spec: {ephemeralContainers: [{name: main, image: app}]}}")
		s.do(200, http.MethodPatch, coreAPI, "pods/a/ephemeralcontainers", "{spec: {ephemeralContainers: [{name: debug, image: app}]}}")
		s.do(422, http.MethodPatch, coreAPI, "pods/a/ephemeralcontainers", "{spec: {ephemeralContainers: [{name: debug, image: other}]}}")
	})
}

func TestSchedulesAreReadAsCronReadsThem(t *testing.T) {
	onBoth(t, func(s script) {
		for code, schedules := range map[int][]string{
			201: {"@daily", "@every 1h30m", "0 0 ? * SUN-sat", "5/10 */2 1,31 dec *"},
			422: {"@often", "@every day", "* * * *", "* * * * * *", "60 * * * *", "* * 0 * *", "* * * * 7", "5-1 * * * *", "*/0 * * * *", "TZ=UTC * * * * *"},
		} {
			for _, schedule := range schedules {
				s.do(code, http.MethodPost, "/apis/batch/v1", "cronjobs?dryRun=All", fmt.Sprintf(
					"{metadata: {name: a}, spec: {schedule: %q, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}}}}}", schedule))
			}
		}
	})
}

// A real cluster needs a flag for IPv6 as well.
func TestAServiceCIDRAddsARangeAndCanAddAFamily(t *testing.T) {
	fake := apiserver.New(apiserver.Options{})
	defer fake.Close()
	s := script{connect(t, fake.Config(), nil), "default"}
	const dual = "{metadata: {name: a}, spec: {clusterIP: 10.0.0.7, ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}}"
	s.do(422, http.MethodPost, coreAPI, "services", dual)
	s.must(http.MethodPost, "/apis/networking.k8s.io/v1/servicecidrs", s.parse(`{metadata: {name: more}, spec: {cidrs: [10.0.0.0/24, "fd00::/64"]}}`))
	s.has(s.do(201, http.MethodPost, coreAPI, "services", dual), "[10.0.0.7 fd00::101]", "spec", "clusterIPs")
	s.do(422, http.MethodPatch, coreAPI, "services/a", `{spec: {clusterIPs: [10.0.0.7, "fd00::9"]}}`)
	single := s.do(200, http.MethodPatch, coreAPI, "services/a", "{spec: {ipFamilyPolicy: SingleStack}}")
	s.has(single, "[10.0.0.7]", "spec", "clusterIPs")
	s.has(single, "[IPv4]", "spec", "ipFamilies")
}

func TestAFieldThatTheReleaseDropsGetsAWarning(t *testing.T) {
	fake := apiserver.New(apiserver.Options{})
	defer fake.Close()
	var warnings strings.Builder
	config := fake.Config()
	config.WarningHandler = rest.NewWarningWriter(&warnings, rest.WarningWriterOptions{})
	_, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "a"},
		Spec: corev1.PodSpec{
			HostnameOverride: new("a"), Containers: []corev1.Container{{Name: "main", Image: "app"}},
			Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Mode: new(int32(0o700))}}}},
		},
	}, metav1.CreateOptions{})
	check(t, err)
	for _, name := range []string{"spec.hostnameOverride", "emptyDir.mode"} {
		if !strings.Contains(warnings.String(), name) {
			t.Errorf("no warning of %s in %q", name, &warnings)
		}
	}
}
