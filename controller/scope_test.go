package controller_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	rbacv1client "k8s.io/client-go/kubernetes/typed/rbac/v1"
	"k8s.io/client-go/rest"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/finalizer"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/reconcile"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

func notingCleanup(cleaned *notebook) *finalizer.Finalizer[*Widget] {
	return finalizer.New(finalizerName, noting(cleaned, ""))
}

func wantOutOfScope(t testing.TB, err error, parts ...string) {
	t.Helper()
	if wantError(t, err, parts...); !errors.Is(err, controller.ErrOutOfScope) || apierrors.IsNotFound(err) {
		t.Errorf("error = %v, want ErrOutOfScope", err)
	}
}

func allow(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// user has the given rights in all namespaces, and is named after the site's.
func (s *site) user(rules ...rbacv1.PolicyRule) *rest.Config {
	s.Helper()
	config, err := s.plane.User(s.Context(), s.namespace, rules...)
	noError(s, err)
	return config
}

func (s *site) tenant(name, team string) *site {
	s.Helper()
	_, err := s.core.Namespaces().Create(s.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels.Set{"team": team}}}, metav1.CreateOptions{})
	noError(s, err)
	tenant := *s
	tenant.namespace = name
	return &tenant
}

func (s *site) moveTo(team string) {
	s.Helper()
	_, err := s.core.Namespaces().Patch(s.Context(), s.namespace, types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"labels":{"team":%q}}}`, team), metav1.PatchOptions{})
	noError(s, err)
}

func TestANamespacedScopeNeedsOnlyRoles(t *testing.T) {
	s := realSite(t, &plane)
	sites, rbac := []*site{s, realSite(t, &plane)}, rbacv1client.NewForConfigOrDie(s.config)
	for _, in := range sites {
		name := metav1.ObjectMeta{Name: "controller"}
		_, err := rbac.Roles(in.namespace).Create(s.Context(), &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
			allow("", "configmaps", "get", "list", "watch", "create", "patch"),
			allow(widget.GroupVersion.Group, "widgets", "get", "list", "watch", "patch"), allow(widget.GroupVersion.Group, "widgets/status", "patch"),
		}}, metav1.CreateOptions{})
		noError(s, err)
		_, err = rbac.RoleBindings(in.namespace).Create(s.Context(), &rbacv1.RoleBinding{
			ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: s.namespace}},
		}, metav1.CreateOptions{})
		noError(s, err)
	}
	r := s.replicaOn(s.user(), controller.Options{Namespaces: []string{s.namespace, sites[1].namespace}})
	maps := r.maps()
	r.controlAll(widgetOptions{Fields: fields.OneTermNotEqualSelector("metadata.name", "other")}, notingCleanup(&notebook{}), func(ctx context.Context, w *Widget) error {
		if _, _, err := maps.Apply(ctx, configMap("child")); err != nil {
			return err
		}
		return copySize(ctx, w)
	})
	r.start()
	for _, in := range sites {
		in.create("a")
		in.awaitSize("a", 1)
	}
	equal(s, "the list", namesOf(maps.List(s.Context(), controller.Query{})), "child child")
	_, err := maps.Get(s.Context(), "default", "m")
	wantOutOfScope(s, err, "namespace default", s.namespace)
	_, err = maps.List(s.Context(), controller.Query{Namespace: "default"})
	wantOutOfScope(s, err, "namespace default")
	equal(s, "lists across the cluster", r.requests.count("/v1/widgets")+r.requests.count("/v1/configmaps"), 0)
}

// controlAll adds a controller for all Widgets in a scope.
func (r *replica) controlAll(options widgetOptions, f *finalizer.Finalizer[*Widget], pass reconcile.Func[*Widget]) {
	r.site.Helper()
	_, err := controller.New(r.Manager, Config{Name: "scoped", For: controller.Watch(r.Manager, widget.AddToScheme, options), Finalizer: f, Reconciler: pass})
	noError(r.site, err)
}

func TestAnUncachedKindNeedsOnlyGetOrList(t *testing.T) {
	s := realSite(t, &plane)
	r := s.replicaOn(s.user(allow("", "configmaps", "get"), allow(widget.GroupVersion.Group, "widgets", "list")), controller.Options{})
	maps := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{Mode: controller.Uncached})
	widgets := controller.Watch(r.Manager, widget.AddToScheme, widgetOptions{Mode: controller.Uncached})
	r.start()
	s.create("a")
	_, err := s.core.ConfigMaps(s.namespace).Create(s.Context(), configMap("m", "k", "v"), metav1.CreateOptions{})
	noError(s, err)
	m, err := maps.Get(s.Context(), s.namespace, "m")
	noError(s, err)
	equal(s, "the value", m.Data["k"], "v")
	equal(s, "the list", namesOf(widgets.List(s.Context(), controller.Query{Namespace: s.namespace})), "a")
	equal(s, "watches", r.requests.count("watch="), 0)
	_, err = maps.List(s.Context(), controller.Query{Namespace: s.namespace})
	wantError(s, err, "resources: [configmaps], verbs: [list]")
	equal(s, "the error asks for the right to watch", strings.Contains(err.Error(), "watch"), false)
}

func TestNamespacesAreFollowedByLabelAndNoneStrandsAFinalizer(t *testing.T) {
	onBothSites(t, func(s *site) {
		var cleaned notebook
		team := labels.SelectorFromSet(labels.Set{"team": s.namespace})
		r := s.replica(controller.Options{})
		maps := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{NamespaceLabels: team})
		r.controlAll(widgetOptions{NamespaceLabels: team, Poll: 200 * time.Millisecond}, finalizer.New("test.example.com/tenant", noting(&cleaned, "")), func(ctx context.Context, w *Widget) error {
			if _, _, err := maps.Apply(ctx, configMap("child")); err != nil {
				return err
			}
			return copySize(ctx, w)
		})
		r.start()
		tenant := s.tenant(s.namespace+"-t", "none")
		tenant.create("a")
		get := func() error {
			_, err := maps.Get(s.Context(), tenant.namespace, "child")
			return err
		}
		wantOutOfScope(s, get(), tenant.namespace, "labelled")
		tenant.moveTo(s.namespace)
		tenant.awaitSize("a", 1)
		noError(s, get())
		equal(s, "failed passes", r.logs.count("The pass failed"), 0)
		equal(s, "watches of Namespaces", r.requests.count("/namespaces?", "sendInitialEvents"), 1)

		tenant.moveTo("none")
		s.await("the namespace to leave", func() bool { return errors.Is(get(), controller.ErrOutOfScope) })
		// The cache empties just after, so that no Get takes that for a deletion.
		s.await("the list to be empty", func() bool { return namesOf(maps.List(s.Context(), controller.Query{})) == "" })
		noError(s, tenant.widgets().Delete(s.Context(), "a", metav1.DeleteOptions{}))
		s.await("the cleanup", func() bool { return cleaned.count("a") > 0 })
	})
}

func TestATenantThatGivesNoRightsCostsOnlyItself(t *testing.T) {
	onMemorySite(t, func(s *site) {
		good, bad := s.tenant("good", "a"), s.tenant("bad", "a")
		good.create("a")
		bad.create("a")
		r := s.replica(controller.Options{})
		r.suffer(refusing(http.StatusForbidden, "no").at("/bad/"))
		r.controlAll(widgetOptions{NamespaceLabels: teamA().AsSelector()}, nil, copySize)
		r.start()
		good.awaitSize("a", 1)
		equal(s, "reports", r.logs.count("widgets.test.example.com in namespace bad"), 1)
		r.mend()
		bad.awaitSize("a", 1)
	})
}

func TestALiveListDoesNotPassOffUnknownNamespacesAsNone(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		_, err := controller.Watch(r.Manager, corev1.AddToScheme, mapOptions{NamespaceLabels: teamA().AsSelector()}).Live().List(s.Context(), controller.Query{})
		wantError(s, err, "has not started")
	})
}

func TestAReadByNameOutsideASelectorIsNeverNotFound(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: teamA().AsSelector()}, Config{}, nothing)
		ktest.Create(r.Env, configMap("hidden"))
		_, err := r.maps.Get(r.Context(), r.Namespace(), "hidden")
		wantOutOfScope(t, err, "/hidden", "team=a")
		_, err = r.maps.Get(r.Context(), r.Namespace(), "absent")
		equal(t, "an absent one is not found", apierrors.IsNotFound(err), true)
		_, err = r.maps.Live().Get(r.Context(), r.Namespace(), "hidden")
		noError(t, err)
		equal(t, "the list", namesOf(r.maps.List(r.Context(), controller.Query{Namespace: r.Namespace()})), "")
	})
}

func TestAFieldSelectorJudgesOurWritesAsTheServerDoes(t *testing.T) {
	for name, mode := range map[string]controller.Mode{"full": controller.Full, "metadata": controller.MetadataOnly} {
		t.Run(name, func(t *testing.T) {
			onBothSites(t, func(s *site) {
				r, ctx := s.replica(controller.Options{Namespaces: []string{s.namespace}}), s.Context()
				pods := controller.Watch(r.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.Pod]{
					Mode: mode, Fields: fields.ParseSelectorOrDie("status.phase=Pending,spec.nodeName="),
				})
				r.start()
				defer r.lag()()
				var pod *corev1.Pod
				for _, node := range []string{"node", ""} {
					var err error
					pod, err = pods.Create(ctx, &corev1.Pod{
						ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: "on" + node},
						Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "c", Image: "i"}}},
					})
					noError(s, err)
				}
				equal(s, "the list", namesOf(pods.List(ctx, controller.Query{})), "on")
				_, err := pods.UpdateStatus(ctx, pod, func(p *corev1.Pod) error {
					p.Status.Phase = corev1.PodRunning
					return nil
				})
				noError(s, err)
				equal(s, "the list", namesOf(pods.List(ctx, controller.Query{})), "")
				_, err = pods.Get(ctx, s.namespace, "on")
				wantOutOfScope(s, err, "status.phase=Pending")
			})
		})
	}
}

func TestASelectorDoesNotHideOurOwnChildren(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: teamA().AsSelector()}, Config{}, func(ctx context.Context, _ *Widget) error {
			children, err := r.maps.Owned(ctx)
			if err == nil && len(children) == 0 {
				child := configMap("")
				child.GenerateName = "once-"
				_, err = r.maps.Create(ctx, child)
			}
			return err
		})
		r.create("a")
		child := ktest.Edit(r.Env, r.mapNames()[0], func(m *corev1.ConfigMap) { m.Labels = nil })
		equal(t, "the label", child.Labels["team"], "a")
		equal(t, "children", len(r.mapNames()), 1)
	})
}

func TestAChildThatTheSelectorWouldHideIsRefused(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: labels.SelectorFromSet(labels.Set{"team": "b"})}, Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, teamMap("child"))
			return err
		})
		r.create("a")
		wantOutOfScope(t, r.passes("a")[0].Err, "widen the selector")
		r.wantWrites(0)
	})
}

func TestApplyDoesNotTakeAStrangerThatItCannotSee(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: teamA().AsSelector()}, Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "k", "ours"))
			return err
		})
		ktest.Create(r.Env, configMap("m", "k", "theirs"))
		r.create("a")
		equal(t, "it is refused", errors.Is(r.passes("a")[0].Err, controller.ErrNotOwned), true)
		r.wantWrites(0)
		ktest.Delete[*corev1.ConfigMap](r.Env, "m")
		r.Advance(time.Minute)
		equal(t, "the data", r.data("m"), "map[k:ours]")
	})
}

func TestWhatIsAppliedOutsideTheSelectorIsRepairedByThePoll(t *testing.T) {
	inMemory(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: teamA().AsSelector()}, Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("m", "k", "ours"), controller.Unowned)
			return err
		})
		r.create("a")
		ktest.Delete[*corev1.ConfigMap](r.Env, "m")
		r.Advance(time.Minute)
		equal(t, "it is back", ktest.Exists[*corev1.ConfigMap](r.Env, "m"), true)
	})
}

func (r *rig) createInTeam(name string) {
	r.t.Helper()
	w := widget.New(name)
	w.Labels = teamA()
	ktest.Create(r.Env, w)
}

func TestAnObjectOutsideTheSelectorGetsNoPassWhateverNamesIt(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{Labels: teamA().AsSelector()}, mapOptions{}, Config{}, func(ctx context.Context, _ *Widget) error {
			_, _, err := r.maps.Apply(ctx, configMap("child", "k", "v"))
			return err
		})
		r.createInTeam("a")
		r.wantPasses("a", 1)
		equal(t, "passes", r.wakes(func() {
			ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = nil })
			r.editMap("child", touch)()
			r.grow("a")
			r.showOnce("a")
			r.enqueue("a")
			r.create("b")
		}), 0)
		ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = teamA() })
		r.wantPasses("a", 1)
	})
}

func TestAnObjectThatLeavesTheSelectorStillGetsCleanup(t *testing.T) {
	for _, down := range []bool{false, true} {
		inMemory(t, func(t testing.TB, r *rig) {
			var cleaned notebook
			r.startWith(widgetOptions{Labels: teamA().AsSelector()}, mapOptions{}, Config{Finalizer: notingCleanup(&cleaned)}, nothing)
			r.createInTeam("a")
			if down {
				r.Stop()
			}
			ktest.Edit(r.Env, "a", func(w *Widget) { w.Labels = nil })
			r.Advance(3 * time.Minute)
			equal(t, "early cleanups", cleaned.String(), "")
			ktest.Delete[*Widget](r.Env, "a")
			if down {
				r.Restart()
			} else {
				r.Advance(time.Minute)
			}
			equal(t, "cleanups", cleaned.String(), "a")
			equal(t, "it exists", ktest.Exists[*Widget](r.Env, "a"), false)
		})
	}
}

func TestWatchRefusesOptionsThatCannotWork(t *testing.T) {
	for _, c := range []struct {
		want    string
		options []mapOptions
	}{
		{"at most one", []mapOptions{{}, {}}},
		{"matches nothing", []mapOptions{{Labels: labels.Nothing()}}},
		{"matches nothing", []mapOptions{{Fields: fields.Nothing()}}},
		{"not valid", []mapOptions{{NamespaceLabels: labels.SelectorFromSet(labels.Set{"a b": "c"})}}},
		{"not the name of a namespace", []mapOptions{{Namespaces: []string{"a/b"}}}},
		{"not both", []mapOptions{{Namespaces: []string{"a"}, NamespaceLabels: labels.Everything()}}},
		{"no mode 9", []mapOptions{{Mode: 9}}},
		{"negative", []mapOptions{{Poll: -1}}},
		{"takes no Transform", []mapOptions{{Mode: controller.Uncached, Transform: touch}}},
	} {
		onMemorySite(t, func(s *site) {
			r := s.replica(controller.Options{})
			_, err := controller.Watch(r.Manager, corev1.AddToScheme, c.options...).List(s.Context(), controller.Query{})
			wantError(s, err, "ConfigMap", c.want)
		})
	}
}

func TestOneNamespacesWatchDoesNotRetireOurWriteToAnother(t *testing.T) {
	onBothSites(t, func(s *site) {
		slow := s.tenant(s.namespace+"-slow", "none")
		r, ctx := s.replica(controller.Options{Namespaces: []string{s.namespace, slow.namespace}}), s.Context()
		r.suffer(func(req *http.Request) (*http.Response, error) {
			if !req.URL.Query().Has("watch") || !strings.Contains(req.URL.Path, slow.namespace) {
				return nil, nil
			} else if req.URL.Query().Has("sendInitialEvents") {
				return withoutStreaming()(req)
			}
			body, silent := io.Pipe()
			context.AfterFunc(req.Context(), func() { silent.Close() })
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}, nil
		})
		widgets := r.widgets()
		r.start()
		ours := widget.New("ours")
		ours.Namespace = slow.namespace
		_, err := widgets.Create(ctx, ours)
		noError(s, err)
		slow.create("unseen")
		s.create("later")
		s.await("both", func() bool { return namesOf(widgets.List(ctx, controller.Query{})) == "later ours" })
		if s.server != nil {
			elapse(3 * time.Minute)
			equal(s, "the list after bookmarks", namesOf(widgets.List(ctx, controller.Query{})), "later ours")
		}
	})
}

func TestANewLeaderKeepsToItsScopeAndDoesNotWaitForWhatIsOptional(t *testing.T) {
	onMemorySite(t, func(s *site) {
		tenant := s.tenant("tenant", "a")
		tenant.create("a", "other")
		old := s.candidate()
		old.lead()
		r := s.candidate()
		var passes notebook
		late := controller.WatchKind(r.Manager, s.lateKind(), untypedOptions{Optional: true})
		scope := widgetOptions{NamespaceLabels: teamA().AsSelector(), Fields: fields.OneTermNotEqualSelector("metadata.name", "other"), Mode: controller.OnDemand}
		r.controlAll(scope, nil, func(ctx context.Context, w *Widget) error {
			passes.add(w.Name)
			return askingFor(late)(ctx, w)
		})
		r.start()
		noError(s, old.stop())
		s.await("the election", r.leads)
		tenant.awaitPhase("unavailable")
		s.installLateKind()
		tenant.awaitPhase("none")
		equal(s, "passes outside the scope", passes.count("other"), 0)
	})
}

func TestAChildThatLostItsLabelWhileTheControllerWasDownIsNotMadeTwice(t *testing.T) {
	onBoth(t, func(t testing.TB, r *rig) {
		r.startWith(widgetOptions{}, mapOptions{Labels: teamA().AsSelector()}, Config{}, keepThree(r))
		w := r.create("a")
		r.Stop()
		r.editMap(r.mapNames()[0], func(m *corev1.ConfigMap) { m.Labels = nil })()
		theirs := configMap("theirs")
		theirs.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w, w.GroupVersionKind())}
		ktest.Create(r.Env, theirs)
		r.Restart()
		equal(t, "objects", len(r.mapNames()), 4)
		equal(t, "labels of another controller's child", len(ktest.Get[*corev1.ConfigMap](r.Env, "theirs").Labels), 0)
	})
}
