package cdevents_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/controller/app"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// startMeasured is start, and returns a function that checks a line of /metrics.
func (w *world) startMeasured() (wantMetric func(line string)) {
	var monitor *app.Monitor
	w.Start(w.settings.Setup, func(m *controller.Manager) error {
		monitor = app.MonitorOf(m)
		return nil
	})
	return func(line string) {
		w.t.Helper()
		response := httptest.NewRecorder()
		monitor.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		if !strings.Contains(response.Body.String(), "\n"+line+"\n") {
			w.t.Errorf("/metrics lacks %s", line)
		}
	}
}

func TestASinkThatIsDownLosesNothingAndKeepsTheOrder(t *testing.T) {
	onBoth(t, func(w *world) {
		w.settings.Thresholds.StableFor = 0
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		w.start()
		w.deploy("books", "1")
		w.addPods("a")
		w.rollOut("books", "2")
		w.befall("a", crashes)
		w.rollOut("books", "1")
		w.removePod("a")
		w.remove("books")
		w.deploy("books", "3")
		w.want()
		w.Stop()
		w.sink.answerWith(nil)
		w.settings.SpecVersion = "0.4.1"
		w.start()
		events := w.want("deployed", "upgraded", "detected", "rolledback", "resolved", "removed", "deployed")
		equal(w.t, "the release of an event that waited", events[0].Context.Version, "0.4.1")
	})
}

func TestAnyFailureButARefusalIsRetriedForEver(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Delivery.DropRefusedAfter = time.Minute
		w.start()
		w.sink.answerWith(always(http.StatusInternalServerError))
		w.deploy("books", "1")
		then := time.Now()
		for _, code := range []int{302, 401, 404, 429, 503} {
			w.sink.answerWith(always(code))
			w.Advance(6 * time.Minute)
		}
		if requests, _ := w.sink.counts(); requests > 60 {
			w.t.Errorf("%d requests in half an hour, want about one a minute", requests)
		}
		w.sink.answerWith(nil)
		w.Advance(2 * time.Minute)
		equal(w.t, "timestamp", w.want("deployed")[0].Context.Timestamp, then.UTC())
	})
}

func TestALostAnswerRepeatsTheSameEvent(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		w.sink.answerWith(always(0))
		w.deploy("books", "1")
		w.rollOut("books", "2")
		w.Advance(time.Minute)
		w.Restart()
		w.want("deployed")
		w.sink.answerWith(nil)
		w.want("upgraded")
		if _, repeats := w.sink.counts(); repeats == 0 {
			w.t.Error("nothing was repeated")
		}
	})
}

func TestASinkThatHangsDelaysNeitherOtherServicesNorObservation(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		w.sink.answerWith(func(r *http.Request, e received) int {
			if !strings.HasSuffix(e.Subject.ID, "/books") {
				return http.StatusOK
			}
			<-r.Context().Done()
			return http.StatusGatewayTimeout
		})
		start := time.Now()
		w.Together(func() {
			for _, step := range []func(){
				func() { w.deploy("books", "1") },
				func() { w.change("books", "2"); w.finish("books") },
				func() { w.change("books", "3"); w.finish("books") },
				func() { w.deploy("films", "1") },
			} {
				step()
				time.Sleep(time.Second) // Virtual, and well within the first request.
			}
			equal(w.t, "events while the first request hangs", len(w.sink.events()), 1)
			w.sink.answerWith(nil)
		})
		w.want("deployed", "deployed", "upgraded", "upgraded")
		equal(w.t, "the wait", time.Since(start), w.settings.Delivery.Timeout)
	})
}

func TestAStopInABacklogRepeatsNothing(t *testing.T) {
	run(t, func(w *world) {
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		w.start()
		w.deploy("books", "0")
		for i := range 11 {
			w.rollOut("books", fmt.Sprint(i+1))
		}
		w.Together(func() {
			w.sink.answerWith(func(*http.Request, received) int {
				time.Sleep(3 * time.Second)
				return http.StatusOK
			})
			w.change("books", "last")
			w.finish("books")
			time.Sleep(time.Second)
			w.Stop()
		})
		w.Restart()
		_, repeats := w.sink.counts()
		equal(w.t, "events", len(w.sink.events()), 13)
		equal(w.t, "repeats", repeats, 0)
	}, ktest.Retries(1))
}

func TestAFullOutboxPausesItsServiceAndThenTellsTheDifference(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Delivery.MaxPending = 3
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		wantMetric := w.startMeasured()
		w.deploy("books", "1")
		w.addPods("a")
		w.rollOut("books", "2")
		w.befall("a", crashes)
		w.rollOut("books", "missed")
		w.rollOut("books", "4")
		w.removePod("a")
		w.deploy("films", "1")
		wantMetric("cdevents_pending_events 4")
		wantMetric("cdevents_full_outboxes 1")
		equal(w.t, "a log of it", w.logged("outbox is full"), true)

		w.sink.answerWith(func(_ *http.Request, e received) int {
			return map[bool]int{true: 503, false: 200}[strings.HasSuffix(e.Subject.ID, "/films")]
		})
		equal(w.t, "artifactId", w.want("deployed", "upgraded", "detected", "upgraded", "resolved")[3].Subject.Content.ArtifactID, purl("4"))
		wantMetric("cdevents_full_outboxes 0")
		wantMetric(`cdevents_deliveries_total{result="delivered",type="service.upgraded"} 2`)
		w.sink.answerWith(nil)
		w.want("deployed")
	})
}

func TestTheLargestEventsNeverOutgrowAConfigMap(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Delivery.MaxPending, w.settings.Rules.RolloutStarted, w.settings.Rules.Scaled = 1<<30, true, true
		w.settings.Templates.CustomData = map[string]string{}
		for i := range 32 {
			w.settings.Templates.CustomData[fmt.Sprintf("%063d", i)] = "{{.Annotations.note}}"
		}
		w.sink.answerWith(always(http.StatusServiceUnavailable))
		w.start()
		d := newDeployment("books", "1")
		d.Annotations["note"] = strings.Repeat("\x01", 256) // JSON needs six bytes for each.
		for i := range 20 {
			d.Spec.Template.Spec.InitContainers = append(d.Spec.Template.Spec.InitContainers, corev1.Container{Name: fmt.Sprint("c", i), Image: strings.Repeat("é", 5000)})
		}
		ktest.Create(w.Env, d)
		for i := range 3 {
			ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(i + 3)) })
			w.rollOut("books", fmt.Sprint(i+2))
		}
		size, largest := 0, 0
		for _, value := range w.records()[0].Data {
			size, largest = size+len(value), max(largest, len(value))
		}
		// A pass adds at most five events and a state, and only to an outbox under 256 KiB.
		if size < 256<<10 || size > 256<<10+4*largest || 256<<10+6*largest > 1<<20 {
			w.t.Errorf("the record has %d bytes, and its largest value %d", size, largest)
		}
		w.sink.answerWith(nil)
	}, ktest.Retries(1))
}

func TestAnEventThatTheSinkKeepsRefusingIsDroppedLoudly(t *testing.T) {
	t.Parallel()
	for _, patience := range []time.Duration{time.Hour, 0} {
		t.Run(patience.String(), func(t *testing.T) {
			run(t, func(w *world) {
				w.settings.Delivery.DropRefusedAfter = patience
				w.sink.answerWith(func(_ *http.Request, e received) int {
					return map[bool]int{true: 400, false: 200}[e.shortType() == "deployed"]
				})
				wantMetric := w.startMeasured()
				w.deploy("books", "1")
				w.rollOut("books", "2")
				w.Advance(59 * time.Minute)
				w.want()
				w.Advance(3 * time.Minute)
				if patience == 0 {
					wantMetric("cdevents_pending_events 2")
					return
				}
				w.want("upgraded")
				wantMetric(`cdevents_deliveries_total{result="dropped",type="service.deployed"} 1`)
				equal(w.t, "a log with the event", slices.ContainsFunc(w.Logs(), func(line string) bool {
					return strings.Contains(line, "Dropped") && strings.Contains(line, purl("1"))
				}), true)
			})
		})
	}
}

func TestWhileTheRecordCannotBeSavedTheSinkGetsNoRepeats(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		undo := w.Fail(ktest.Failure{Verb: "patch", Resource: "configmaps"})
		w.Together(func() {
			d := newDeployment("books", "1")
			d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 2, UpdatedReplicas: 2, ReadyReplicas: 2, AvailableReplicas: 2}
			w.Stop()
			ktest.Create(w.Env, d)
		})
		w.Restart()
		w.rollOut("books", "2")
		w.Advance(time.Hour)
		w.want("deployed") // The upgrade is not sent before it is stored.
		undo()
		w.want("upgraded")
		_, repeats := w.sink.counts()
		equal(w.t, "repeats", repeats, 0)
	})
}

func TestARecordThatCannotBeReadIsLeftAloneAndCostsOnlyItsService(t *testing.T) {
	t.Parallel()
	for key, message := range map[string]string{"version": `format version`, "state": "cannot read key state"} {
		t.Run(key, func(t *testing.T) {
			run(t, func(w *world) {
				w.serving()
				damaged := ktest.Edit(w.Env, w.records()[0].Name, func(cm *corev1.ConfigMap) { cm.Data[key] = "2" })
				w.rollOut("books", "2")
				w.deploy("films", "1")
				equal(w.t, "subject", w.want("deployed")[0].Subject.ID, w.Namespace()+"/films")
				equal(w.t, "version", ktest.Get[*corev1.ConfigMap](w.Env, damaged.Name).ResourceVersion, damaged.ResourceVersion)
				equal(w.t, "a log of it", w.logged(message), true)

				ktest.Delete[*corev1.ConfigMap](w.Env, damaged.Name)
				equal(w.t, "artifactId", w.want("deployed")[0].Subject.Content.ArtifactID, purl("2"))
			})
		})
	}
}

func TestALostRecordRepeatsARolloutUnderItsOldID(t *testing.T) {
	run(t, func(w *world) {
		w.serving()
		w.Advance(time.Hour)
		ktest.Delete[*corev1.ConfigMap](w.Env, w.records()[0].Name)
		w.want()
		_, repeats := w.sink.counts()
		equal(w.t, "repeats", repeats, 1)
	})
}
