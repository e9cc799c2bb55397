package controller_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
)

func TestAnObjectIsServedWhateverItsLabelSays(t *testing.T) {
	onBothSites(t, func(s *site) {
		f := s.fleet(2)
		var gone notebook
		f.config.OnGone = func(_ context.Context, w *Widget) { gone.add(w.Name) }
		own := f.grow(2)
		right := f.layout().Value(own.held()[0])
		wrong := f.layout().Value(1 - own.held()[0])
		for i, value := range []string{wrong, "1-of-7", "junk"} {
			name := f.nameOn(own, fmt.Sprint("w", i, "-"))
			copied := bareObject("Widget", name)
			copied.SetLabels(map[string]string{shardLabel: value})
			_, err := f.widgets().Create(f.Context(), copied, metav1.CreateOptions{})
			noError(s, err)
			f.awaitSize(name, 1)
			equal(s, "the label of a copy", f.get(name).Labels[shardLabel], right)

			f.label(name, shardLabel, value)
			f.resize(name, 2)
			f.awaitSize(name, 2)
			f.await("the label to be right again", func() bool { return f.get(name).Labels[shardLabel] == right })
		}
		equal(s, "passes on the wrong replica", f.passes.count("r0 "), 0)
		equal(s, "calls of OnGone", gone.String(), "")
	})
}

func TestAChildWithAWrongLabelIsNotMadeASecondTime(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		f.during = func(ctx context.Context, m *member, _ *Widget) error {
			owned, err := m.maps.Owned(ctx)
			for _, child := range owned {
				if child.GenerateName != "" {
					return nil
				}
			}
			if err == nil {
				_, err = m.maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "zz-"}})
			}
			return err
		}
		own := f.grow(2)
		name := f.nameOn(own, "w")
		f.create(name)
		elapse(time.Second)
		maps := f.core.ConfigMaps(f.namespace)
		children := func() []corev1.ConfigMap {
			list, err := maps.List(f.Context(), metav1.ListOptions{LabelSelector: ownerShardLabel + "=" + f.layout().Value(f.shardOf(name))})
			noError(f, err)
			return list.Items
		}
		generated := children()[1].Name
		mislabel := func() {
			_, err := maps.Patch(f.Context(), generated, types.MergePatchType, labelPatch(ownerShardLabel, f.layout().Value(1-f.shardOf(name))), metav1.PatchOptions{})
			noError(f, err)
			elapse(time.Second)
		}
		// Either replica can mend it alone.
		for _, deaf := range f.members {
			catchUp := deaf.lag()
			mislabel()
			equal(f, "children with the right label, while "+deaf.name+" hears nothing", len(children()), 2)
			catchUp()
			elapse(time.Second)
		}
		equal(f, "creates", own.requests.count("POST", "/configmaps"), 1)
	})
}

func TestAnObjectOfAnotherShardIsFoundAndFollowed(t *testing.T) {
	onBothSites(t, func(s *site) {
		f := s.fleet(2)
		var seen notebook
		var there string
		reader := f.prepare()
		other := f.prepare()
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if m != reader {
				return nil
			}
			peer, peerErr := m.widgets.Get(ctx, w.Namespace, there)
			child, childErr := m.maps.Get(ctx, w.Namespace, there)
			if apierrors.IsNotFound(peerErr) || apierrors.IsNotFound(childErr) {
				seen.add("none")
				return nil
			} else if err := errors.Join(peerErr, childErr); err != nil {
				return err
			}
			seen.add(peer.Spec.Size, child.Data["size"])
			return nil
		}
		reader.launch()
		other.launch()
		f.awaitBalance()
		there = f.nameOn(other, "there")
		here := f.nameOn(reader, "here")
		f.create(there)
		f.awaitSize(there, 1)
		f.await("the child to leave the reader's cache", func() bool {
			return reader.requests.count("/configmaps?", "notin") > 0 && reader.cached("ConfigMap") == 0
		})
		f.create(here)
		f.awaitSize(here, 1)
		equal(s, "misses", seen.count("none"), 0)
		equal(s, "objects in the reader's caches", reader.cached("Widget")+reader.cached("ConfigMap"), 2)
		if s.server == nil {
			return
		}
		f.resize(there, 2)
		elapse(time.Minute)
		equal(s, "after a poll", seen.count("2 2"), 1)
		noError(s, f.widgets().Delete(f.Context(), there, metav1.DeleteOptions{}))
		elapse(time.Minute)
		equal(s, "after a deletion", seen.count("none"), 1)
		f.create(there)
		f.resize(there, 3)
		elapse(time.Minute)
		equal(s, "after a \"none\"", seen.count("3 3"), 1)
	})
}

func TestAKindThatIsListedOrIndexedBecomesWhole(t *testing.T) {
	for _, read := range []string{"list", "index"} {
		onFleet(t, 2, func(f *fleet) {
			var counts notebook
			reader := f.grow(2)
			f.createMany(10)
			elapse(time.Second)
			index := controller.NewIndex(reader.maps, func(*corev1.ConfigMap) []string { return []string{"all"} })
			name := f.nameOn(reader, "reader")
			f.during = func(ctx context.Context, m *member, w *Widget) (err error) {
				var all []*corev1.ConfigMap
				if w.Name == name && read == "list" {
					all, err = m.maps.List(ctx, controller.Query{Namespace: w.Namespace})
				} else if w.Name == name {
					all, err = index.Lookup(ctx, "all")
				}
				counts.add(w.Name, len(all), err)
				return err
			}
			f.create(name)
			elapse(time.Second)
			equal(f, read+": the first answer", counts.with(name)[0], name+" 10 <nil>")
			f.create(f.nameOn(f.members[0], "more"))
			elapse(time.Second)
			equal(f, read+": woken by another shard's child", counts.count(name+" 12 "), 1)
			equal(f, "it says so", reader.logs.count("Caching the whole kind", "ConfigMap"), 1)
			equal(f, "the other still has a share", f.members[0].cached("ConfigMap") < 12, true)
		})
	}
}

func TestAReaderOfNoneIsNotForgottenWhenAKindTurnsOutToHaveChildren(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		var found notebook
		reader := f.grow(2)
		here, first, second := f.nameOn(reader, "here"), f.nameOn(f.members[0], "first"), f.nameOn(f.members[0], "second")
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if w.Name != here {
				return nil
			}
			if _, err := m.maps.Get(ctx, w.Namespace, second); err == nil {
				found.add(second)
			}
			return errors.Permanent(errors.New("it makes no child, whose events would wake it"))
		}
		for _, name := range []string{here, first, second} {
			f.create(name)
			elapse(time.Second)
		}
		f.resize(second, 2)
		elapse(time.Minute)
		equal(f, "found", found.count() > 0, true)
	})
}

func TestApplyRefusesAChildOfAnotherShardUntilItGoes(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		var results notebook
		second := f.grow(2)
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			_, _, err := m.maps.Apply(ctx, configMap("contested"))
			results.add(w.Name, errors.Is(err, controller.ErrNotOwned))
			return err
		}
		a, b := f.nameOn(f.members[0], "a"), f.nameOn(second, "b")
		f.create(a)
		elapse(time.Second)
		f.create(b)
		elapse(time.Second)
		equal(f, "the second was refused", results.count(b+" true") > 0 && results.count(b+" false") == 0, true)
		noError(f, f.widgets().Delete(f.Context(), a, metav1.DeleteOptions{}))
		elapse(time.Minute)
		equal(f, "the owner afterwards", f.child("contested").OwnerReferences[0].Name, b)
	})
}

func TestAKindOfBothChildrenAndObjectsIsWhole(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		var sizes notebook
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			if strings.HasSuffix(w.Name, "-part") {
				return nil
			}
			part := widget.New(w.Name + "-part")
			part.Spec.Size = w.Spec.Size
			_, _, err := m.widgets.Apply(ctx, part)
			owned, ownedErr := m.widgets.Owned(ctx)
			if len(owned) != 1 {
				f.Errorf("%s owns %d Widgets", w.Name, len(owned))
			} else if owned[0].Status.Size == w.Spec.Size {
				sizes.add(w.Name + ";")
			}
			return errors.Join(err, ownedErr)
		}
		f.grow(2)
		f.createMany(10)
		elapse(2 * time.Second)
		for i := range 10 {
			equal(f, "the owner saw its part's status", sizes.count(fmt.Sprint("w", i, ";")) > 0, true)
		}
	})
}

func TestByNamespaceAListOfTheOwnNamespaceNeedsOnlyTheShare(t *testing.T) {
	onFleet(t, 4, func(f *fleet) {
		var counts notebook
		f.options.ShardByNamespace = true
		f.during = func(ctx context.Context, m *member, w *Widget) error {
			peers, err := m.widgets.List(ctx, controller.Query{Namespace: w.Namespace})
			maps, mapsErr := m.maps.List(ctx, controller.Query{Namespace: w.Namespace})
			_, missing := m.maps.Get(ctx, w.Namespace, "absent")
			counts.add(m.name, len(peers), len(maps), apierrors.IsNotFound(missing))
			return errors.Join(err, mapsErr)
		}
		f.grow(2)
		f.createMany(10)
		elapse(time.Second)
		busy, idle := f.members[0], f.members[1]
		if counts.count(busy.name) == 0 {
			busy, idle = idle, busy
		}
		equal(f, "passes that saw all", counts.count("10 10 true") >= 10, true)
		equal(f, "passes and objects on the other", counts.count(idle.name)+idle.cached("Widget")+idle.cached("ConfigMap"), 0)
		passes := counts.count()
		elapse(5 * time.Minute)
		equal(f, "whole kinds, and polls", busy.logs.count("whole kind")+counts.count()-passes, 0)
	})
}

func TestAnUnshardedKindIsWholeAndGetsNoLabel(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		for range 2 {
			m := f.prepare()
			m.maps.Close()
			m.maps = controller.Watch(m.Manager, corev1.AddToScheme, controller.WatchOptions[*corev1.ConfigMap]{Unsharded: true})
			m.launch()
		}
		f.createMany(10)
		f.awaitAll(10, 1)
		elapse(time.Second)
		equal(f, "cached", fmt.Sprint(f.members[0].cached("ConfigMap"), f.members[1].cached("ConfigMap")), "10 10")
		equal(f, "labels", len(f.child("w0").Labels), 0)
	})
}

func TestObjectsThatCannotBeLabelledAreServedByOneReplicaEach(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		f.config = Config{}
		for range 2 {
			m := f.prepare()
			m.suffer(func(req *http.Request) (*http.Response, error) {
				if req.Method == http.MethodPatch && strings.Contains(req.URL.Path, "/widgets/") && !strings.HasSuffix(req.URL.Path, "/status") {
					return refusing(http.StatusForbidden, "not allowed")(req)
				}
				return nil, nil
			})
			m.launch()
		}
		f.awaitBalance()
		f.createMany(10)
		f.awaitAll(10, 1)
		a, b := f.members[0], f.members[1]
		equal(f, "objects in both caches", a.cached("Widget")+b.cached("Widget"), 10)
		equal(f, "lines that say so", a.logs.count("Cannot label"), 1)
	})
}

func TestAKindThatIsRefusedKeepsNoShardFromStarting(t *testing.T) {
	onFleet(t, 2, func(f *fleet) {
		heir := f.prepare()
		gizmos := controller.Watch[*widget.Gizmo](heir.Manager, widget.AddToScheme)
		heir.launch()
		leaving := f.grow(1)
		heir.suffer(forbidding("list").at("/gizmos"))
		noError(f, leaving.stop())
		f.awaitBalance()
		_, err := gizmos.Get(f.Context(), "", "g")
		equal(f, "a read of the kind that is behind is refused", errors.Is(err, controller.ErrUnavailable), true)
		heir.mend()
		elapse(time.Minute)
		_, err = gizmos.Get(f.Context(), "", "g")
		equal(f, "and answered later", apierrors.IsNotFound(err), true)
	})
}
