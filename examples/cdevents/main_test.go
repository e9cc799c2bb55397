package cdevents_test

import (
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

var (
	plane controlplane.Shared
	// Every test is held to the shipped rights.
	rights = ktest.RBAC(&ktest.Rights{Manifests: []string{"deploy/rbac.yaml"}})
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

// world is a cluster, a collector and the program's settings. The program has not started.
type world struct {
	*ktest.Env
	t        testing.TB
	sink     *collector
	settings *cdevents.Settings
	// seen is how many events want has checked.
	seen int
}

func inWorld(body func(*world)) func(testing.TB, *ktest.Env) {
	return func(t testing.TB, env *ktest.Env) {
		w := &world{Env: env, t: t, sink: &collector{t: t, env: env}, settings: cdevents.DefaultSettings()}
		w.settings.Sink, w.settings.Transport, w.settings.StateNamespace = "http://collector.invalid/events", w.sink, env.Namespace()
		body(w)
	}
}

func run(t *testing.T, body func(*world), opts ...ktest.Option) {
	t.Parallel()
	ktest.Run(t, inWorld(body), append(opts, rights)...)
}

// onBoth runs body in memory and on a real API server, whose clock it cannot move.
func onBoth(t *testing.T, body func(*world)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { ktest.Run(t, inWorld(body), rights) })
	t.Run("real", func(t *testing.T) { ktest.Run(t, inWorld(body), rights, ktest.OnCluster(&plane)) })
}

func (w *world) start() { w.Start(w.settings.Setup) }

// want checks the types of the events since its last call, and returns those events.
func (w *world) want(types ...string) []received {
	w.t.Helper()
	w.Settle()
	events := w.sink.events()[w.seen:]
	w.seen += len(events)
	var got []string
	for _, e := range events {
		got = append(got, e.shortType())
	}
	if !slices.Equal(got, types) {
		w.t.Fatalf("the sink got %q, want %q", got, types)
	}
	return events
}

// records returns the ConfigMaps of services.
func (w *world) records() []*corev1.ConfigMap {
	return slices.DeleteFunc(ktest.List[*corev1.ConfigMap](w.Env), func(cm *corev1.ConfigMap) bool { return cm.Data["state"] == "" })
}

func (w *world) logged(text string) bool {
	return slices.ContainsFunc(w.Logs(), func(line string) bool { return strings.Contains(line, text) })
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
