package cdevents_test

import (
	"slices"
	"strings"
	"testing"

	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// The other tests show that the rights are enough.
func TestNoRightOverWorkloadsOrStateIsSpare(t *testing.T) {
	t.Parallel()
	own := &ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}}
	ktest.Run(t, inWorld(func(w *world) {
		w.settings.Selectors.Deployments, w.settings.Selectors.Pods = "team", "team"
		w.serving("a")
		w.Fail(ktest.Failure{Verb: "patch", Resource: "configmaps", Times: 1, LoseResponse: true})
		w.rollOut("books", "2")
		w.befall("a", crashes)
		w.removePod("a")
		w.remove("books")
		w.want("upgraded", "detected", "resolved", "removed")
	}), ktest.RBAC(own))
	// The program's main uses these, and the fixture has none.
	spare := slices.DeleteFunc(own.Unused(), func(right string) bool {
		return strings.Contains(right, "leases") || strings.Contains(right, "reviews")
	})
	if len(spare) > 0 {
		t.Errorf("nothing needs %q", spare)
	}
}
