package cdevents_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
	"github.com/evenkeel-dev/evenkeel/leader"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestARuleThatIsOffSilencesOnlyItsOwnEvent(t *testing.T) {
	t.Parallel()
	all := "deployed upgraded rolloutFailed rolledback crashLoop oom imagePull restarts removed"
	for _, rule := range strings.Fields(all) {
		t.Run(rule, func(t *testing.T) {
			run(t, func(w *world) {
				if err := json.Unmarshal([]byte(`{"rules":{"`+rule+`":false},"thresholds":{"restarts":2}}`), w.settings); err != nil {
					w.t.Fatal(err)
				}
				w.start()
				w.deploy("books", "1")
				w.rollOut("books", "2")
				w.begin("books", "3")
				w.fail("books")
				w.rollOut("books", "1")
				for _, mishaps := range [][]mishap{{crashes}, {dies("OOMKilled", 137)}, {waits("ErrImagePull")}, {dies("Error", 1), dies("Error", 1)}} {
					w.addPods("a")
					w.befall("a", mishaps...)
					w.removePod("a")
				}
				w.remove("books")
				var got []string
				for _, e := range w.sink.events() {
					if e.shortType() != "resolved" {
						got = append(got, strings.Replace(e.shortType(), "detected", e.CustomData.IncidentType, 1))
					}
				}
				equal(w.t, "events", strings.Join(got, " "), strings.Join(strings.Fields(strings.Replace(all, rule, "", 1)), " "))
			})
		})
	}
}

func TestSelectorsNarrowAndLeavingOneIsNoRemoval(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Selectors.Deployments, w.settings.Selectors.Pods = "team=shop", "team in (shop)"
		w.serving("a")
		stranger, other := newPod("stranger"), newDeployment("other", "1")
		stranger.Labels, other.Labels = nil, nil
		w.addPod(stranger, "", "")
		w.befall("stranger", crashes)
		ktest.Create(w.Env, other)
		w.finish("other")
		w.addPod(newPod("other"), "ReplicaSet", "other-5d4f")
		w.befall("other", crashes)
		w.want()

		w.befall("a", crashes)
		label := func(team string) { ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Labels["team"] = team }) }
		label("another")
		equal(w.t, "resolution", w.want("detected", "resolved")[1].CustomData.Resolution, "unwatched")
		w.removePod("a")
		w.removePod("other")
		label("shop")
		w.want()
		label("another")
		w.remove("books")
		w.Advance(2 * time.Minute)
		w.want("removed")
	})
}

func TestAServiceThatComesBackIntoScopeRepeatsNoIncident(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Selectors.Deployments = "team=shop"
		w.serving("a")
		w.befall("a", dies("OOMKilled", 137), runs)
		for _, team := range []string{"another", "shop"} {
			ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Labels["team"] = team })
			w.Advance(2 * time.Minute)
		}
		w.want("detected", "resolved")
	})
}

func TestAManagerWithShardsLabelsNoWorkload(t *testing.T) {
	t.Parallel()
	options := controller.Options{Shards: 2, LeaderElection: &leader.Options{Namespace: "default", Name: "host"}}
	ktest.Run(t, inWorld(func(w *world) {
		w.start()
		w.Advance(30 * time.Second) // For the elections.
		w.deploy("books", "1")
		w.addPods("a")
		w.befall("a", crashes)
		w.want("deployed", "detected")
		for _, write := range w.Writes() {
			if write.Resource != "configmaps" && write.Resource != "leases" {
				w.t.Errorf("the program sent %s", write)
			}
		}
	}), ktest.ManagerOptions(options))
}

func TestOnlyTheChosenNamespacesAreWatchedAndStateStaysInItsOwn(t *testing.T) {
	t.Parallel()
	ktest.Run(t, inWorld(func(w *world) {
		w.start()
		for _, namespace := range []string{"shop", "other"} {
			d := newDeployment("books", "1")
			d.Namespace = namespace
			ktest.Create(w.Env, d)
		}
		equal(w.t, "subject", w.want("deployed")[0].Subject.ID, "shop/books")
		for _, r := range w.Requests() {
			equal(w.t, "the namespace of "+r.String(), r.Namespace, map[bool]string{true: w.Namespace(), false: "shop"}[r.Resource == "configmaps"])
		}
	}), rights, ktest.StandIns(), ktest.ManagerOptions(controller.Options{Namespaces: []string{"shop"}}))
}

func TestAMissingStateNamespaceIsLoggedWithItsFlagAndFailsReadiness(t *testing.T) {
	t.Parallel()
	ktest.Run(t, inWorld(func(w *world) {
		makeIt := w.Fail(ktest.Failure{Verb: "create", Resource: "configmaps", Err: apierrors.NewNotFound(corev1.Resource("namespaces"), w.Namespace())})
		var monitor *app.Monitor
		w.Start(w.settings.Setup, func(m *controller.Manager) error {
			monitor = app.MonitorOf(m)
			return nil
		})
		readyz := func() string {
			response := httptest.NewRecorder()
			monitor.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/readyz", nil))
			return strings.TrimSpace(response.Body.String())
		}
		equal(w.t, "a log of it", w.logged("--state-namespace"), true)
		equal(w.t, "/readyz", readyz(), "the state namespace does not exist; see the log")
		makeIt()
		equal(w.t, "/readyz once it exists", readyz(), "ok")
	}))
}

func TestInstancesInOneNamespaceKeepApart(t *testing.T) {
	run(t, func(w *world) {
		w.serving()
		w.Stop()
		w.settings.Instance = "second"
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		w.remove("books")
		w.start()
		requests, _ := w.sink.counts()
		equal(w.t, "requests", requests, 1)
		equal(w.t, "records of the first", len(w.records()), 1)
	})
}

func TestTemplatesNameAServiceOnceAndOutliveItsLabels(t *testing.T) {
	run(t, func(w *world) {
		templates := &w.settings.Templates
		templates.Subject, templates.Environment = "{{.Labels.team}}/{{.Name}}", "east/{{.Namespace}}"
		templates.CustomData = map[string]string{"team": `{{index .Labels "team"}} "&"`, "absent": "{{.Annotations.absent}}"}
		deployed := w.serving("a")
		equal(w.t, "an empty value is sent", strings.Contains(deployed.body, "absent"), false)
		ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Labels["team"] = "sales" })
		w.befall("a", crashes)
		w.remove("books")
		w.removePod("a")
		events := w.want("detected", "removed", "resolved")
		equal(w.t, "subjects", [...]string{deployed.Subject.ID, events[0].Subject.Content.Service.ID, events[1].Subject.ID}, [...]string{"shop/books", "shop/books", "shop/books"})
		for _, e := range events {
			equal(w.t, "environment", e.Subject.Content.Environment.ID, "east/"+w.Namespace())
			equal(w.t, "team", e.CustomData.Team, `sales "&"`)
		}

		w.addPod(newPod("b"), "StatefulSet", "db")
		w.befall("b", crashes)
		equal(w.t, "the name from a Pod's labels", w.want("detected")[0].Subject.Content.Service.ID, "shop/db")
	})
}

func TestATemplateThatFailsOnOneServiceLosesNoEvent(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Templates.Subject = "{{slice .Labels.team 0 7}}"
		equal(w.t, "subject", w.serving().Subject.ID, w.Namespace()+"/books")
		equal(w.t, "a log of it", w.logged("settings.templates.subject"), true)
	})
}

func TestHeadersReachTheSinkAndNeitherLogsNorRecords(t *testing.T) {
	t.Setenv("TOKEN", "hunter2\n")
	ktest.Run(t, inWorld(func(w *world) {
		w.settings.Headers = map[string]string{"Authorization": "Bearer ${TOKEN}"}
		w.sink.answerWith(func(r *http.Request, _ received) int {
			equal(w.t, "Authorization", r.Header.Get("Authorization"), "Bearer hunter2")
			return http.StatusUnauthorized
		})
		w.start()
		w.deploy("books", "1")
		equal(w.t, "a log of the refusal", w.logged("401 Unauthorized; check settings.headers"), true)
		stored, _ := json.Marshal(ktest.List[*corev1.ConfigMap](w.Env))
		equal(w.t, "the token is logged or stored", w.logged("hunter2") || strings.Contains(string(stored), "hunter2"), false)
	}), rights)
}

func TestTheSinkDashWritesLinesOfJSON(t *testing.T) {
	run(t, func(w *world) {
		var out strings.Builder
		w.settings.Sink, w.settings.Stdout = "-", &out
		w.start()
		w.deploy("books", "1")
		w.remove("books")
		for line := range strings.Lines(out.String()) {
			var e received
			if err := json.Unmarshal([]byte(line), &e); err != nil {
				w.t.Fatal(err)
			}
			w.sink.take(e)
		}
		w.want("deployed", "removed")
	})
}

func TestEveryMistakeInTheSettingsIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	s := cdevents.DefaultSettings()
	s.Instance, s.Source, s.SpecVersion, s.Severities.OOM = "a.b", "east cluster", "0.5", "high"
	s.Selectors.Deployments, s.Selectors.Pods = "a in b", "=b"
	s.Thresholds.Restarts, s.Thresholds.StableFor = 0, -1
	s.Delivery.Timeout, s.Delivery.MaxPending, s.Delivery.DropRefusedAfter = time.Hour, 0, -1
	s.Templates.Subject, s.Templates.Environment, s.Templates.CustomData = "{{.Name", "{{.Cluster}}", map[string]string{"severity": "x"}
	m, err := controller.NewManager(&rest.Config{Host: "http://cluster.invalid"}, controller.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if err = s.Setup(m); err == nil {
		t.Fatal("Setup took them")
	}
	for _, key := range strings.Fields(`--sink state-namespace settings.instance settings.source settings.specVersion severities.oom
		selectors.deployments selectors.pods thresholds.restarts thresholds.stableFor delivery.timeout delivery.maxPending
		delivery.dropRefusedAfter templates.subject templates.environment templates.customData`) {
		if !strings.Contains(err.Error(), key) {
			t.Errorf("the error does not name %s:\n%v", key, err)
		}
	}
}
