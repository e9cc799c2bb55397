package controller_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

// wakes returns how many passes step causes.
func (r *rig) wakes(step func()) int {
	r.t.Helper()
	r.ClearHistory()
	step()
	return len(r.Passes())
}

func (r *rig) editMap(name string, mutate func(*corev1.ConfigMap)) func() {
	return func() { ktest.Edit(r.Env, name, mutate) }
}

func touch(m *corev1.ConfigMap) { m.Data = map[string]string{"n": m.Data["n"] + "x"} }

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func TestPromise6GetSubscribesAlsoToNoneAndEachPassReplacesTheSet(t *testing.T) {
	for _, live := range []bool{false, true} {
		inMemory(t, func(t testing.TB, r *rig) {
			r.start(Config{}, func(ctx context.Context, w *Widget) error {
				maps := r.maps
				if live {
					maps = maps.Live()
				}
				_, err := maps.Get(ctx, w.Namespace, fmt.Sprint("m", w.Spec.Size))
				_, second := maps.Untracked().Get(ctx, w.Namespace, "m1")
				return errors.Join(ignoreNotFound(err), ignoreNotFound(second))
			})
			r.create("a")
			equal(t, "passes when it appears", r.wakes(func() { ktest.Create(r.Env, configMap("m0")) }), 1)
			equal(t, "when it changes", r.wakes(r.editMap("m0", touch)), 1)
			equal(t, "when one read without subscribing appears", r.wakes(func() { ktest.Create(r.Env, configMap("m1")) }), 0)
			r.grow("a")
			equal(t, "when it is no longer read", r.wakes(r.editMap("m0", touch)), 0)
			equal(t, "when the new one goes", r.wakes(func() { ktest.Delete[*corev1.ConfigMap](r.Env, "m1") }), 1)
		})
	}
}

func TestPromise6ListSubscribesToItsAnswerAlone(t *testing.T) {
	for _, selector := range []string{"app=a", "app in (a,b)", "app,app!=z"} {
		for _, live := range []bool{false, true} {
			inMemory(t, func(t testing.TB, r *rig) {
				parsed, err := labels.Parse(selector)
				noError(t, err)
				r.start(Config{}, func(ctx context.Context, w *Widget) error {
					maps := r.maps
					if live {
						maps = maps.Live()
					}
					found, err := maps.List(ctx, controller.Query{Namespace: w.Namespace, Labels: parsed})
					w.Status.Size = len(found)
					return err
				})
				r.create("a")
				label := func(value string) func() {
					return r.editMap("m", func(m *corev1.ConfigMap) { m.Labels = map[string]string{"app": value} })
				}
				elsewhere := configMap("m")
				elsewhere.Namespace, elsewhere.Labels = "other", map[string]string{"app": "a"}
				equal(t, "passes for what does not match", r.wakes(func() { ktest.Create(r.Env, elsewhere); ktest.Create(r.Env, configMap("m")) }), 0)
				label("a")()
				equal(t, "found after it joined", r.get("a").Status.Size, 1)
				equal(t, "passes for an edit", r.wakes(r.editMap("m", touch)), 1)
				label("z")()
				equal(t, "found after it left", r.get("a").Status.Size, 0)
			})
		}
	}
}

func TestPromise6OwnedSubscribesToChildrenInTheOwnersNamespace(t *testing.T) {
	for _, live := range []bool{false, true} {
		inMemory(t, func(t testing.TB, r *rig) {
			r.start(Config{}, func(ctx context.Context, w *Widget) error {
				maps := r.maps
				if live {
					maps = maps.Live()
				}
				found, err := maps.Owned(ctx)
				w.Status.Size = len(found)
				return err
			})
			child := configMap("m")
			child.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(r.create("a"), widget.GroupVersion.WithKind("Widget"))}
			ktest.Create(r.Env, child)
			ktest.Create(r.Env, configMap("stranger"))
			equal(t, "children", r.get("a").Status.Size, 1)
			r.editMap("m", func(m *corev1.ConfigMap) { m.OwnerReferences = nil })()
			equal(t, "children after a release", r.get("a").Status.Size, 0)
		})
	}
}

func TestPromise7AReadSeesEveryCompletedWriteWhileTheWatchIsHeld(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		ctx, release := r.Context(), r.HoldWatch("configmaps")
		see := func(when, want string) {
			t.Helper()
			found, err := r.maps.List(ctx, controller.Query{Namespace: r.Namespace(), Labels: labels.SelectorFromSet(labels.Set{"mine": "yes"})})
			noError(t, err)
			got := ""
			for _, m := range found {
				got += fmt.Sprint(m.Name, m.Data["n"], m.DeletionTimestamp != nil, " ")
			}
			equal(t, when, got, want)
		}
		create := func(name string, finalizers ...string) *corev1.ConfigMap {
			m := configMap(name)
			m.Namespace, m.Labels, m.Finalizers = r.Namespace(), map[string]string{"mine": "yes"}, finalizers
			m, err := r.maps.Create(ctx, m)
			noError(t, err)
			return m
		}
		a, b := create("a"), create("b", finalizerName)
		see("after creates", "afalse bfalse ")
		_, err := r.maps.Update(ctx, a, func(m *corev1.ConfigMap) error { touch(m); return nil })
		noError(t, err)
		see("after an update", "axfalse bfalse ")
		noError(t, errors.Join(r.maps.Delete(ctx, a), r.maps.Delete(ctx, b)))
		see("after deletes", "btrue ")
		_, err = r.maps.Update(ctx, b, func(m *corev1.ConfigMap) error { m.Finalizers = nil; return nil })
		noError(t, err)
		create("a")
		see("after the last finalizer went, and a namesake came", "afalse ")
		for _, request := range r.Requests() {
			if request.Verb == "get" {
				t.Errorf("a read went to the server: %v", request)
			}
		}
		release()
		see("after the watch caught up", "afalse ")
	})
}

func TestNoLaterPassSeesTheStatusFromBeforeASave(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var issued int
		r.start(Config{}, func(_ context.Context, w *Widget) error {
			if w.Spec.Size > 0 && w.Status.Note == "" {
				issued++
				w.Status.Note = "issued"
			}
			return nil
		})
		r.create("a")
		defer r.HoldWatch("widgets")()
		r.grow("a")
		r.showOnce("a")
		r.enqueue("a")
		equal(t, "times issued", issued, 1)
	})
}

func keepThree(r *rig) reconcile.Func[*Widget] {
	return func(ctx context.Context, _ *Widget) error {
		children, err := r.maps.Owned(ctx)
		for n := len(children); n < 3 && err == nil; n++ {
			_, err = r.maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "child-"}})
		}
		return err
	}
}

func TestThreeGeneratedChildrenAreCreatedExactlyOnceWhileTheirWatchIsHeld(t *testing.T) {
	onBoth(t, func(_ testing.TB, r *rig) {
		r.start(Config{}, keepThree(r))
		release := r.HoldWatch("configmaps")
		r.create("a")
		r.grow("a")
		release()
		r.wantWrites(3)
	})
}

func TestPromise7AfterALostResponseTheNextPassFindsOutFromTheServer(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, keepThree(r))
		defer r.HoldWatch("configmaps")()
		r.Fail(ktest.Failure{Verb: "create", Resource: "configmaps", Times: 2, LoseResponse: true})
		r.create("a")
		equal(t, "children", len(ktest.List[*corev1.ConfigMap](r.Env)), 3)
	})
}

func TestALostStatusResponseIsFoundOutToo(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var issued int
		r.start(Config{}, func(_ context.Context, w *Widget) error {
			if w.Spec.Size > 0 && w.Status.Note == "" {
				issued++
				w.Status.Note = "issued"
			}
			return nil
		})
		r.create("a")
		defer r.HoldWatch("widgets")()
		r.Fail(ktest.Failure{Resource: "widgets/status", Times: 1, LoseResponse: true})
		r.grow("a")
		r.showOnce("a")
		equal(t, "times issued", issued, 1)
	})
}

// Alias is another Go type for Widgets, as another version would be.
type Alias struct{ Widget }

func (a *Alias) DeepCopyObject() runtime.Object { return &Alias{*a.DeepCopy()} }

type AliasList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Alias `json:"items"`
}

func (l *AliasList) DeepCopyObject() runtime.Object { return new(*l) }

func TestPromise7HoldsAcrossTwoGoTypesOfOneResource(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var aliases *controller.Kind[*Alias]
		r.Start(r.setup(Config{}, nothing), func(m *controller.Manager) error {
			aliases = controller.Watch[*Alias](m, func(s *runtime.Scheme) error {
				s.AddKnownTypeWithName(widget.GroupVersion.WithKind("Widget"), &Alias{})
				s.AddKnownTypeWithName(widget.GroupVersion.WithKind("WidgetList"), &AliasList{})
				return nil
			})
			return nil
		})
		w := r.create("a")
		defer r.HoldWatch("widgets")()
		_, err := r.widgets.Update(r.Context(), w, func(w *Widget) error { w.Spec.Size = 7; return nil })
		noError(t, err)
		alias, err := aliases.Get(r.Context(), w.Namespace, "a")
		noError(t, err)
		equal(t, "size", alias.Spec.Size, 7)
	})
}

func TestPromise8APassThatChangesWhatItReadIsFollowedAtOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			_, err := r.maps.Get(ctx, w.Namespace, "m")
			if apierrors.IsNotFound(err) {
				_, err = r.maps.Create(ctx, configMap("m"))
				return err
			}
			w.Status.Phase = map[string]string{"": "One", "One": "Two", "Two": "Two"}[w.Status.Phase]
			return err
		})
		defer r.HoldWatch("configmaps")()
		equal(t, "phase", r.create("a").Status.Phase, "Two")
		r.wantPasses("a", 4)
	}, ktest.Retries(0))
}

func TestPromise8TheLoopsWritesAndApplyCallForNoFurtherPass(t *testing.T) {
	onBoth(t, func(_ testing.TB, r *rig) {
		config := withConditions()
		config.Finalizer = counting(new(atomic.Int32))
		r.start(config, func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint(w.Name, w.Spec.Size)))
			r.maps.Prune(ctx)
			return err
		})
		for i := range 10 { // Events come before and after their responses.
			name := fmt.Sprint("w", i)
			r.create(name)
			r.grow(name)
			r.wantPasses(name, 2)
		}
	})
}

func TestPromise8OwnWritesStillWakeOtherSubscribers(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			if w.Name == "writer" {
				_, _, err := r.maps.Apply(ctx, configMap("m", "k", "v"))
				return err
			}
			m, err := r.maps.Get(ctx, w.Namespace, "m")
			if err == nil {
				w.Status.Note = m.Data["k"]
			}
			return ignoreNotFound(err)
		})
		r.create("reader")
		r.create("writer")
		equal(t, "what the reader saw", r.get("reader").Status.Note, "v")
	})
}

func TestPromise8SpinningBacksOffAfter32PassesWithAWarning(t *testing.T) {
	for name, spin := range map[string]reconcile.Func[*Widget]{
		"status": func(_ context.Context, w *Widget) error { w.Status.Size++; return nil },
		"again":  func(ctx context.Context, _ *Widget) error { reconcile.Again(ctx, 0); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(Config{}, spin)
				r.create("a")
				r.wantPasses("a", 33)
				equal(t, "warned", r.logged("back off", `"name"="a"`), true)
				r.Advance(time.Minute)
				if n := len(r.Passes()); n < 40 || n > 50 {
					t.Errorf("%d passes in the first minute", n)
				}
			}, ktest.Retries(0), ktest.Without(ktest.HotLoops))
		})
	}
}

func TestFailingPassesThatWriteANewMessageFollowTheBackoffButASpecEditRunsAtOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		var n int
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			n++
			w.Status.Note = fmt.Sprint("try ", n)
			_, _ = r.maps.Get(ctx, w.Namespace, "m")
			_, _, err := r.maps.Apply(ctx, configMap("m", "n", w.Status.Note))
			return errors.Join(err, fmt.Errorf("request %d failed", n))
		})
		r.create("a")
		r.wantPasses("a", 1)
		r.Advance(time.Minute)
		r.wantPasses("a", 13) // 10 ms, doubled twelve times, is 41 s in all.
		equal(t, "passes for someone's status change", r.wakes(func() { ktest.EditStatus(r.Env, "a", func(w *Widget) { w.Status.Phase = "X" }) }), 0)
		equal(t, "for a label", r.wakes(func() { ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = map[string]string{"a": "b"} }) }), 1)
		equal(t, "for a spec edit", r.wakes(func() { r.grow("a") }), 1)
		equal(t, "for a field that the Go type does not know", r.wakes(func() { r.patch("a", `{"spec":{"newer":1}}`); r.Settle() }), 1)
	}, ktest.Retries(0))
}

func TestPromise8AChangeIsNotDelayedWhenARelistFoldsItInWithOurs(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "k", fmt.Sprint(w.Spec.Size)))
			return errors.Permanent(errors.Join(err, errBoom))
		})
		r.create("a")
		restore := r.BreakWatch("configmaps")
		r.grow("a")
		r.editMap("m", func(m *corev1.ConfigMap) { m.Data["k"] = "drift" })()
		restore()
		equal(t, "the child's value", ktest.Get[*corev1.ConfigMap](r.Env, "m").Data["k"], "1")
	})
}

func TestSomeonesStatusChangeDuringAPassCountsUnlessThePassFails(t *testing.T) {
	for result, passes := range map[error]int{nil: 2, errors.Permanent(errBoom): 1} {
		inMemory(t, func(_ testing.TB, r *rig) {
			proceed := make(chan struct{})
			r.start(Config{}, func(context.Context, *Widget) error { <-proceed; return result })
			r.Together(func() {
				r.create("a")
				synctest.Wait()
				r.patch("a", `{"status":{"size":1}}`, "status")
				synctest.Wait()
				close(proceed)
			})
			r.wantPasses("a", passes)
		})
	}
}

func TestPromise9AKindDeclaredLaterFailsFastOnAMissingRightAndRecovers(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if w.Spec.Size == 0 {
				return nil
			}
			_, err := controller.Watch[*corev1.Secret](r.manager, corev1.AddToScheme).List(ctx, controller.Query{})
			return errors.Permanent(err)
		})
		r.create("a")
		for _, request := range r.Requests() {
			equal(t, "a request for Secrets before they are declared", request.Resource == "secrets", false)
		}
		allow := r.Fail(ktest.Failure{Resource: "secrets", Err: apierrors.NewForbidden(schema.GroupResource{Resource: "secrets"}, "",
			errors.New(`User "u" cannot list resource "secrets" in API group "" at the cluster scope`))})
		start := time.Now()
		message := ready(r.grow("a")).Message
		equal(t, "time spent", time.Since(start), 0)
		wantError(t, errors.New(message), "cannot list secrets", "verbs: [list]")
		allow()
		equal(t, "conditions once it is allowed", triple(r.get("a").Status.Conditions), "TFF")
	})
}
