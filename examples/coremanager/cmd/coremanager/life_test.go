package main

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/evenkeel-dev/evenkeel/examples/coremanager/internal/sample"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func TestEachDeployedControllerDoesItsWorkOnEachRelease(t *testing.T) {
	plane := &controlplane.Shared{}
	t.Cleanup(plane.Stop)
	s := &side{cluster: newCluster(t, plane.Get(t)), t: t, name: "life"}
	deploy(t, s.plane, strings.NewReplacer())

	s.create("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})
	s.join("node")
	s.create("pods", sample.Pod("orphan", "node", "10.1.0.1"))
	s.create("services", sample.Service("web"))
	s.create(rcs, sample.RC(2))
	s.await("^ServiceAccount default", "^Node node", "!taints:", "^Pod orphan .*ownerReferences", `^Pod web-\*`,
		`^Endpoints web .*10\.1\.0\.1`, `^EndpointSlice web.*10\.1\.0\.1`)

	s.merge(rcs, "web", "spec: {replicas: 0}")
	s.await(`!^Pod web-\*`, `!^Endpoints web .*10\.1\.0\.1`)
}

// await waits until each pattern matches an object, or none if it begins with "!".
func (s *side) await(patterns ...string) {
	s.t.Helper()
	var objects []string
	if err := wait.PollUntilContextTimeout(s.t.Context(), 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		objects = s.snapshot([]string{"serviceaccounts", "nodes", "pods", "endpoints", "endpointslices"})
		return len(unmet(patterns, objects)) == 0, nil
	}); err != nil {
		s.t.Fatalf("the objects fail the patterns %q:\n%s", unmet(patterns, objects), strings.Join(objects, "\n"))
	}
}

func unmet(patterns, objects []string) []string {
	return slices.DeleteFunc(slices.Clone(patterns), func(pattern string) bool {
		pattern, negated := strings.CutPrefix(pattern, "!")
		return slices.ContainsFunc(objects, regexp.MustCompile(pattern).MatchString) != negated
	})
}
