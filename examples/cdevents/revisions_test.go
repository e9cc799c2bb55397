package cdevents_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// In a sync that changes an existing ReplicaSet, the Deployment controller saves
// the status. It corrects the Deployment's revision only in the next.

func (w *world) setRevision(revision string) {
	ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { d.Annotations[revisionKey] = revision })
	w.finish("books")
}

func TestAWayBackIsToldOnceThoughItsStatusComesBeforeItsRevision(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]func(c *corev1.Container, broken bool){
		"image": func(c *corev1.Container, broken bool) {
			c.Image = image(map[bool]string{false: "1", true: "2"}[broken])
		},
		"command": func(c *corev1.Container, broken bool) { c.Command = map[bool][]string{true: {"false"}}[broken] },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.serving()
				ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) {
					d.Annotations[revisionKey] = "2"
					edit(&d.Spec.Template.Spec.Containers[0], true)
				})
				w.fail("books")
				ktest.Edit(w.Env, "books", func(d *appsv1.Deployment) { edit(&d.Spec.Template.Spec.Containers[0], false) })
				w.finish("books")
				w.setRevision("3")
				back := w.want("detected", "rolledback", "resolved")[1]
				equal(w.t, "artifactId", back.Subject.Content.ArtifactID, purl("1"))
				equal(w.t, "revision", back.CustomData.Revision, 3)
			})
		})
	}
}

func TestARevisionThatGoesDownIsNoRollout(t *testing.T) {
	run(t, func(w *world) {
		w.serving()
		w.rollOut("books", "2")
		w.want("upgraded")
		w.setRevision("1") // An exported manifest is applied.
		w.setRevision("2")
		w.want()
		w.setRevision("1") // The ReplicaSets are deleted, and the count starts again.
		w.rollOut("books", "3")
		equal(w.t, "revision", w.want("upgraded")[0].CustomData.Revision, 2)
	})
}

func TestARolloutThatWasCompleteUnseenIsToldThoughAReplicaIsDown(t *testing.T) {
	run(t, func(w *world) {
		loseReplica := func(d *appsv1.Deployment) { d.Status.ObservedGeneration, d.Status.AvailableReplicas = d.Generation, 1 }
		w.serving()
		w.Stop()
		w.Advance(time.Minute)
		w.rollOut("books", "2")
		then := time.Now()
		ktest.EditStatus(w.Env, "books", loseReplica)
		w.Advance(time.Minute)
		w.start()
		equal(w.t, "timestamp", w.want("upgraded")[0].Context.Timestamp, then.UTC())

		w.change("books", "3") // The condition is still that of the last rollout.
		ktest.EditStatus(w.Env, "books", loseReplica)
		w.want()
	})
}
