package metacontroller_test

import (
	"bufio"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// serviceProxy stands in for the cluster's DNS: it takes the requests for one Service to a process.
type serviceProxy struct {
	http.Transport
	service string
	process *url.URL
}

func (p *serviceProxy) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Hostname() != p.service {
		return nil, &url.Error{Op: "look up", URL: request.URL.Host, Err: os.ErrNotExist}
	}
	request = request.Clone(request.Context())
	request.URL.Host = p.process.Host
	return p.Transport.RoundTrip(request)
}

// shipped runs one of the hooks in hooks/ as a process, and creates its controller and its example.
func (w *world) shipped(name, interpreter, script string) {
	w.Helper()
	if _, err := exec.LookPath(interpreter); err != nil && os.Getenv("CI") == "" {
		w.Skipf("this test needs %s on PATH", interpreter)
	}
	dir := "hooks/" + name + "/"
	cmd := exec.Command(interpreter, dir+script)
	cmd.Env = append(os.Environ(), "PORT=0", "HOST=")
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()         // This reports the signal.
	})
	line, _ := bufio.NewReader(out).ReadString('\n')
	address, err := url.Parse(strings.TrimSpace(strings.TrimPrefix(line, "Listening on ")))
	if err != nil || address.Hostname() != "127.0.0.1" {
		w.Fatalf("the hook should listen on loopback, and said %q: %v", line, err)
	}
	w.options.Hooks.Transport = &serviceProxy{service: name + "-hook.metacontroller", process: address}

	manifest, err := os.ReadFile(dir + "controller.yaml")
	if err != nil {
		w.Fatal(err)
	}
	documents := strings.Split(string(manifest), "\n---\n")
	w.create("%s", documents[len(documents)-1]) // The server has the CRD already.
	w.start()
	w.env.Load(dir + "example.yaml")
}

func TestThePythonApplicationGetsADeploymentAndAService(t *testing.T) {
	runReal(t, func(w *world) {
		w.shipped("application", "python3", "hook.py")
		equal(w, "requests", w.requests(), []string{"create deployments shop", "create services shop", "patch applications/status shop"})
		ktest.Edit(w.env, "shop", func(a application) { a.Spec["replicas"], a.Spec["port"] = int64(3), int64(8080) })
		d := ktest.EditStatus(w.env, "shop", func(d *appsv1.Deployment) { d.Status = appsv1.DeploymentStatus{Replicas: 3, ReadyReplicas: 3} })
		equal(w, "replicas", *d.Spec.Replicas, 3)
		equal(w, "ports", d.Spec.Template.Spec.Containers[0].Ports, []corev1.ContainerPort{{ContainerPort: 8080, Protocol: "TCP"}})
		equal(w, "target port", ktest.Get[*corev1.Service](w.env, "shop").Spec.Ports[0].TargetPort.IntValue(), 8080)
		equal(w, "status", ktest.Get[application](w.env, "shop").Status, object{"readyReplicas": int64(3), "observedGeneration": int64(2)})
		w.forget()
		w.env.Restart()
		equal(w, "requests after a restart", w.requests(), []string{})
	})
}

func TestThePythonDecoratorSummarizesAnnotatedDeployments(t *testing.T) {
	runReal(t, func(w *world) {
		w.create("%s", encode(deployment("plain", 1)))
		w.shipped("summary", "python3", "hook.py")
		d := ktest.Edit(w.env, "blog", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "httpd" })
		equal(w, "attachments", names[*corev1.ConfigMap](w), []string{"blog-summary"})
		equal(w, "data", w.configMap("blog-summary").Data, map[string]string{"web": "httpd"})
		equal(w, "labels", d.Labels, map[string]string{"example.com/summarized": "true"})

		d = ktest.Edit(w.env, "blog", func(d *appsv1.Deployment) { d.Annotations = nil })
		equal(w, "attachments", names[*corev1.ConfigMap](w), []string{})
		equal(w, "labels and finalizers", len(d.Labels)+len(d.Finalizers), 0)
	})
}

func TestTheNodeDatabaseIsStoppedBeforeItsStorageGoes(t *testing.T) {
	runReal(t, func(w *world) {
		phase := func() any { return ktest.Get[database](w.env, "orders").Status["phase"] }
		running := func(n int32) {
			ktest.EditStatus(w.env, "orders", func(s *appsv1.StatefulSet) { s.Status = appsv1.StatefulSetStatus{Replicas: n, ReadyReplicas: n} })
		}
		w.shipped("database", "node", "hook.js")
		password := ktest.Get[*corev1.Secret](w.env, "orders").Data["password"]
		equal(w, "length of the password", len(password), 24)
		equal(w, "phase", phase(), any("Starting"))
		running(1)
		equal(w, "phase", phase(), any("Ready"))

		ktest.Delete[database](w.env, "orders")
		equal(w, "phase", phase(), any("Stopping"))
		equal(w, "replicas", *ktest.Get[*appsv1.StatefulSet](w.env, "orders").Spec.Replicas, 0)
		equal(w, "password", ktest.Get[*corev1.Secret](w.env, "orders").Data["password"], password)
		running(0)
		equal(w, "what is left", append(names[database](w), names[*corev1.Secret](w)...), []string{})
	})
}

func TestThePageShowsTheFilesThatAreTested(t *testing.T) {
	t.Parallel()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	tutorial, _, _ := strings.Cut(read("../../docs/metacontroller.md"), "\n## The protocol")
	for language, file := range map[string]string{"python": "hook.py", "yaml": "controller.yaml"} {
		_, rest, found := strings.Cut(tutorial, "```"+language+"\n")
		if block, _, _ := strings.Cut(rest, "```"); !found || !strings.Contains(read("hooks/application/"+file), block) {
			t.Errorf("the page's %s is not from %s", language, file)
		}
	}
}
