package cdevents_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// serving starts the program on the Deployment "books" with these Pods, and returns its event.
func (w *world) serving(pods ...string) received {
	w.t.Helper()
	w.start()
	w.deploy("books", "1")
	w.addPods(pods...)
	return w.want("deployed")[0]
}

func TestEachTroubleIsDetectedAndResolvedInAnyContainer(t *testing.T) {
	t.Parallel()
	restart := dies("Error", 2)
	for _, c := range []struct {
		name, trouble, severity string
		exitCode                int
		mishaps                 []mishap
	}{
		{"crash loop", "crashLoop", "critical", 1, []mishap{crashes}},
		{"OOM and a quick restart", "oom", "critical", 137, []mishap{dies("OOMKilled", 137), runs}},
		{"OOM in a loop", "oom", "critical", 137, []mishap{dies("OOMKilled", 137), waits("CrashLoopBackOff")}},
		{"failed pull", "imagePull", "error", 0, []mishap{waits("ErrImagePull")}},
		{"pull backoff", "imagePull", "error", 0, []mishap{waits("ImagePullBackOff")}},
		{"invalid name", "imagePull", "error", 0, []mishap{waits("InvalidImageName")}},
		{"five restarts", "restarts", "warning", 2, []mishap{restart, restart, restart, restart, restart, runs}},
	} {
		for container, tag := range map[string]string{"api": "1", "migrate": "tools"} {
			t.Run(c.name+" in "+container, func(t *testing.T) {
				run(t, func(w *world) {
					befall := func(mishaps ...mishap) {
						ktest.EditStatus(w.Env, "a", func(p *corev1.Pod) {
							for _, m := range mishaps {
								m(map[string]*corev1.ContainerStatus{"api": &p.Status.ContainerStatuses[0], "migrate": &p.Status.InitContainerStatuses[0]}[container])
							}
						})
					}
					deployed := w.serving("a")
					befall(c.mishaps...)
					detected := w.want("detected")[0]
					data, content := detected.CustomData, detected.Subject.Content
					equal(w.t, "the trouble", [...]string{data.IncidentType, data.Severity, data.PodName, data.Container}, [...]string{c.trouble, c.severity, "a", container})
					equal(w.t, "exitCode", data.ExitCode, c.exitCode)
					equal(w.t, "initContainer", data.InitContainer, container == "migrate")
					equal(w.t, "artifactId", content.ArtifactID, purl(tag))
					equal(w.t, "service", content.Service.ID, deployed.Subject.ID)
					equal(w.t, "the rollout's event", data.Rollout.EventID, deployed.Context.ID)

					// The phase was Running all along, and the last termination stays.
					befall(runs)
					w.Advance(time.Minute)
					resolved := w.want("resolved")[0]
					equal(w.t, "subject", resolved.Subject, detected.Subject)
					equal(w.t, "resolution", resolved.CustomData.Resolution, "recovered")
				})
			})
		}
	}
}

func TestReplicasShareAnIncidentUntilAllAreWellOrGone(t *testing.T) {
	onBoth(t, func(w *world) {
		w.settings.Thresholds.StableFor = 0
		w.serving("a", "b", "c", "well")
		w.befall("a", crashes)
		w.befall("b", dies("OOMKilled", 137), waits("CrashLoopBackOff"))
		w.befall("c", waits("ImagePullBackOff"))
		w.befall("a", crashes)
		detected := w.want("detected")[0]
		w.befall("a", runs)
		w.removePod("b")
		w.Restart()
		w.want()
		w.befall("c", runs)
		equal(w.t, "subject", w.want("resolved")[0].Subject.ID, detected.Subject.ID)
		w.befall("a", crashes)
		if again := w.want("detected")[0]; again.Subject.ID == detected.Subject.ID {
			w.t.Errorf("two occurrences have the subject %s", again.Subject.ID)
		}
	})
}

func TestACrashLoopIsOneIncidentThoughItsContainerIsReadyAtTimes(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		for range 8 {
			w.befall("a", crashes)
			w.Advance(5 * time.Minute)
			w.befall("a", runs)
			w.Advance(59 * time.Second)
		}
		w.want("detected")
		w.Advance(time.Second)
		w.want("resolved")
	})
}

func TestAContainerThatExitsCleanlyIsWellOnlyIfItIsMeantTo(t *testing.T) {
	t.Parallel()
	for policy, want := range map[corev1.RestartPolicy][]string{"Always": {"detected"}, "OnFailure": {"detected", "resolved"}} {
		t.Run(string(policy), func(t *testing.T) {
			run(t, func(w *world) {
				w.start()
				pod := newPod("a")
				pod.Spec.RestartPolicy = policy
				w.addPod(pod, "", "")
				w.befall("a", crashes)
				w.befall("a", func(c *corev1.ContainerStatus) {
					c.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}}
				})
				w.Advance(5 * time.Minute)
				w.want(want...)
			})
		})
	}
}

func TestReplacingASickPodResolvesNothingUntilTheNewOneHasLasted(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Selectors.Pods = "team" // The cache keeps no labels of a Pod that never failed.
		w.serving("a")
		w.befall("a", crashes)
		w.addPod(&corev1.Pod{ObjectMeta: newPod("b").ObjectMeta, Spec: newPod("b").Spec}, "ReplicaSet", "books-5d4f")
		w.removePod("a")
		w.Advance(time.Hour)
		ktest.EditStatus(w.Env, "b", func(p *corev1.Pod) {
			p.Status = newPod("b").Status
			runs(&p.Status.ContainerStatuses[0])
		})
		w.Advance(59 * time.Second)
		w.want("detected")
		w.Advance(time.Second)
		w.want("resolved")
	})
}

func TestAnOldTerminationOpensNoSecondIncident(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		w.befall("a", dies("OOMKilled", 137), runs)
		w.Advance(time.Minute)
		w.want("detected", "resolved")
		w.befall("a", func(c *corev1.ContainerStatus) { c.Ready = false })
		w.Restart()
		w.Advance(time.Hour)
		w.want()
		w.befall("a", dies("OOMKilled", 137), runs)
		w.want("detected")
	})
}

func TestACrashLoopWithNoTimeOfItsOwnIsDatedWhenItIsSeen(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		w.Advance(time.Hour)
		w.befall("a", crashes, func(c *corev1.ContainerStatus) { c.LastTerminationState.Terminated.FinishedAt = metav1.Time{} })
		equal(w.t, "timestamp", w.want("detected")[0].Context.Timestamp, time.Now().UTC())
	})
}

func TestRestartsBelowTheThresholdAreNoIncident(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Thresholds.Restarts = 3
		w.serving("a")
		w.befall("a", dies("Error", 1), runs)
		w.befall("a", dies("Error", 1), runs)
		w.want()
		w.befall("a", dies("Error", 1), runs)
		w.want("detected")
	})
}

func TestAWorseTroubleEscalatesTheIncident(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Thresholds.Restarts = 1
		w.serving("a", "b")
		w.befall("a", dies("Error", 1), runs)
		w.befall("b", dies("OOMKilled", 137), runs)
		w.Advance(time.Minute)
		events := w.want("detected", "detected", "resolved")
		for i, severity := range []string{"warning", "critical", "critical"} {
			equal(w.t, "severity", events[i].CustomData.Severity, severity)
			equal(w.t, "subject", events[i].Subject.ID, events[0].Subject.ID)
			equal(w.t, "escalated", events[i].CustomData.Escalated, i == 1)
		}
	})
}

func TestAnIncidentNamesTheRolloutThatIsUnderWay(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		w.begin("books", "2")
		w.befall("a", crashes)
		rollout := w.want("detected")[0].CustomData.Rollout
		if rollout.Revision != 2 || rollout.ArtifactID != purl("2") || rollout.Complete || rollout.EventID != "" {
			w.t.Errorf("rollout = %+v, want revision 2, not complete", rollout)
		}
	})
}

func TestIncidentsOutliveAStop(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		w.befall("a", crashes)
		w.Stop()
		w.removePod("a")
		w.addPods("b")
		w.settings.Rules.CrashLoop, w.settings.Source = false, "/renamed"
		w.start()
		events := w.want("detected", "resolved")
		equal(w.t, "subject", events[1].Subject.ID, events[0].Subject.ID)
		equal(w.t, "source", events[1].Context.Source, events[0].Context.Source)

		w.Stop()
		w.Advance(time.Hour)
		then := time.Now()
		w.befall("b", dies("OOMKilled", 137), runs)
		w.Advance(time.Hour)
		w.start()
		equal(w.t, "the time of an OOM that came and went meanwhile", w.want("detected", "resolved")[0].Context.Timestamp, then.UTC())
	})
}

func TestPodsOfOtherControllersAreServicesThatLeaveNoRecord(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ kind, name, service string }{
		{"StatefulSet", "books", "/statefulset/books"},
		{"ReplicaSet", "alone", "/replicaset/alone"},
		{"Node", "node-1", "/pod/a"},
		{"", "", "/pod/a"},
	} {
		t.Run(c.kind, func(t *testing.T) {
			run(t, func(w *world) {
				w.start()
				w.addPod(newPod("a"), c.kind, c.name)
				w.befall("a", dies("Error", 1), runs)
				equal(w.t, "records without an incident", len(w.records()), 0)
				w.befall("a", dies("OOMKilled", 137), runs)
				w.Advance(time.Hour)
				w.Restart()
				equal(w.t, "service", w.want("detected", "resolved")[0].Subject.Content.Service.ID, w.Namespace()+c.service)
				w.befall("a", crashes)
				w.removePod("a")
				equal(w.t, "resolution", w.want("detected", "resolved")[1].CustomData.Resolution, "gone")
				equal(w.t, "records left", len(w.records()), 0)
			})
		})
	}
}

func TestAPodThatHasEndedOrIsStuckTerminatingCountsAsGone(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		w.addPod(newPod("job"), "Job", "report")
		ktest.EditStatus(w.Env, "job", func(p *corev1.Pod) {
			p.Status.Phase, p.Status.ContainerStatuses[0].Ready = corev1.PodFailed, false
			p.Status.ContainerStatuses[0].State = corev1.ContainerState{
				Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, FinishedAt: metav1.Now()},
			}
		})
		w.Advance(time.Hour)
		w.want("detected", "resolved")

		stuck := newPod("stuck")
		stuck.Finalizers = []string{"example.com/hold"}
		w.addPod(stuck, "", "")
		w.befall("stuck", crashes)
		w.removePod("stuck")
		w.Advance(time.Hour)
		w.befall("stuck", dies("OOMKilled", 137))
		w.want("detected", "resolved")
	})
}

func TestPodsThatAreWellCostNoPass(t *testing.T) {
	run(t, func(w *world) {
		w.serving("a")
		w.ClearHistory()
		w.addPods("b")
		w.befall("b", runs)
		w.removePod("a")
		equal(w.t, "passes", len(w.Passes()), 0)
	})
}
