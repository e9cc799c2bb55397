package scale_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

// These benchmarks go through a whole Manager, and include the in-memory server's work.

type kinds struct {
	widgets    *controller.Kind[*widget.Widget]
	configMaps *controller.Kind[*corev1.ConfigMap]
}

// step takes w towards version 0 or 1, and reports whether it is there.
type step func(ctx context.Context, k kinds, w *widget.Widget, version int) (done bool, _ error)

// alternate starts a controller for one Widget, and returns a function that takes that to its other version.
func alternate(b *testing.B, next step) (op func()) {
	must := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	server := apiserver.New(apiserver.Options{})
	b.Cleanup(server.Close)
	must(server.Register(apiserver.Resource{Kind: widget.GroupVersion.WithKind("Widget"), Object: &widget.Widget{}}))
	m, err := controller.NewManager(server.Config(), controller.Options{Logger: logr.FromSlogHandler(slog.DiscardHandler)})
	must(err)
	k := kinds{controller.Watch[*widget.Widget](m, widget.AddToScheme), controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)}
	var wanted, reached atomic.Int64
	results := make(chan error, 1)
	c, err := controller.New(m, controller.Config[*widget.Widget]{Name: "widget", For: k.widgets, Conditions: widget.Conditions,
		Reconciler: reconcile.Func[*widget.Widget](func(ctx context.Context, w *widget.Widget) error {
			if round := wanted.Load(); round > reached.Load() {
				if done, err := next(ctx, k, w, int(round%2)); done || err != nil {
					reached.Store(round)
					results <- err
				}
			}
			return nil
		})})
	must(err)
	stopped := make(chan error)
	go func() { stopped <- m.Run(b.Context()) }()
	b.Cleanup(func() { must(<-stopped) })
	must(m.WaitForSync(b.Context()))
	_, err = k.widgets.Create(b.Context(), &widget.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}})
	must(err)
	op = func() {
		wanted.Add(1)
		c.Enqueue("default", "a")
		must(<-results)
	}
	op()
	return op
}

func part(id, revision int) widget.Part {
	return widget.Part{Name: fmt.Sprint("p", id), Count: 1 + revision}
}

func withParts(b *testing.B, write func(context.Context, kinds, *widget.Widget, []widget.Part) (bool, error)) {
	for _, edit := range scale.Edits() {
		scale.Run(b, edit.Name, 600, func(b *testing.B, n int) func() { // The larger size exceeds the operations of one JSON patch.
			lists := scale.Lists(edit, n, part)
			return alternate(b, func(ctx context.Context, k kinds, w *widget.Widget, version int) (bool, error) {
				return write(ctx, k, w, slices.Clone(lists[version]))
			})
		})
	}
}

func BenchmarkSavingAStatusScales(b *testing.B) {
	withParts(b, func(_ context.Context, _ kinds, w *widget.Widget, parts []widget.Part) (bool, error) {
		saved := slices.Equal(w.Status.Parts, parts)
		w.Status.Parts = parts
		return saved, nil
	})
}

func BenchmarkUpdateStatusScales(b *testing.B) {
	withParts(b, func(ctx context.Context, k kinds, w *widget.Widget, parts []widget.Part) (bool, error) {
		_, err := k.widgets.UpdateStatus(ctx, w, func(w *widget.Widget) error { w.Status.Parts = parts; return nil })
		return true, err
	})
}

func BenchmarkUpdateScales(b *testing.B) {
	withParts(b, func(ctx context.Context, k kinds, w *widget.Widget, parts []widget.Part) (bool, error) {
		_, err := k.widgets.Update(ctx, w, func(w *widget.Widget) error { w.Spec.Parts = parts; return nil })
		return true, err
	})
}

func BenchmarkSavingConditionsScales(b *testing.B) {
	scale.Run(b, "all-changed", 500, func(b *testing.B, n int) func() {
		return alternate(b, func(_ context.Context, _ kinds, w *widget.Widget, version int) (bool, error) {
			reason := fmt.Sprint("Version", version)
			first, _ := conditions.Get(w.Status.Conditions, "C0")
			w.Status.Conditions = nil
			for i := range n {
				w.Status.Conditions = append(w.Status.Conditions, conditions.True(fmt.Sprint("C", i), reason, ""))
			}
			return first.Reason == reason, nil
		})
	})
}

func BenchmarkApplyingAMapScales(b *testing.B) {
	for _, edit := range scale.Edits()[:3] {
		scale.Run(b, edit.Name, 500, func(b *testing.B, n int) func() {
			lists := scale.Lists(edit, n, part)
			return alternate(b, func(ctx context.Context, k kinds, w *widget.Widget, version int) (bool, error) {
				child := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}, Data: map[string]string{}}
				for _, p := range lists[version] {
					child.Data[p.Name] = fmt.Sprint(p.Count)
				}
				_, _, err := k.configMaps.Apply(ctx, child)
				return true, err
			})
		})
	}
}
