package cdevents

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// receiver checks each request, and keeps the last body of each type.
type receiver struct {
	t       testing.TB
	release string
	mu      sync.Mutex
	bodies  map[string]string
}

func (r *receiver) RoundTrip(request *http.Request) (*http.Response, error) {
	if predicate, body, err := receive(r.release, request); err != nil {
		r.t.Error(err)
	} else {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.bodies[predicate] = string(body)
	}
	return &http.Response{StatusCode: http.StatusCreated, Body: http.NoBody}, nil
}

func (r *receiver) last(predicate string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.bodies[predicate]
}

func start(t testing.TB, env *ktest.Env, release string) *receiver {
	r := &receiver{t: t, release: release, bodies: map[string]string{}}
	s := cdevents.DefaultSettings()
	s.Sink, s.Transport, s.StateNamespace, s.SpecVersion = "http://collector.invalid", r, env.Namespace(), release
	s.Rules.RolloutStarted, s.Rules.Scaled, s.Templates.CustomData = true, true, map[string]string{"owner": `"{{.Name}}" <é>`}
	env.Start(s.Setup)
	return r
}

func sickPod(name, image string, status corev1.ContainerStatus) *corev1.Pod {
	status.Name = "api"
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "api", Image: image}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{status}},
	}
}

func waiting(reason string) corev1.ContainerStatus {
	return corev1.ContainerStatus{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}
}

// tour causes every type of event, and every kind of incident.
func tour(env *ktest.Env) {
	labels := map[string]string{"app": "books"}
	ktest.Create(env, &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "books"}, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: sickPod("", "books:1", waiting("")).Spec},
	}})
	roll := func(image string, available int32, reason string) {
		ktest.Edit(env, "books", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = image })
		ktest.EditStatus(env, "books", func(d *appsv1.Deployment) {
			d.Status = appsv1.DeploymentStatus{
				ObservedGeneration: d.Generation, Replicas: 1, UpdatedReplicas: 1, ReadyReplicas: available, AvailableReplicas: available,
				Conditions: []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Reason: reason}},
			}
		})
	}
	roll("books:1", 1, "")
	roll("books:2", 1, "")
	roll("books:3", 0, "ProgressDeadlineExceeded")
	roll("books:1", 1, "")
	ktest.Edit(env, "books", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
	ktest.Delete[*appsv1.Deployment](env, "books")

	killed := corev1.ContainerStatus{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}}}
	for _, status := range []corev1.ContainerStatus{waiting("CrashLoopBackOff"), waiting("ErrImagePull"), {RestartCount: 9}, killed} {
		ktest.Create(env, sickPod("alone", "books:1", status))
		env.Advance(time.Second)
		ktest.Delete[*corev1.Pod](env, "alone")
	}
}

func TestEveryEventIsValidInItsReleaseAndInNoOther(t *testing.T) {
	for release, other := range map[string]string{"0.5.1": "0.4.1", "0.4.1": "0.5.1"} {
		t.Run(release, func(t *testing.T) {
			ktest.Run(t, func(t testing.TB, env *ktest.Env) {
				r := start(t, env, release)
				tour(env)
				want := strings.Fields("deployed detected removed resolved rolledback scaled started upgraded")
				if got := slices.Sorted(maps.Keys(r.bodies)); !slices.Equal(got, want) {
					t.Fatalf("the events are %q, want %q", got, want)
				}
				for _, body := range r.bodies {
					if _, err := validate(other, []byte(body)); err == nil {
						t.Errorf("this is valid in %s too: %s", other, body)
					}
				}
			})
		})
	}
}

// This shows that the check above can fail.
func TestTheUsualMistakesWouldBeCaught(t *testing.T) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		r := start(t, env, "0.5.1")
		tour(env)
		for _, c := range []struct{ predicate, right, wrong string }{
			{"deployed", "service.deployed", "service.deploymentStarted"},
			{"deployed", "dev.cdevents.service.deployed.0.3.0", "service.deployed"},
			{"deployed", `"timestamp"`, `"time"`},
			{"deployed", `"artifactId":"pkg:oci/`, `"artifactId":"`},
			{"detected", ".0.3.0", ".0.2.0"},
			{"detected", `"subject":{`, `"subject":{"type":"service",`},
			{"detected", `"environment":{"id":"default"},`, ""},
			{"detected", `"content":{`, `"content":{"ticketURI":"https://example.com/1",`},
			{"removed", `"content":{`, `"content":{"artifactId":"pkg:oci/books",`},
		} {
			if _, err := validate("0.5.1", []byte(strings.Replace(r.last(c.predicate), c.right, c.wrong, 1))); err == nil {
				t.Errorf("%s passes with %s for %s", c.predicate, c.wrong, c.right)
			}
		}
	})
}

func TestAPurlParsesBackToItsImage(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		r := start(t, env, "0.5.1")
		for image, want := range map[string][4]string{
			"nginx":                              {"nginx", "", "docker.io/library/nginx", "latest"},
			"registry.example:5000/books:v1":     {"books", "", "registry.example:5000/books", "v1"},
			"ghcr.io/acme/books:2.4.0@" + digest: {"books", digest, "ghcr.io/acme/books", "2.4.0"},
			"a.example/My App?:${TAG}&x=#":       {"my app?", "", "a.example/My App?", "${TAG}&x=#"},
			"/:v1":                               {"unknown", "", "docker.io/library/unknown", "v1"},
		} {
			ktest.Create(env, sickPod("alone", image, waiting("InvalidImageName")))
			p, err := artifact([]byte(r.last("detected")))
			qualifiers := p.Qualifiers.Map()
			if got := [4]string{p.Name, p.Version, qualifiers["repository_url"], qualifiers["tag"]}; err != nil || p.Type != "oci" || got != want {
				t.Errorf("%s comes back as %q, %v; want %q", image, got, err, want)
			}
			ktest.Delete[*corev1.Pod](env, "alone")
		}
	})
}
