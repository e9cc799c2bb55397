package ktest_test

import (
	"context"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const crds = "../internal/checks/widget/crds.yaml"

var plane = controlplane.Shared{Options: controlplane.Options{CRDs: []string{crds}}}

func TestMain(m *testing.M) {
	// Nothing outside a bubble can end a goroutine that was left in it.
	goleak.VerifyTestMain(plane.StopAfter(m),
		goleak.IgnoreAnyFunction("github.com/evenkeel-dev/evenkeel/testing_test.leakOnPurpose"),
		goleak.IgnoreAnyFunction("github.com/evenkeel-dev/evenkeel/testing_test.waitOnPurpose"))
}

func leakOnPurpose() { <-make(chan struct{}) }

type (
	Widget    = widget.Widget
	ConfigMap = corev1.ConfigMap
	setup     = func(*controller.Manager) error
	body      = func(testing.TB, *ktest.Env)
)

func inMemory(t *testing.T, b body, opts ...ktest.Option) {
	t.Helper()
	t.Parallel()
	ktest.Run(t, b, append(opts, ktest.CRDs(crds))...)
}

func onBoth(t *testing.T, b body, opts ...ktest.Option) {
	t.Helper()
	t.Parallel()
	t.Run("memory", func(t *testing.T) { inMemory(t, b, opts...) })
	t.Run("real", func(t *testing.T) { ktest.Run(t, b, append(opts, ktest.OnCluster(&plane))...) })
}

// fails wants the test to fail, with a message that has all the parts.
func fails(t *testing.T, b body, parts ...string) ktest.Caught {
	t.Helper()
	caught := ktest.Catch(t, b, ktest.CRDs(crds))
	contains(t, caught.Failures, parts...)
	return caught
}

type (
	configMaps = controller.Kind[*ConfigMap]
	pass       = func(ctx context.Context, w *Widget, maps *configMaps) error
)

// widgets returns the Setup of a Widget controller that can use ConfigMaps.
func widgets(name string, f pass, adjust ...func(*controller.Config[*Widget])) setup {
	return func(m *controller.Manager) error {
		maps := controller.Watch[*ConfigMap](m, corev1.AddToScheme)
		config := controller.Config[*Widget]{
			Name:       name,
			For:        controller.Watch[*Widget](m, widget.AddToScheme),
			Reconciler: reconcile.Func[*Widget](func(ctx context.Context, w *Widget) error { return f(ctx, w, maps) }),
		}
		for _, a := range adjust {
			a(&config)
		}
		_, err := controller.New(m, config)
		return err
	}
}

// paint keeps a ConfigMap with the Widget's color.
func paint(ctx context.Context, w *Widget, maps *configMaps) error {
	_, _, err := maps.Apply(ctx, configMap(w.Name, w.Spec.Color))
	return err
}

func returning(err error) setup {
	return widgets("widget", func(context.Context, *Widget, *configMaps) error { return err })
}

func colored(name, color string) *Widget {
	w := widget.New(name)
	w.Spec.Color = color
	return w
}

func configMap(name, color string) *ConfigMap {
	return &ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"color": color}}
}

func colorOf(env *ktest.Env, name string) string {
	return ktest.Get[*ConfigMap](env, name).Data["color"]
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
