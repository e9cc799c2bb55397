package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestDroppingAFieldOfEveryItemAfterARestoreTakesOneDryRun(t *testing.T) {
	withContainers := func(members string) string {
		var list []string
		for i := range 9 {
			list = append(list, fmt.Sprintf("{name: c%d, image: i, %s}", i, members))
		}
		return `spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [` + strings.Join(list, ", ") + `]}}}`
	}
	withApplier(t, deploymentKind, func(t testing.TB, a *applier) {
		a.apply(withContainers("readinessProbe: {tcpSocket: {port: 1}}"))
		a.restore()
		a.ClearHistory()
		a.apply(withContainers(""))
		a.wantField("spec.template.spec.containers.8.readinessProbe", "absent")
		equal(t, "dry runs", len(slices.DeleteFunc(a.Requests(), func(r ktest.Request) bool { return !r.DryRun })), 1)
	})
}
