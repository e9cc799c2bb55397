package stored_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
)

// These controllers wrote the samples. They follow the API, and keep their behaviour.

func configMap(namespace, name string, data map[string]string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: data}
}

// family makes every sort of child, and ends in every sort of result.
type family struct {
	configMaps *controller.Kind[*corev1.ConfigMap]
}

func setUpFamily(m *controller.Manager) error {
	f := family{controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)}
	widgets := controller.Watch[*widget.Widget](m, widget.AddToScheme)
	_, err := controller.New(m, controller.Config[*widget.Widget]{
		Name: "widget", For: widgets, Reconciler: f, Conditions: widget.Conditions,
		Finalizer: finalizer.New("test.example.com/cleanup", func(ctx context.Context, w *widget.Widget) error {
			return f.configMaps.Withdraw(ctx, "shop", "shared")
		}),
	})
	if err != nil {
		return err
	}
	// Its name is too long for a finalizer, and it inherits from its own field manager.
	_, err = controller.New(m, controller.Config[*widget.Widget]{
		Name: "heir/" + strings.Repeat("long-", 11) + "name", For: widgets, Reconciler: reconcile.Func[*widget.Widget](f.createOnce),
		FieldManager: "legacy", InheritFields: []string{"legacy"},
		Claims: func(w *widget.Widget) bool { return w.Name == "site" },
	})
	return errors.Join(err, m.AddTask(controller.Task{Name: "task", Run: func(ctx context.Context) error {
		_, err := f.configMaps.Get(ctx, "shop", "by-task")
		if apierrors.IsNotFound(err) {
			_, err = f.configMaps.Create(ctx, configMap("shop", "by-task", map[string]string{"k": "v"}))
		}
		return err
	}}))
}

func (f family) Reconcile(ctx context.Context, w *widget.Widget) error {
	switch w.Name {
	case "waiting":
		return errors.Waiting("Delivery", "the parts are on their way")
	case "failing":
		return errors.RequeueAfter(errors.New("the factory is closed"), time.Hour)
	case "invalid":
		return errors.Permanent(errors.New("no such color"))
	}
	for i := range w.Spec.Size {
		data := map[string]string{"owner": w.Name}
		if w.Spec.Color != "" {
			data["color"] = w.Spec.Color
		}
		for _, namespace := range []string{"shop", "mirror"} {
			_, outcome, err := f.configMaps.Apply(ctx, configMap(namespace, fmt.Sprint(w.Name, "-", i), data), controller.Remote)
			if err != nil {
				return err
			} else if outcome == controller.Created {
				reconcile.Event(ctx, "Created", "Made a ConfigMap")
			}
		}
	}
	f.configMaps.Prune(ctx)
	_, _, err := f.configMaps.Apply(ctx, configMap("shop", "shared", map[string]string{w.Name[:4]: "here"}), controller.Unowned)
	return err
}

func (f family) createOnce(ctx context.Context, w *widget.Widget) error {
	f.configMaps.Prune(ctx)
	_, err := f.configMaps.Get(ctx, "mirror", w.Name+"-once")
	if apierrors.IsNotFound(err) {
		_, err = f.configMaps.Create(ctx, configMap("mirror", w.Name+"-once", map[string]string{"password": "generated"}), controller.Remote)
	}
	return err
}

// setUpOneChild gives each Widget a ConfigMap.
func setUpOneChild(m *controller.Manager) error {
	configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*widget.Widget]{
		Name: "widget", For: controller.Watch[*widget.Widget](m, widget.AddToScheme),
		Reconciler: reconcile.Func[*widget.Widget](func(ctx context.Context, w *widget.Widget) error {
			_, _, err := configMaps.Apply(ctx, configMap("", w.Name+"-child", map[string]string{"k": "v"}))
			return err
		}),
	})
	return err
}

// setUpKeeper gives each Widget a child in another namespace, and keeps Ready itself.
// Each change of that is an Event.
func setUpKeeper(m *controller.Manager) error {
	configMaps := controller.Watch[*corev1.ConfigMap](m, corev1.AddToScheme)
	_, err := controller.New(m, controller.Config[*widget.Widget]{
		Name: "widget", For: controller.Watch[*widget.Widget](m, widget.AddToScheme), Conditions: widget.Conditions,
		Reconciler: reconcile.Func[*widget.Widget](func(ctx context.Context, w *widget.Widget) error {
			if meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: "False", Reason: "Paused", ObservedGeneration: w.Generation}) {
				reconcile.Event(ctx, "Paused", "It is paused")
			}
			_, _, err := configMaps.Apply(ctx, configMap("mirror", w.Name, map[string]string{"k": "v"}), controller.Remote)
			return err
		}),
	})
	return err
}
