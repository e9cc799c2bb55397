package controller_test

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestARestoredShareHasItsOwnFieldsAndNoOthers(t *testing.T) {
	for name, lose := range map[string]func(*applier){
		"restored": (*applier).restore,
		"wiped":    func(a *applier) { a.edit(`metadata: {managedFields: [{}]}`) },
	} {
		t.Run(name, func(t *testing.T) {
			withApplier(t, configMapKind, func(t testing.TB, a *applier) {
				a.plant(`data: {same: v, held: theirs}`)
				a.try(`data: {same: v, held: ours, changed: one, dropped: v}`, controller.Shared)
				a.run(func(context.Context) error { return nil })
				lose(a)
				a.try(`data: {same: v, held: ours, changed: two}`, controller.Shared)
				wantError(t, a.err, "data.held")
				a.wantField("data", `{"changed":"two","held":"theirs","same":"v"}`)

				a.run(func(context.Context) error { return nil })
				lose(a)
				ktest.Delete[*Widget](a.Env, "a")
				a.wantField("data", `{"held":"theirs","same":"v"}`)
				a.wantField("metadata.labels", "absent")
				a.wantField("metadata.annotations", "absent")
			})
		})
	}
}

func TestARestoredObjectThatAShareCreatedStillGoesWithIt(t *testing.T) {
	withApplier(t, configMapKind, func(t testing.TB, a *applier) {
		a.apply(`data: {k: v}`, controller.Shared)
		a.wantSettled()
		a.restore()
		a.wantSettled()
		ktest.Delete[*Widget](a.Env, "a")
		equal(t, "it exists", ktest.Exists[*corev1.ConfigMap](a.Env, "child"), false)
	})
}

func TestWithdrawalAfterARestoreKeepsOthersListItems(t *testing.T) {
	withApplier(t, deploymentKind, func(_ testing.TB, a *applier) {
		a.plant(workload("", "", ""))
		a.apply(`spec: {template: {spec: {containers: [{name: c, env: [{name: CA, value: v}]}]}}}`, controller.Shared)
		a.restore()
		ktest.Delete[*Widget](a.Env, "a")
		a.wantField("spec.template.spec.containers.0.image", `"i"`)
		a.wantField("metadata.labels", "absent")
	})
}
