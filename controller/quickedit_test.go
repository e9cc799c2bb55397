package controller_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
)

// The watch lags, so only the response can tell of what came between.
func TestAnEditDuringAPassFailsNoStatusWriteAndGetsItsOwnPass(t *testing.T) {
	const theirs = `{"type":"Theirs","status":"True","reason":"Set","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}`
	for name, c := range map[string]struct {
		patch, subresource string
		writes             int
	}{
		"spec":               {`[{"op":"add","path":"/spec/color","value":"red"}]`, "", 2},
		"label":              {`[{"op":"add","path":"/metadata/labels","value":{"a":"b"}}]`, "", 1},
		"a last condition":   {`[{"op":"add","path":"/status/conditions/-","value":` + theirs + `}]`, "status", 1},
		"a first condition":  {`[{"op":"add","path":"/status/conditions/0","value":` + theirs + `}]`, "status", 2},
		"the status is gone": {`[{"op":"remove","path":"/status"}]`, "status", 2},
	} {
		t.Run(name, func(t *testing.T) {
			onBothSites(t, func(s *site) {
				r := s.replica(controller.Options{})
				var passes notebook
				r.control("widget", withConditions(), func(ctx context.Context, w *Widget) error {
					if passes.add(w.Spec.Size); w.Spec.Size == 2 && passes.count("2") == 1 {
						s.Cleanup(r.lag())
						var subresource []string
						if c.subresource != "" {
							subresource = []string{c.subresource}
						}
						if _, err := s.widgets().Patch(ctx, "a", types.JSONPatchType, []byte(c.patch), metav1.PatchOptions{}, subresource...); err != nil {
							s.Error(err)
						}
					}
					w.Status.Size = w.Spec.Size
					return nil
				})
				r.start()
				s.create("a")
				s.awaitSize("a", 1)
				before := len(r.writes())
				s.resize("a", 2)
				s.await("a further pass, and its status", func() bool {
					w := s.get("a")
					return passes.count("2") == 2 && w.Status.Size == 2 && ready(w).ObservedGeneration == w.Generation
				})
				noError(s, r.stop())
				equal(s, fmt.Sprint("writes ", r.writes()), len(r.writes())-before, c.writes)
				other, kept := conditions.Get(s.get("a").Status.Conditions, "Theirs")
				equal(s, "the other's condition is as it was", kept && other.ObservedGeneration == 0, strings.Contains(c.patch, theirs))
			})
		})
	}
}
