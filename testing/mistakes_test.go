package ktest_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func TestAStatusFieldThatTheCRDLacksFailsTheTest(t *testing.T) {
	test := func(_ testing.TB, env *ktest.Env) {
		env.Start(changing(func(w *Widget) { w.Status.Note = "lost" })...)
		ktest.Create(env, widget.New("a"))
	}
	outdated := ktest.CRDs("testdata/outdated/crd.yaml")
	contains(t, ktest.Catch(t, test, outdated).Failures, `unknown field "status.note"`, "ktest.Without(ktest.UnknownFields)")
	ktest.Run(t, test, outdated, ktest.Without(ktest.UnknownFields))
}

type Shallow struct{ Widget }

func (s *Shallow) DeepCopyObject() runtime.Object { return new(*s) }

type ShallowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Shallow `json:"items"`
}

func (l *ShallowList) DeepCopyObject() runtime.Object { return new(*l) }

func TestADeepCopyThatIsNotDeepFailsTheTest(t *testing.T) {
	test := func(_ testing.TB, env *ktest.Env) {
		env.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*Shallow]{
				Name:       "shallow",
				Reconciler: reconcile.Func[*Shallow](func(context.Context, *Shallow) error { return nil }),
				For: controller.Watch[*Shallow](m, func(s *runtime.Scheme) error {
					s.AddKnownTypes(widget.GroupVersion, &Shallow{}, &ShallowList{})
					return nil
				}),
			})
			return err
		})
		s := &Shallow{*widget.New("a")}
		s.Spec.Parts = []widget.Part{{Name: "bolt"}}
		ktest.Create(env, s)
	}
	fails(t, test, "Spec.Parts", "ktest.Without(ktest.DeepCopies)")
	inMemory(t, test, ktest.Without(ktest.DeepCopies))
}
