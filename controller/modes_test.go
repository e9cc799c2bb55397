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
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

type (
	mapOptions    = controller.WatchOptions[*corev1.ConfigMap]
	widgetOptions = controller.WatchOptions[*Widget]
)

func teamA() labels.Set { return labels.Set{"team": "a"} }

func teamMap(name string, pairs ...string) *corev1.ConfigMap {
	m := configMap(name, pairs...)
	m.Labels = teamA()
	return m
}

// startWith is start with options for the two kinds.
func (r *rig) startWith(widgets widgetOptions, maps mapOptions, config Config, f reconcile.Func[*Widget]) {
	r.t.Helper()
	r.Start(func(m *controller.Manager) (err error) {
		r.manager = m
		r.widgets, r.maps = controller.Watch(m, widget.AddToScheme, widgets), controller.Watch(m, corev1.AddToScheme, maps)
		config.Name, config.For, config.Reconciler = "widget", r.widgets, f
		r.controller, err = controller.New(m, config)
		return err
	})
}

func (r *rig) mapRequests(verb string) int {
	return len(slices.DeleteFunc(r.Requests(), func(q ktest.Request) bool { return q.Verb != verb || q.Resource != "configmaps" }))
}

func namesOf[T reconcile.Object](objs []T, err error) string {
	if err != nil {
		return err.Error()
	}
	var names []string
	for _, obj := range objs {
		names = append(names, obj.GetName())
	}
	return strings.Join(names, " ")
}

// variant is a rig whose ConfigMaps are declared with one set of options.
type variant struct {
	*rig
	options mapOptions
}

func (v variant) run(f reconcile.Func[*Widget]) {
	v.t.Helper()
	v.startWith(widgetOptions{}, v.options, Config{}, f)
}

// notice gives an uncached kind the pass that its poll would.
func (v variant) notice() {
	if v.options.Mode == controller.Uncached {
		v.enqueue("a")
	}
}

// inEveryVariant runs body for each mode under each scope. The real server gets
// each mode and each scope at least once.
func inEveryVariant(t *testing.T, body func(testing.TB, variant)) {
	modes := []struct {
		name    string
		options mapOptions
	}{
		{"full", mapOptions{}},
		{"metadata", mapOptions{Mode: controller.MetadataOnly}},
		{"on demand", mapOptions{Mode: controller.OnDemand}},
		{"uncached", mapOptions{Mode: controller.Uncached}},
		{"transformed", mapOptions{Transform: func(m *corev1.ConfigMap) { m.Data = nil }}},
		{"optional", mapOptions{Optional: true, KeepManagedFields: true}},
	}
	scopes := []struct {
		name   string
		narrow func(o *mapOptions, namespace string)
	}{
		{"all", func(*mapOptions, string) {}},
		{"labels", func(o *mapOptions, _ string) { o.Labels = teamA().AsSelector() }},
		{"fields", func(o *mapOptions, _ string) { o.Fields = fields.OneTermNotEqualSelector("metadata.name", "other") }},
		{"namespaces", func(o *mapOptions, namespace string) { o.Namespaces = []string{namespace, "kube-public"} }},
		{"namespace labels", func(o *mapOptions, namespace string) {
			o.NamespaceLabels = labels.SelectorFromSet(labels.Set{corev1.LabelMetadataName: namespace})
		}},
	}
	for i, mode := range modes {
		for j, scope := range scopes {
			t.Run(mode.name+", "+scope.name, func(t *testing.T) {
				on := inMemory
				if i%len(scopes) == j {
					on = onBoth
				}
				on(t, func(t testing.TB, r *rig) {
					v := variant{r, mode.options}
					scope.narrow(&v.options, r.Namespace())
					body(t, v)
				}, ktest.Types(corev1.AddToScheme))
			})
		}
	}
}

func TestEveryVariantWakesAPassWhoseAnswerChanges(t *testing.T) {
	inEveryVariant(t, func(t testing.TB, v variant) {
		v.run(func(ctx context.Context, w *Widget) error {
			w.Status.Note = "none"
			if w.Spec.Size > 0 {
				w.Status.Note = namesOf(v.maps.List(ctx, controller.Query{Namespace: w.Namespace, Labels: teamA().AsSelector()}))
				return nil
			}
			m, err := v.maps.Get(ctx, w.Namespace, "m")
			if err == nil {
				w.Status.Note = m.Annotations["v"]
			}
			return ignoreNotFound(err)
		})
		v.create("a")
		want := func(note string) {
			t.Helper()
			v.notice()
			equal(t, "the answer", v.get("a").Status.Note, note)
		}
		want("none")
		ktest.Create(v.Env, teamMap("m"))
		want("")
		ktest.Edit(v.Env, "m", func(m *corev1.ConfigMap) { m.Annotations = map[string]string{"v": "2"} })
		want("2")
		equal(t, "passes for another object", v.wakes(func() { ktest.Create(v.Env, teamMap("n")) }), 0)
		ktest.Delete[*corev1.ConfigMap](v.Env, "m")
		want("none")
		v.grow("a")
		want("n")
		ktest.Create(v.Env, teamMap("o"))
		want("n o")
		v.wantNoErrorLogged()
	})
}

func TestEveryVariantShowsOurOwnWritesAndErasesNothing(t *testing.T) {
	inEveryVariant(t, func(t testing.TB, v variant) {
		v.run(nothing)
		if v.options.Mode != controller.Uncached {
			defer v.HoldWatch("configmaps")()
		}
		ctx, m := v.Context(), teamMap("m", "kept", "1")
		m.Namespace = v.Namespace()
		query := controller.Query{Namespace: m.Namespace, Labels: teamA().AsSelector()}
		m, err := v.maps.Create(ctx, m)
		noError(t, err)
		equal(t, "the list", namesOf(v.maps.List(ctx, query)), "m")
		for range 2 {
			m, err = v.maps.Update(ctx, m, func(m *corev1.ConfigMap) error {
				m.Data["added"] = "2"
				return nil
			})
			noError(t, err)
		}
		v.wantWrites(2)
		equal(t, "the stored data", fmt.Sprint(m.Data), "map[added:2 kept:1]")
		read, err := v.maps.Get(ctx, m.Namespace, "m")
		noError(t, err)
		equal(t, "the version", read.ResourceVersion, m.ResourceVersion)
		equal(t, "a read has data", len(read.Data) > 0, v.options.Mode != controller.MetadataOnly && v.options.Transform == nil)
		equal(t, "a read has managedFields", len(read.ManagedFields) > 0, v.options.KeepManagedFields)
		noError(t, v.maps.Delete(ctx, read))
		_, err = v.maps.Get(ctx, m.Namespace, "m")
		equal(t, "it is gone", apierrors.IsNotFound(err), true)
		equal(t, "the list", namesOf(v.maps.List(ctx, query)), "")
	})
}

func TestEveryVariantAppliesRepairsPrunesAndIsThenSilent(t *testing.T) {
	inEveryVariant(t, func(t testing.TB, v variant) {
		v.run(func(ctx context.Context, w *Widget) error {
			v.maps.Prune(ctx)
			_, _, err := v.maps.Apply(ctx, configMap(fmt.Sprint("child", w.Spec.Size), "k", "v"))
			return err
		})
		v.create("a")
		v.wantPasses("a", 1)
		ktest.Edit(v.Env, "child0", func(m *corev1.ConfigMap) { m.Data = map[string]string{"k": "drift", "theirs": "1"} })
		v.notice()
		equal(t, "the data", v.data("child0"), "map[k:v theirs:1]")
		ktest.Delete[*corev1.ConfigMap](v.Env, "child0")
		v.notice()
		equal(t, "the data", v.data("child0"), "map[k:v]")
		v.grow("a")
		equal(t, "the children", fmt.Sprint(v.mapNames()), "[child1]")

		if v.options.Fields != nil { // It has to learn once that the pruned child has not merely left the selector.
			v.enqueue("a")
		}
		v.ClearHistory()
		v.enqueue("a")
		if v.options.Mode != controller.Uncached {
			equal(t, "gets", v.mapRequests("get"), 0)
		}
		v.Restart()
		v.wantWrites(0)
		v.wantPasses("a", 2)
		v.wantNoErrorLogged()
	})
}

func TestEveryVariantCreatesOnceThoughTheResponseIsLost(t *testing.T) {
	inEveryVariant(t, func(t testing.TB, v variant) {
		v.run(func(ctx context.Context, w *Widget) error {
			children, err := v.maps.Owned(ctx)
			if w.Status.Size = len(children); err == nil && len(children) < 2 {
				child := configMap("")
				child.GenerateName = "child-"
				_, err = v.maps.Create(ctx, child)
			}
			return err
		})
		v.Fail(ktest.Failure{Verb: "create", Resource: "configmaps", Times: 1, LoseResponse: true})
		equal(t, "children seen", v.create("a").Status.Size, 2)
		equal(t, "children stored", len(v.mapNames()), 2)
	})
}

func TestOnDemandFetchesWhatIsReadOncePerVersionAndDropsWhatIsNot(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Mode: controller.OnDemand}, Config{}, func(ctx context.Context, w *Widget) error {
			m, err := r.maps.Get(ctx, w.Namespace, "used")
			if err == nil {
				w.Status.Note = m.Data["k"]
			}
			return err
		})
		ktest.Create(r.Env, configMap("used", "k", "1"))
		ktest.Create(r.Env, configMap("unused", "k", "1"))
		r.create("a")
		r.create("b")
		r.Advance(5 * time.Minute)
		r.enqueue("a")
		equal(t, "gets", r.mapRequests("get"), 1)
		ktest.Edit(r.Env, "used", func(m *corev1.ConfigMap) { m.Data["k"] = "2" })
		equal(t, "the value", r.get("b").Status.Note, "2")

		ktest.Delete[*Widget](r.Env, "a")
		ktest.Delete[*Widget](r.Env, "b")
		r.Advance(5 * time.Minute)
		r.ClearHistory()
		r.create("c")
		equal(t, "gets once nothing followed it", r.mapRequests("get"), 1)
	})
}

func TestAFailedFetchBacksOff(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Mode: controller.OnDemand}, Config{}, func(ctx context.Context, w *Widget) error {
			_, err := r.maps.Get(ctx, w.Namespace, "m")
			return err
		})
		ktest.Create(r.Env, configMap("m"))
		r.Fail(ktest.Failure{Verb: "get", Resource: "configmaps", Times: 5, Err: apierrors.NewBadRequest("no")})
		r.create("a")
		r.wantPasses("a", 1)
	}, ktest.Retries(0))
}

func TestAnUncachedReadIsPolled(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Mode: controller.Uncached, Poll: time.Hour}, Config{}, func(ctx context.Context, w *Widget) error {
			w.Status.Note = namesOf(r.maps.List(ctx, controller.Query{}))
			return nil
		})
		r.create("a")
		ktest.Create(r.Env, configMap("m"))
		r.Advance(59 * time.Minute)
		equal(t, "the early answer", r.get("a").Status.Note, "")
		r.Advance(time.Minute)
		equal(t, "the answer", r.get("a").Status.Note, "m")
		equal(t, "watches", r.mapRequests("watch"), 0)
	})
}

func TestListsFromTheServerAreSortedLikeCachedOnes(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.start(Config{}, nothing)
		mark := labels.Set{"test": r.Namespace()}
		for name, namespace := range map[string]string{"first": r.Namespace(), "second": r.Namespace() + "-b"} {
			m := configMap(name)
			m.Namespace, m.Labels = namespace, mark
			ktest.Create(r.Env, m)
		}
		equal(t, "the list", namesOf(r.maps.Live().List(r.Context(), controller.Query{Labels: mark.AsSelector()})), "first second")
	})
}

func TestTheControllersOwnKindWorksInEachCachedMode(t *testing.T) {
	for name, options := range map[string]widgetOptions{
		"on demand":   {Mode: controller.OnDemand},
		"transformed": {Transform: func(w *Widget) { w.Spec.Parts, w.Status.Note, w.Finalizers, w.UID = nil, "", nil, "" }},
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(t testing.TB, r *rig) {
				var cleaned notebook
				config := withConditions()
				config.Finalizer = notingCleanup(&cleaned)
				r.startWith(options, mapOptions{}, config, copySize)
				w := widget.New("a")
				w.Spec.Parts, w.Status.Note = []widget.Part{{Name: "p"}}, "theirs"
				ktest.Create(r.Env, w)
				w = r.grow("a")
				equal(t, "the object", fmt.Sprint(w.Status.Size, w.Spec.Parts, w.Status.Note, w.Finalizers), "1 [{p 1}]theirs["+finalizerName+"]")
				r.ClearHistory()
				r.Restart()
				r.wantWrites(0)
				ktest.Delete[*Widget](r.Env, "a")
				equal(t, "cleanups", cleaned.String(), "a")
				equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
			})
		})
	}
}

func TestAFailedPassIsWokenByAnEditThatItsCacheDoesNotShow(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.Start(func(m *controller.Manager) error {
			_, err := controller.New(m, controller.Config[*corev1.ConfigMap]{
				Name: "maps", For: controller.Watch(m, corev1.AddToScheme, mapOptions{Mode: controller.OnDemand}),
				Reconciler: reconcile.Func[*corev1.ConfigMap](func(context.Context, *corev1.ConfigMap) error { return errors.Permanent(errBoom) }),
			})
			return err
		})
		ktest.Create(r.Env, configMap("m"))
		equal(t, "passes", r.wakes(r.editMap("m", touch)), 1)
	})
}

func TestAPanickingTransformCostsOnlyItsObject(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Transform: func(m *corev1.ConfigMap) { m.Data["seen"] = "yes" }}, Config{}, nothing)
		ktest.Create(r.Env, configMap("empty"))
		ktest.Create(r.Env, configMap("full", "k", "v"))
		equal(t, "the list", namesOf(r.maps.List(r.Context(), controller.Query{})), "full")
		_, err := r.maps.Get(r.Context(), r.Namespace(), "empty")
		wantError(t, err, "Transform panicked", "/empty")
	})
}
