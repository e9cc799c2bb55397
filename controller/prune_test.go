package controller_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver"
)

func (r *rig) countLogged(parts ...string) int {
	return len(slices.DeleteFunc(r.Logs(), func(line string) bool { return !containsAll(line, parts...) }))
}

func (r *rig) eventMessages(reason string) string {
	var messages []string
	for _, e := range r.Events() {
		if e.Reason == reason {
			messages = append(messages, e.InvolvedObject.Name+": "+e.Message)
		}
	}
	return strings.Join(messages, "\n")
}

// applySized applies the one ConfigMap that is named after the Widget's size.
func (r *rig) applySized(ctx context.Context, w *Widget) error {
	_, _, err := r.maps.Apply(ctx, configMap(fmt.Sprint("m", w.Spec.Size)))
	return err
}

func TestWaitingPrunesNothingAndSaysSoOnce(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(withConditions(), func(ctx context.Context, w *Widget) error {
			if r.maps.Prune(ctx); w.Spec.Size%2 == 0 {
				return errors.Waiting("NoSettings", "the settings are missing")
			}
			return r.applySized(ctx, w)
		})
		r.create("a")
		equal(t, "lines with nothing to prune", r.countLogged("PruneNow"), 0)
		r.grow("a")
		r.grow("a")
		r.Advance(time.Hour)
		r.wantMaps("while it waits", "m1")
		equal(t, "lines", r.countLogged("Waiting", "PruneNow", "/m1"), 1)
		r.grow("a")
		r.wantMaps("after a success", "m3")
	})
}

func TestPruneNowActsOnlyOnceThePassHasAChildOfThatKind(t *testing.T) {
	waiting := errors.Waiting("Slow", "not yet")
	for name, c := range map[string]struct {
		before func(context.Context, *rig, *Widget) error
		result error
		want   string
	}{
		"after an apply":    {func(ctx context.Context, r *rig, w *Widget) error { return r.applySized(ctx, w) }, waiting, "m1"},
		"on the first line": {nil, waiting, "m0"},
		"as Prune":          {nil, nil, ""},
		"after Keep":        {func(ctx context.Context, r *rig, _ *Widget) error { r.maps.Keep(ctx, configMap("x")); return nil }, waiting, ""},
		"after an Unowned apply": {func(ctx context.Context, r *rig, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("shared"), controller.Unowned)
			return err
		}, waiting, "m0 shared"},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.start(Config{}, func(ctx context.Context, w *Widget) error {
					if w.Spec.Size == 0 {
						return r.applySized(ctx, w)
					} else if c.before != nil {
						noError(t, c.before(ctx, r, w))
					}
					return errors.Join(r.maps.PruneNow(ctx), c.result)
				})
				r.create("a")
				r.grow("a")
				r.wantMaps("afterwards", c.want)
			})
		})
	}
}

func TestAnObjectThatDoesNotDecodeHoldsBackPruning(t *testing.T) {
	for _, how := range []string{"List", "live List", "Lookup", "Get"} {
		t.Run(how, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				var all *controller.Index[*Widget, string]
				r.Start(r.setup(withConditions(), func(ctx context.Context, w *Widget) error {
					if w.Name != "pool" {
						return nil
					}
					var members []*Widget
					switch how {
					case "List":
						members, _ = r.widgets.List(ctx, controller.Query{Namespace: w.Namespace})
					case "live List":
						members, _ = r.widgets.Live().List(ctx, controller.Query{Namespace: w.Namespace})
					case "Lookup":
						members, _ = all.Lookup(ctx, w.Namespace)
					default:
						if member, err := r.widgets.Get(ctx, w.Namespace, "member"); err == nil {
							members = []*Widget{w, member}
						}
					}
					for _, member := range members {
						if _, _, err := r.maps.Apply(ctx, configMap(member.Name)); err != nil {
							return err
						}
					}
					return r.maps.PruneNow(ctx)
				}), func(*controller.Manager) error {
					all = controller.NewIndex(r.widgets, func(w *Widget) []string { return []string{w.Namespace} })
					return nil
				})
				r.create("member")
				r.create("pool")
				r.patch("member", `{"spec":{"size":"large"}}`)
				r.Settle()
				r.wantMaps("while it does not decode", "member pool")
				c := ready(r.get("pool"))
				equal(t, "the cause is in "+c.Message, c.Reason == "IncompleteRead" && strings.Contains(c.Message, "Widget "+r.Namespace()+"/member"), true)
				r.patch("member", `{"spec":{"size":1}}`)
				r.Settle()
				equal(t, "once it is mended", triple(r.get("pool").Status.Conditions), "TFF")
			})
		})
	}
}

func TestAMissingOptionalKindIsCompleteKnowledge(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			monitors := controller.WatchKind(m, schema.GroupVersionKind{Group: "missing.example.com", Version: "v1", Kind: "Monitor"}, controller.WatchOptions[*unstructured.Unstructured]{Optional: true})
			return r.setup(Config{}, func(ctx context.Context, w *Widget) error {
				r.maps.Prune(ctx)
				_, _ = monitors.List(ctx, controller.Query{})
				_, _ = r.maps.Get(ctx, w.Namespace, "none")
				return r.applySized(ctx, w)
			})(m)
		})
		r.create("a")
		r.grow("a")
		r.wantMaps("afterwards", "m1")
	})
}

func TestAFailedApplyHoldsBackPruningInItsOwnNamespaceOnly(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			_, _, _ = r.maps.Apply(ctx, mapIn(far, fmt.Sprint("far", w.Spec.Size)), controller.Remote)
			return r.applySized(ctx, w)
		})
		r.create("a")
		undo := r.Fail(ktest.Failure{Verb: "apply", Resource: "configmaps", Name: "far1"})
		r.grow("a")
		sorted := func() string { return strings.Join(slices.Sorted(slices.Values(r.mapNames())), " ") }
		equal(t, "ConfigMaps after the failure", sorted(), "bystander far0 m1")
		undo()
		r.enqueue("a")
		equal(t, "ConfigMaps afterwards", sorted(), "bystander far1 m1")
	})
}

func TestEachChildThatTheLibraryDeletesIsLoggedAndGetsAnEvent(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		far := r.farNamespace()
		r.start(Config{}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			return errors.Join(r.applySized(ctx, w), r.applyingIn(far)(ctx, w))
		})
		r.create("a")
		r.grow("a")
		ktest.Delete[*Widget](r.Env, "a")
		for reason, child := range map[string]string{"Pruned": r.Namespace() + "/m0", "Deleted": far + "/copy"} {
			equal(t, "lines for "+child, r.countLogged(reason, child), 1)
			equal(t, "an Event for "+child, strings.HasPrefix(r.eventMessages(reason), "a: Deleted ConfigMap "+child), true)
		}
	})
}

func TestAnApplyInAnotherClusterSparesNoNamesake(t *testing.T) {
	onMemorySite(t, func(s *site) {
		server := apiserver.New(apiserver.Options{})
		s.Cleanup(server.Close)
		other := newSite(s.T, server.Config(), s.namespace).replica(controller.Options{})
		there := other.maps()
		other.start()
		r := s.replica(controller.Options{})
		here := r.maps()
		r.control("widget", Config{}, func(ctx context.Context, w *Widget) (err error) {
			if here.Prune(ctx); w.Spec.Size == 1 {
				_, _, err = here.Apply(ctx, configMap("m"))
			} else {
				_, _, err = there.Apply(ctx, configMap("m", "k", "v"), controller.Unowned)
			}
			return err
		})
		r.start()
		s.create("a")
		for size, want := range []int{1, 0} {
			s.resize("a", size+1)
			elapse(time.Second)
			left, err := here.List(s.Context(), controller.Query{Namespace: s.namespace})
			noError(s, err)
			equal(s, "children here", len(left), want)
		}
	})
}

func TestANamesakeOfAnEarlierManagerKeepsWhatItWritesLater(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		w := r.create("a")
		r.createAs("manager", w, configMap("inherited", "stale", "1"))
		r.start(Config{InheritFields: []string{"manager"}}, func(ctx context.Context, w *Widget) error {
			r.maps.Prune(ctx)
			_, err := r.maps.Get(ctx, w.Namespace, "once")
			if err != nil {
				_, err = r.maps.Create(ctx, configMap("once"))
			}
			for _, name := range []string{"inherited", "made"} {
				_, _, failure := r.maps.Apply(ctx, configMap(name, "size", fmt.Sprint(w.Spec.Size)))
				err = errors.Join(err, failure)
			}
			return err
		})
		for _, name := range []string{"inherited", "made", "once"} {
			r.patchMapAs("manager", name, `{"data":{"theirs":"1"}}`)
		}
		r.Restart()
		r.grow("a")
		r.wantMaps("afterwards", "inherited made once")
		equal(t, "data", r.data("inherited")+r.data("made"), "map[size:1 theirs:1]map[size:1 theirs:1]")
	})
}

func TestAValueOfASecretThatIsNoStringIsRefusedAndNotQuoted(t *testing.T) {
	for name, fields := range map[string]map[string]any{
		"stringData.password": {"stringData": map[string]any{"password": int64(48151623)}},
		"data.password":       {"data": map[string]any{"password": int64(48151623)}},
		"stringData is":       {"stringData": "48151623"},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t testing.TB, r *rig) {
				r.Start(func(m *controller.Manager) error {
					secrets := controller.WatchKind(m, corev1.SchemeGroupVersion.WithKind("Secret"))
					return r.setup(withConditions(), func(ctx context.Context, _ *Widget) error {
						secret := &unstructured.Unstructured{Object: runtime.DeepCopyJSON(fields)}
						secret.SetName("db")
						_, _, err := secrets.Apply(ctx, secret)
						return err
					})(m)
				})
				message := ready(r.create("a")).Message
				equal(t, "only the field is in "+message, strings.Contains(message, name) && !strings.Contains(message, "48151623"), true)
				equal(t, "the Secret exists", ktest.Exists[*corev1.Secret](r.Env, "db"), false)
			})
		})
	}
}

func TestAChildThatIsCreatedOnceOutlivesARename(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		once := func(ctx context.Context, w *Widget) error {
			if err := errors.Join(r.applySized(ctx, w), r.maps.PruneNow(ctx)); err != nil || w.Spec.Size > 0 {
				return err
			}
			_, err := r.maps.Get(ctx, r.Namespace(), "password")
			if apierrors.IsNotFound(err) {
				_, err = r.maps.Create(ctx, configMap("password"))
			}
			return err
		}
		r.start(Config{FieldManager: "old"}, once)
		r.create("a")
		before := ktest.Get[*corev1.ConfigMap](r.Env, "password").UID
		r.Stop()
		r.start(Config{InheritFields: []string{"old"}}, once)
		r.grow("a") // This pass does not look for it.
		equal(t, "the password's UID", ktest.Get[*corev1.ConfigMap](r.Env, "password").UID, before)
	})
}

func TestAnOptionalKindThatIsForbiddenIsNotTakenForEmpty(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		var secrets *controller.Kind[*corev1.Secret]
		ktest.Create(r.Env, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "source"}})
		r.Start(r.setup(Config{}, func(ctx context.Context, _ *Widget) error {
			r.maps.Prune(ctx)
			found, _ := secrets.List(ctx, controller.Query{})
			for _, s := range found {
				if _, _, err := r.maps.Apply(ctx, configMap(s.Name)); err != nil {
					return err
				}
			}
			return nil
		}), func(m *controller.Manager) error {
			secrets = controller.Watch(m, corev1.AddToScheme, controller.WatchOptions[*corev1.Secret]{Optional: true})
			return nil
		})
		r.create("a")
		r.Fail(ktest.Failure{Resource: "secrets", Err: apierrors.NewForbidden(corev1.Resource("secrets"), "", errors.New("no"))})
		r.Restart()
		r.wantMaps("afterwards", "source")
	})
}

func TestWaitingInACleanupSaysThatItHoldsBackPruning(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{Finalizer: finalizer.New(finalizerName, func(ctx context.Context, _ *Widget) error {
			r.maps.Prune(ctx)
			return errors.Waiting("Deleting", "children remain")
		})}, r.applySized)
		r.create("a")
		ktest.Delete[*Widget](r.Env, "a")
		equal(t, "lines", r.countLogged("Not pruning while"), 1)
	}, ktest.Without(ktest.Leftovers))
}

func TestAPrunedChildIsRecordedThoughTheResponseIsLost(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.start(Config{}, func(ctx context.Context, w *Widget) error { r.maps.Prune(ctx); return r.applySized(ctx, w) })
		r.create("a")
		r.Fail(ktest.Failure{Verb: "delete", Resource: "configmaps", Times: 1, LoseResponse: true})
		r.grow("a")
		equal(t, "lines", r.countLogged("Pruned", "m0"), 1)
	})
}

// inheriting leaves a ConfigMap that the field manager "old" has created, and starts f as its successor.
func (r *rig) inheriting(f reconcile.Func[*Widget], faults ...ktest.Failure) {
	r.start(Config{FieldManager: "old"}, func(ctx context.Context, _ *Widget) error {
		_, err := r.maps.Create(ctx, configMap("inherited", "stale", "yes"))
		return err
	})
	r.create("a")
	r.Stop()
	for _, fault := range faults {
		r.Fail(fault)
	}
	r.start(Config{InheritFields: []string{"old"}}, f)
}

func TestAnInheritedChildThatAWaitingPassReadsIsKeptAndCanStillBeTakenOver(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.inheriting(func(ctx context.Context, w *Widget) (err error) {
			switch r.maps.Prune(ctx); w.Spec.Size {
			case 0:
				_, err = r.maps.Get(ctx, w.Namespace, "inherited")
				return errors.Join(err, errors.Waiting("Starting", "soon"))
			case 2:
				_, _, err = r.maps.Apply(ctx, configMap("inherited", "k", "v"))
			}
			return err
		})
		r.Restart()
		r.Stop()
		r.grow("a")
		r.Restart()
		// The name is stored in clusters.
		equal(t, "the manager", ktest.Get[*corev1.ConfigMap](r.Env, "inherited").ManagedFields[0].Manager, "widget-inherited")
		r.grow("a")
		equal(t, "data", fmt.Sprint(ktest.Get[*corev1.ConfigMap](r.Env, "inherited").Data), "map[k:v]")
	})
}

func TestAnInheritedChildThatRefusesPatchesIsKeptAllTheSame(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.inheriting(func(ctx context.Context, w *Widget) (err error) {
			if r.maps.Prune(ctx); w.Spec.Size == 0 {
				_, err = r.maps.Get(ctx, w.Namespace, "inherited")
			}
			return err
		}, ktest.Failure{Verb: "patch", Resource: "configmaps", Err: apierrors.NewBadRequest("frozen")})
		r.enqueue("a")
		r.grow("a")
		r.wantMaps("afterwards", "inherited")
		equal(t, "lines", r.countLogged("frozen"), 1)
	})
}

func TestPruneNowDeletesAnInheritedChildThoughThePassWaits(t *testing.T) {
	inMemory(t, func(_ testing.TB, r *rig) {
		r.inheriting(func(ctx context.Context, w *Widget) error {
			return errors.Join(r.applySized(ctx, w), r.maps.PruneNow(ctx), errors.Waiting("Replacing", "soon"))
		})
		r.wantMaps("afterwards", "m0")
	})
}
