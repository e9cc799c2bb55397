package controller_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const (
	crds          = "../internal/checks/widget/crds.yaml"
	finalizerName = "test.example.com/cleanup"
)

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds, poolCRD}, Controllers: []string{"garbagecollector"}}}

func TestMain(m *testing.M) { goleak.VerifyTestMain(plane.StopAfter(m)) }

type (
	Widget = widget.Widget
	Config = controller.Config[*Widget]
)

// inMemory is for tests of timing and of the loop's own logic. They count
// passes and script results, so they do without the extra pass at the end.
func inMemory(t *testing.T, body func(testing.TB, *rig), opts ...ktest.Option) {
	t.Helper()
	ktest.Run(t, func(t testing.TB, env *ktest.Env) { body(t, &rig{Env: env, t: t}) },
		append(opts, ktest.CRDs(crds), ktest.Without(ktest.Idempotence))...)
}

// onBoth is for what depends on how the API server behaves.
func onBoth(t *testing.T, body func(testing.TB, *rig), opts ...ktest.Option) {
	t.Helper()
	t.Run("memory", func(t *testing.T) { inMemory(t, body, opts...) })
	t.Run("real", func(t *testing.T) {
		ktest.Run(t, func(t testing.TB, env *ktest.Env) { body(t, &rig{Env: env, t: t}) },
			append(opts, ktest.OnCluster(&plane), ktest.Without(ktest.Idempotence))...)
	})
}

// rig runs one Widget controller with ConfigMaps as children.
type rig struct {
	*ktest.Env
	t          testing.TB
	manager    *controller.Manager
	controller *controller.Controller[*Widget]
	widgets    *controller.Kind[*Widget]
	maps       *controller.Kind[*corev1.ConfigMap]
}

func (r *rig) setup(config Config, f reconcile.Func[*Widget]) func(*controller.Manager) error {
	return func(m *controller.Manager) (err error) {
		r.manager = m
		r.widgets = controller.Watch[*Widget](m, widget.AddToScheme)
		r.maps = controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
		config.Name, config.For, config.Reconciler = "widget", r.widgets, f
		r.controller, err = controller.New(m, config)
		return err
	}
}

func (r *rig) start(config Config, f reconcile.Func[*Widget]) {
	r.t.Helper()
	r.Start(r.setup(config, f))
}

func (r *rig) create(name string) *Widget {
	r.t.Helper()
	return ktest.Create(r.Env, widget.New(name))
}

func (r *rig) get(name string) *Widget {
	r.t.Helper()
	return ktest.Get[*Widget](r.Env, name)
}

func (r *rig) grow(name string) *Widget {
	r.t.Helper()
	return ktest.Edit(r.Env, name, func(w *Widget) { w.Spec.Size++ })
}

func (r *rig) enqueue(name string) {
	r.t.Helper()
	r.controller.Enqueue(r.Namespace(), name)
	r.Settle()
}

// showOnce lets the controller see a Widget as it is now, while its watch is held.
func (r *rig) showOnce(name string) {
	r.t.Helper()
	_, err := r.widgets.Live().Get(r.Context(), r.Namespace(), name)
	noError(r.t, err)
	r.Settle()
}

// raw is a client for what another writer does, also in the middle of a pass.
func (r *rig) raw() dynamic.ResourceInterface {
	return r.Dynamic().Resource(widget.GroupVersion.WithResource("widgets")).Namespace(r.Namespace())
}

func (r *rig) patch(name, body string, subresource ...string) {
	r.t.Helper()
	if _, err := r.raw().Patch(r.Context(), name, types.MergePatchType, []byte(body), metav1.PatchOptions{}, subresource...); err != nil {
		r.t.Errorf("patching %s: %v", name, err)
	}
}

func (r *rig) passes(name string) []ktest.Pass {
	return slices.DeleteFunc(r.Passes(), func(p ktest.Pass) bool { return p.Name != name })
}

func (r *rig) wantPasses(name string, want int) {
	r.t.Helper()
	if got := len(r.passes(name)); got != want {
		r.t.Errorf("%s had %d passes, want %d", name, got, want)
	}
}

func (r *rig) wantWrites(want int) {
	r.t.Helper()
	if got := r.Writes(); len(got) != want {
		r.t.Errorf("got %d writes, want %d: %v", len(got), want, got)
	}
}

func (r *rig) logged(parts ...string) bool {
	return slices.ContainsFunc(r.Logs(), func(line string) bool { return containsAll(line, parts...) })
}

func (r *rig) wantNoErrorLogged() {
	r.t.Helper()
	if r.logged(`"error"=`) {
		r.t.Errorf("an error was logged: %s", strings.Join(r.Logs(), "\n"))
	}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func nothing(context.Context, *Widget) error { return nil }

func withConditions() Config { return Config{Conditions: widget.Conditions} }

// triple gives Ready, Progressing and Degraded by their first letters, as in "TFF".
func triple(list []metav1.Condition) (letters string) {
	for _, conditionType := range []string{conditions.Ready, conditions.Progressing, conditions.Degraded} {
		c, _ := conditions.Get(list, conditionType)
		letters += string(c.Status + "-")[:1]
	}
	return letters
}

func ready(w *Widget) metav1.Condition {
	c, _ := conditions.Get(w.Status.Conditions, conditions.Ready)
	return c
}

func configMap(name string, pairs ...string) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{}}
	for pair := range slices.Chunk(pairs, 2) {
		m.Data[pair[0]] = pair[1]
	}
	return m
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || !containsAll(err.Error(), parts...) {
		t.Errorf("error = %v, want one with %q", err, parts)
	}
}
