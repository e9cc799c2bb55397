package controller_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestSelectingAControllerSelectsItsParts(t *testing.T) {
	for selection, want := range map[string]string{
		"a": "a a/x a/y", "-a": "ab", "a/x": "a/x", "a,-a/x": "a a/y", "-a/x": "a a/y ab", "*,-a,a/x": "a/x ab",
	} {
		ktest.Run(t, func(t testing.TB, env *ktest.Env) {
			env.Start(func(m *controller.Manager) error {
				widgets := controller.Watch[*Widget](m, widget.AddToScheme)
				for _, name := range []string{"a", "a/x", "a/y", "ab"} {
					_, err := controller.New(m, Config{Name: name, For: widgets, Reconciler: reconcile.Func[*Widget](func(context.Context, *Widget) error { return nil })})
					noError(t, err)
				}
				return nil
			})
			w := &Widget{}
			w.Name = "w"
			ktest.Create(env, w)
			var ran []string
			for _, pass := range env.Passes() {
				ran = append(ran, pass.Controller)
			}
			slices.Sort(ran)
			equal(t, "what ran with "+selection, strings.Join(slices.Compact(ran), " "), want)
		}, ktest.CRDs(crds), ktest.ManagerOptions(controller.Options{Controllers: strings.Split(selection, ",")}))
	}
}
