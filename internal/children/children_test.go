package children_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

const remoteFinalizer = "configmaps.children.evenkeel.dev/ours"

// family is a Widget whose children are ConfigMaps.
type family struct {
	*rig.Rig
	children.Children
	widgets kind.Kind
	owner   *widget.Widget
}

func newFamily(r *rig.Rig, opts source.Options) family {
	return family{r, children.Of(rig.Watch[*corev1.ConfigMap](r, opts)), rig.Watch[*widget.Widget](r, source.Options{}), r.Widget("owner")}
}

func (f family) pass() *rig.Pass { return f.Pass(f.widgets, f.owner) }

func (f family) owned(p *rig.Pass) (names []string) {
	objs, err := f.Owned(p.Ctx)
	f.OK(err)
	for _, obj := range objs {
		names = append(names, obj.GetName())
	}
	slices.Sort(names)
	return names
}

// configMap returns one with a controller reference to each of the given Widgets.
func configMap(name string, controllers ...*widget.Widget) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: rig.Meta(name)}
	for _, w := range controllers {
		m.OwnerReferences = append(m.OwnerReferences, *metav1.NewControllerRef(w, widget.GroupVersion.WithKind("Widget")))
	}
	return m
}

// far returns a ConfigMap outside the owner's namespace.
func far(name string, pairs ...string) *corev1.ConfigMap {
	m := &corev1.ConfigMap{ObjectMeta: rig.Meta(name, pairs...)}
	m.Namespace = "kube-system"
	return m
}

func (f family) create(p *rig.Pass, m *corev1.ConfigMap, relation children.Relation) error {
	_, err := f.Create(p.Ctx, m, relation)
	return err
}

func TestAChildHasAControllerReferenceOrAnOwnerLabelThatThisControllerWrote(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{})
		r.OK(f.create(f.pass(), configMap("created"), children.Relation{}))
		r.OK(f.create(f.pass(), configMap("unowned"), children.Relation{Unowned: true}))
		rig.Equal(t, "finalizers without a remote child", rig.Stored(r, f.owner).Finalizers, nil)
		r.OK(f.create(f.pass(), far("remote"), children.Relation{Remote: true}))
		rig.Equal(t, "finalizers", rig.Stored(r, f.owner).Finalizers, []string{remoteFinalizer})

		rig.Create(r, "other", configMap("referring", f.owner))
		rig.Create(r, "other", configMap("siblings", r.Widget("sibling")))
		rig.Create(r, "other", far("copied", object.OwnerLabel, string(f.owner.UID)))
		rig.Create(r, "earlier", far("inherited", object.OwnerLabel, string(f.owner.UID)))
		notController := configMap("not-controlled", f.owner)
		notController.OwnerReferences[0].Controller = nil
		rig.Create(r, rig.Controller, notController)

		p := f.pass()
		p.Inherit = []string{"earlier"}
		rig.Equal(t, "children", f.owned(p), []string{"created", "inherited", "referring", "remote"})
		p.Orphaning = true
		rig.Equal(t, "children in an orphaning delete", f.owned(p), nil)
	})
}

func TestWhatCannotBeAChildIsRefusedForGood(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{Labels: labels.SelectorFromSet(labels.Set{"app": "x"})})
		elsewhere := f.pass()
		elsewhere.Client = nil
		for want, err := range map[string]error{
			"controller.Remote":             f.create(f.pass(), far("a"), children.Relation{}),
			"names Widget sibling":          f.create(f.pass(), configMap("b", r.Widget("sibling")), children.Relation{}),
			"declared on another Manager":   f.create(elsewhere, configMap("c"), children.Relation{}),
			"Create takes no existing":      f.create(f.pass(), configMap("d"), children.Relation{Adopt: true}),
			"Owned and Prune would miss it": f.create(f.pass(), &corev1.ConfigMap{ObjectMeta: rig.Meta("e", "app", "y")}, children.Relation{}),
		} {
			rig.Says(t, err, want)
			rig.Equal(t, want+": retried", errors.Classify(err).Retries(), false)
		}
	})
}

func TestOnlyAnObjectWithNoControllerCanBeAdopted(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{})
		terminating := configMap("terminating")
		terminating.DeletionTimestamp = new(metav1.Now())
		formerChildOf := func(name string) *corev1.ConfigMap {
			m := far("of-"+name, object.OwnerLabel, "another-uid")
			m.Annotations = map[string]string{object.OwnerAnnotation: "Widget.test.example.com default/" + name}
			return m
		}
		for m, want := range map[*corev1.ConfigMap]struct{ plain, adopting bool }{
			configMap("ours", f.owner):               {true, true},
			configMap("free"):                        {false, true},
			configMap("theirs", r.Widget("sibling")): {false, false},
			terminating:                              {false, false},
			formerChildOf("owner"):                   {false, true}, // A restore gave the owner a new UID.
			formerChildOf("sibling"):                 {false, false},
		} {
			for adopt, allowed := range map[bool]bool{false: want.plain, true: want.adopting} {
				p := f.pass()
				err := f.Claim(p.Ctx, p.Pass, object.KeyOf(m), &cache.Entry{Object: m}, children.Relation{Adopt: adopt, Remote: true})
				if allowed && err != nil || !allowed && !errors.Is(err, children.ErrNotOwned) {
					t.Errorf("%s with Adopt %t: got %v, want allowed %t", m.Name, adopt, err, allowed)
				}
			}
		}
	})
}

func TestADeletedOwnerThatHadChildrenGetsNoMoreEvenIfItsWatchLags(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{})
		r.Lag()
		rig.Delete(r, f.owner, "")
		p := f.pass()
		p.AsOwner.HadChildren = true
		rig.Says(t, f.create(p, configMap("a"), children.Relation{}), pass.ErrOwnerGone.Error())
	})
}

func TestAChildThatASelectorHidesGetsItsLabelBackIfThisControllerWroteIt(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{Labels: labels.SelectorFromSet(labels.Set{"app": "x"})})
		rig.Create(r, rig.Controller, configMap("hidden", f.owner))
		theirs := rig.Create(r, "other", configMap("theirs", f.owner))
		rig.Equal(t, "children", f.owned(f.pass()), []string{"hidden"})
		rig.Equal(t, "another controller's child", rig.Stored(r, theirs), theirs)
	})
}

func TestPruneDeletesOnlyTheAppliedChildrenThatThePassDidNotKeep(t *testing.T) {
	all := []string{"applied", "created", "foreign", "inherited", "kept"}
	for name, c := range map[string]struct {
		during  func(*rig.Pass)
		pruned  []string
		failure string
	}{
		"plainly":                        {during: func(*rig.Pass) {}, pruned: []string{"applied"}},
		"with an earlier manager":        {during: func(p *rig.Pass) { p.Inherit = []string{"earlier"} }, pruned: []string{"applied", "inherited"}},
		"after an incomplete read":       {during: func(p *rig.Pass) { p.Missed(errors.New("no access")) }, failure: "was incomplete: no access"},
		"after a failed apply":           {during: func(p *rig.Pass) { p.ApplyFailed(new("default")) }},
		"after one in an unknown place":  {during: func(p *rig.Pass) { p.ApplyFailed(nil) }},
		"after one in another namespace": {during: func(p *rig.Pass) { p.ApplyFailed(new("far")) }, pruned: []string{"applied"}},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			f := newFamily(r, source.Options{})
			rig.Apply(r, rig.Controller, configMap("applied", f.owner))
			rig.Apply(r, rig.Controller, configMap("kept", f.owner))
			rig.Apply(r, "other", configMap("foreign", f.owner))
			rig.Create(r, rig.Controller, configMap("created", f.owner))
			rig.Create(r, "earlier", configMap("inherited", f.owner))

			p := f.pass()
			c.during(p)
			r.OK(f.PruneNow(p.Ctx))
			rig.Equal(t, "children before the pass has shown which it wants", f.owned(p), all)
			f.Keep(p.Pass, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "kept"}})
			rig.Says(t, p.Prune(p.Ctx), c.failure)
			left := f.owned(p)
			rig.Equal(t, "pruned", fmt.Sprint(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(left, name) })), fmt.Sprint(c.pruned))
			rig.Equal(t, "Events", len(slices.DeleteFunc(p.Notes().Steps, func(s pass.Step) bool { return s.Name != "Pruned" })), len(c.pruned))
		})
	}
}

func TestPruneSparesAChildThatWasLetGoAfterItWasCached(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		f := newFamily(r, source.Options{})
		child, p := rig.Apply(r, rig.Controller, configMap("a", f.owner)), f.pass()
		r.Lag()
		child = rig.Patch(r, child, `{"metadata":{"ownerReferences":null}}`)
		f.Prune(p.Pass)
		r.OK(p.Prune(p.Ctx))
		rig.Equal(t, "the former child", rig.Stored(r, child), child)
	})
}

func TestFinalizeDeletesRemoteChildrenUnlessTheDeleteWasOrphaning(t *testing.T) {
	for policy, orphaning := range map[metav1.DeletionPropagation]bool{metav1.DeletePropagationBackground: false, metav1.DeletePropagationOrphan: true} {
		rig.Run(t, string(policy), func(t *testing.T, r *rig.Rig) {
			f := newFamily(r, source.Options{})
			r.OK(f.create(f.pass(), far("remote"), children.Relation{Remote: true}))
			copied := rig.Create(r, "other", far("copied", object.OwnerLabel, string(f.owner.UID)))
			rig.Delete(r, f.owner, policy) // The finalizer "orphan" comes and goes, so only managedFields can tell.

			p := f.pass()
			var err error
			p.Orphaning, err = p.AsOwner.Orphaning(p.Ctx)
			r.OK(errors.Join(err, p.AsOwner.Finalize(p.Ctx)))
			if child := rig.Stored(r, far("remote")); (child != nil) != orphaning || orphaning && len(child.Labels)+len(child.Annotations) > 0 {
				t.Errorf("the child is now %v", child)
			}
			rig.Equal(t, "an object with a copied label", rig.Stored(r, copied), copied)
		})
	}
}

func TestAFinalizerForRemoteChildrenNamesTheirResourceAndTheController(t *testing.T) {
	const current, retired = "pods.children.evenkeel.dev/shop.web", "pods.children.evenkeel.dev/old"
	f := children.Finalizers{Controller: "shop/web", User: []string{"example.com/cleanup", retired, "jobs.batch.children.evenkeel.dev/shop.web"}}
	for name, want := range map[string]struct {
		removes     bool
		forChildren string
	}{
		current:               {true, current},
		retired:               {true, current},
		"example.com/cleanup": {true, ""},
		"jobs.batch.children.evenkeel.dev/shop.web": {true, ""}, // Retired, so its children stay.
		"pods.children.evenkeel.dev/web":            {false, ""},
		"example.com/other":                         {false, ""},
	} {
		rig.Equal(t, name+": Removes", f.Removes(name), want.removes)
		rig.Equal(t, name+": ForChildren", f.Own(name), want.forChildren)
	}

	long := strings.Repeat("a", 70)
	name := children.Finalizers{Controller: long + "1", User: []string{retired}}.Own(retired)
	rig.Equal(t, "length after the slash", len(strings.TrimPrefix(name, "pods.children.evenkeel.dev/")), 63)
	rig.Equal(t, "is its controller's", children.IsFinalizerOf(name, long+"1"), true)
	rig.Equal(t, "is a similar controller's", children.IsFinalizerOf(name, long+"2"), false)
}
