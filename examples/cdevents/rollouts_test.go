package cdevents_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestADeploymentsLifeIsFourEventsAboutOneSubject(t *testing.T) {
	onBoth(t, func(w *world) {
		w.start()
		ktest.Create(w.Env, newDeployment("books", "1"))
		w.want()
		w.finish("books")
		w.rollOut("books", "2")
		w.rollOut("books", "1")
		w.remove("books")
		events := w.want("deployed", "upgraded", "rolledback", "removed")
		for i, artifact := range []string{purl("1"), purl("2"), purl("1"), ""} {
			equal(w.t, "artifactId", events[i].Subject.Content.ArtifactID, artifact)
			equal(w.t, "subject", events[i].Subject.ID, w.Namespace()+"/books")
			equal(w.t, "environment", events[i].Subject.Content.Environment.ID, w.Namespace())
		}
		equal(w.t, "revision", events[2].CustomData.Revision, 3)
		equal(w.t, "previousArtifactId", events[2].CustomData.PreviousArtifactID, purl("2"))
		equal(w.t, "records left", len(w.records()), 0)
		for _, write := range w.Writes() {
			equal(w.t, "a resource that was written", write.Resource, "configmaps")
		}
	})
}

func TestAnUpgradeIsToldWhenCompleteThoughAvailableNeverChanges(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		w.deploy("books", "1")
		w.want("deployed")
		w.change("books", "2") // The counts look complete, and are about the last spec.
		w.want()
		w.progress("books", "ReplicaSetUpdated", 1)
		w.progress("books", "ReplicaSetUpdated", 2) // An old Pod is left.
		w.want()
		w.finish("books")
		w.want("upgraded")
	})
}

func TestOutagesScalingAndEditsAreNoRolloutsAndCostNoWrite(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		w.deploy("books", "1")
		w.addPods("a")
		w.want("deployed")
		w.ClearHistory()
		ktest.EditStatus(w.Env, "books", func(d *appsv1.Deployment) {
			d.Status.AvailableReplicas, d.Status.Conditions[0].Status = 0, corev1.ConditionFalse
		})
		w.finish("books")
		for _, replicas := range []int32{5, 0, 2} {
			ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Replicas, d.Labels["size"] = &replicas, "other" })
			w.finish("books")
		}
		// As when a new Kubernetes fills in a default: the revision stays.
		ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Template.Spec.HostUsers = new(true) })
		w.finish("books")
		w.Restart()
		w.Advance(24 * time.Hour)
		w.want()
		equal(w.t, "writes", len(w.Writes()), 0)
	})
}

func TestAFailedRolloutIsAnIncidentUntilOneCompletes(t *testing.T) {
	onBoth(t, func(w *world) {
		w.start()
		w.deploy("books", "1")
		w.begin("books", "2")
		w.fail("books")
		detected := w.want("deployed", "detected")[1]
		equal(w.t, "incidentType", detected.CustomData.IncidentType, "rolloutFailed")
		equal(w.t, "artifactId", detected.Subject.Content.ArtifactID, purl("2"))
		equal(w.t, "the rollout's revision", detected.CustomData.Rollout.Revision, 2)
		w.begin("books", "1")
		w.want()
		w.finish("books")
		equal(w.t, "subject", w.want("rolledback", "resolved")[1].Subject.ID, detected.Subject.ID)

		w.rollOut("books", "2") // It never ran, so this is no way back.
		w.begin("books", "3")
		w.fail("books")
		w.remove("books")
		equal(w.t, "resolution", w.want("upgraded", "detected", "resolved", "removed")[2].CustomData.Resolution, "gone")
	})
}

func TestStartsAndScalingAreCustomEventsOnRequest(t *testing.T) {
	run(t, func(w *world) {
		w.settings.Rules.RolloutStarted, w.settings.Rules.Scaled = true, true
		w.start()
		w.deploy("books", "1")
		w.begin("books", "2")
		started := w.want("started", "deployed", "started")[2]
		equal(w.t, "type", started.Context.Type, "dev.cdeventsx.evenkeel-rollout.started.0.1.0")
		equal(w.t, "artifactId", started.Subject.Content.ArtifactID, purl("2"))
		w.finish("books")
		for _, replicas := range []int32{5, 2, 5} {
			ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
		}
		scaled := w.want("upgraded", "scaled", "scaled", "scaled")[3]
		equal(w.t, "type", scaled.Context.Type, "dev.cdeventsx.evenkeel-service.scaled.0.1.0")
		equal(w.t, "replicas", [2]int{scaled.CustomData.PreviousReplicas, scaled.CustomData.Replicas}, [2]int{2, 5})
	})
}

func TestTheFirstStartTellsNoHistory(t *testing.T) {
	run(t, func(w *world) {
		w.deploy("books", "1")
		w.deploy("degraded", "1")
		ktest.EditStatus(w.Env, "degraded", func(d *appsv1.Deployment) { d.Status.AvailableReplicas = 1 })
		w.deploy("rolling", "1")
		w.begin("rolling", "2")
		w.addPods("a")
		w.befall("a", dies("OOMKilled", 137), runs)
		w.Advance(time.Hour)
		w.start()
		w.finish("degraded")
		w.want()
		w.finish("rolling")
		w.rollOut("books", "2")
		w.rollOut("books", "1")
		w.want("upgraded", "upgraded", "rolledback")
	})
}

func TestExistingDeploymentsAreAnnouncedOnRequestWithTheirOwnTime(t *testing.T) {
	run(t, func(w *world) {
		w.deploy("books", "1")
		w.rollOut("books", "2")
		then := time.Now()
		w.Advance(time.Hour)
		w.settings.AnnounceExisting = true
		w.start()
		equal(w.t, "timestamp", w.want("deployed")[0].Context.Timestamp, then.UTC())
		w.Restart()
		w.want()
	})
}

func TestAWayBackToBeforeTheFirstStartIsKnownByItsReplicaSet(t *testing.T) {
	run(t, func(w *world) {
		w.deploy("books", "1")
		w.rollOut("books", "2")
		w.Advance(time.Hour)
		w.start()
		d := ktest.Get[*appsv1.Deployment](w.Env, "books")
		ktest.Create(w.Env, &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{
				Name: "books-5d4f", Labels: d.Spec.Template.Labels,
				Annotations:     map[string]string{revisionKey: "3", revisionKey + "-history": "1"},
				OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(d, appsv1.SchemeGroupVersion.WithKind("Deployment"))},
			},
			Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
		})
		undo := w.Fail(ktest.Failure{Verb: "list", Resource: "replicasets"})
		w.rollOut("books", "1")
		w.want() // It does not guess.
		undo()
		w.rollOut("books", "4")
		w.want("rolledback", "upgraded")
	})
}

func TestWhatHappenedDuringAStopIsToldAfterIt(t *testing.T) {
	onBoth(t, func(w *world) {
		w.start()
		w.deploy("books", "1")
		w.want("deployed")
		for _, c := range []struct {
			meanwhile func()
			want      []string
		}{
			{func() {}, nil},
			{func() { w.rollOut("books", "2") }, []string{"upgraded"}},
			{func() { w.rollOut("books", "3"); w.rollOut("books", "2") }, []string{"rolledback"}},
			{func() { w.remove("books"); w.deploy("books", "2") }, []string{"removed", "deployed"}},
			{func() { w.remove("books") }, []string{"removed"}},
			{func() { w.deploy("books", "1") }, []string{"deployed"}},
		} {
			w.Stop()
			c.meanwhile()
			w.Restart()
			w.want(c.want...)
		}
		_, repeats := w.sink.counts()
		equal(w.t, "repeats", repeats, 0)
	})
}

func TestWithoutRevisionsThePodTemplateDecides(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		d := newDeployment("books", "1")
		d.Annotations = nil
		ktest.Create(w.Env, d)
		w.finish("books")
		for _, tag := range []string{"2", "1", "2"} {
			ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = image(tag) })
			w.finish("books")
		}
		ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(3)) })
		w.finish("books")
		w.want("deployed", "upgraded", "rolledback", "rolledback")
	})
}

func TestTheArtifactIsTheDefaultContainersAndTheRestAreListed(t *testing.T) {
	run(t, func(w *world) {
		w.start()
		d := newDeployment("books", "1")
		template := &d.Spec.Template
		template.Annotations = map[string]string{"kubectl.kubernetes.io/default-container": "api"}
		template.Spec.Containers = append([]corev1.Container{{Name: "proxy", Image: image("proxy")}}, template.Spec.Containers...)
		template.Spec.InitContainers = []corev1.Container{{Name: "migrate", Image: image("tools")}}
		ktest.Create(w.Env, d)
		e := w.want("deployed")[0]
		equal(w.t, "artifactId", e.Subject.Content.ArtifactID, purl("1"))
		equal(w.t, "other images", e.CustomData.Images["proxy"]+e.CustomData.Images["migrate"], purl("proxy")+purl("tools"))
	}, ktest.StandIns())
}
