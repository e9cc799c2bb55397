package source_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/kind"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/shard"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

var firstShard = shard.Set{}.With(0, true)

// sharded returns the Widgets of a replica that reconciles them, and holds the first of two shards.
func sharded(t *testing.T, r *rig.Rig, byNamespace bool) (*shard.Layout, kind.Kind) {
	layout, err := shard.NewLayout("lease", 2, byNamespace)
	r.OK(err)
	r.Sources.Layout, r.Sources.Mislabelled = layout, func(*source.Source, object.Key) {}
	k := rig.Watch[*widget.Widget](r, source.Options{})
	k.Source.Shards.MarkPrimary()
	r.Sources.Hold(t.Context(), firstShard, firstShard)
	synctest.Wait()
	return layout, k
}

func cached(k kind.Kind) string { return names(k.Source.Store.List("", nil, cache.Interest{})) }

func TestAReconciledKindCachesTheHeldShardsWithOrWithoutALabel(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		layout, k := sharded(t, r, false)
		var in [2]string
		for i, prefix := range []string{"a", "b"} {
			in[i] = r.Widget(rig.NameIn(layout, i, prefix+"-bare")).Name + " " +
				r.Widget(rig.NameIn(layout, i, prefix+"-labelled"), layout.ObjectLabel, layout.Value(i)).Name
		}
		rig.Equal(t, "cached", cached(k), in[0])

		second := shard.Set{}.With(1, true)
		r.Sources.Hold(t.Context(), firstShard.Plus(second), second)
		rig.Equal(t, "cached as soon as a gain returns", cached(k), in[0]+" "+in[1])
		e := k.Source.Peek(key(rig.NameIn(layout, 1, "b-labelled")))
		rig.Equal(t, "labels that reads return", len(e.Object.GetLabels()), 0)
		rig.Equal(t, "shard", e.Shard, "1-of-2")

		r.Sources.Hold(t.Context(), second, shard.Set{})
		synctest.Wait()
		rig.Equal(t, "cached after a loss", cached(k), in[1])
	})
}

func TestAGetInAnotherShardPollsAndAListCachesAllShards(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		layout, k := sharded(t, r, false)
		ours, theirs := r.Widget(rig.NameIn(layout, 0, "a")), r.Widget(rig.NameIn(layout, 1, "b"))
		for name, want := range map[string]struct {
			answer string
			polls  bool
		}{
			theirs.Name:                     {"full", true},
			rig.NameIn(layout, 1, "absent"): {"none", true},
			rig.NameIn(layout, 0, "absent"): {"none", false},
		} {
			p := r.Pass(k, ours)
			p.Shard = &shard.ID{Layout: layout}
			rig.Equal(t, name, get(p.Ctx, k.Reader, name), want.answer)
			rig.Equal(t, name+" polls", p.Notes().Poll > 0, want.polls)
		}
		rig.Equal(t, "split after the gets", k.Source.Shards.Split(), true)

		entries, err := k.Reader.List(t.Context(), "", nil)
		r.OK(err)
		rig.Equal(t, "listed", names(entries), ours.Name+" "+theirs.Name)
		rig.Equal(t, "split after the list", k.Source.Shards.Split(), false)
	})
}

func TestAnotherKindIsCachedWholeUntilItShowsAChildsLabel(t *testing.T) {
	for _, unsharded := range []bool{false, true} {
		rig.Run(t, fmt.Sprint("Unsharded ", unsharded), func(t *testing.T, r *rig.Rig) {
			layout, _ := sharded(t, r, false)
			k := rig.Watch[*corev1.ConfigMap](r, source.Options{Unsharded: unsharded})
			rig.Create(r, "user", &corev1.ConfigMap{ObjectMeta: rig.Meta("plain")})
			rig.Equal(t, "split", k.Source.Shards.Split(), false)
			for i, name := range []string{"ours", "theirs"} {
				rig.Create(r, "user", &corev1.ConfigMap{ObjectMeta: rig.Meta(name, layout.OwnerLabel, layout.Value(i))})
			}
			rig.Equal(t, "cached", cached(k), map[bool]string{false: "ours plain", true: "ours plain theirs"}[unsharded])
		})
	}
}

func TestOnlyALabelThatHidesAnObjectFromItsShardIsCorrected(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		layout, k := sharded(t, r, false)
		widgets, configMaps := k.Source.Shards, rig.Watch[*corev1.ConfigMap](r, source.Options{}).Source.Shards
		own := &widget.Widget{ObjectMeta: rig.Meta(rig.NameIn(layout, 0, "a"))}
		childOf := func(kind string) object.Object {
			child := &corev1.ConfigMap{ObjectMeta: rig.Meta(rig.NameIn(layout, 1, "child"))}
			child.OwnerReferences = append(child.OwnerReferences, *metav1.NewControllerRef(own, widget.GroupVersion.WithKind(kind)))
			return child
		}
		for name, c := range map[string]struct{ got, want map[string]*string }{
			"right":                      {widgets.Correction(&cache.Entry{Object: own, Shard: "0-of-2"}), nil},
			"none":                       {widgets.Correction(&cache.Entry{Object: own}), nil},
			"of another layout":          {widgets.Correction(&cache.Entry{Object: own, Shard: "1-of-4"}), nil},
			"wrong":                      {widgets.Correction(&cache.Entry{Object: own, Shard: "1-of-2"}), map[string]*string{layout.ObjectLabel: new("0-of-2")}},
			"a child's, right":           {configMaps.Correction(&cache.Entry{Object: childOf("Widget"), OwnerShard: "0-of-2"}), nil},
			"a child's, wrong":           {configMaps.Correction(&cache.Entry{Object: childOf("Widget"), OwnerShard: "1-of-2"}), map[string]*string{layout.OwnerLabel: new("0-of-2")}},
			"another controller's child": {configMaps.Correction(&cache.Entry{Object: childOf("Gizmo"), OwnerShard: "1-of-2"}), nil},
		} {
			rig.Equal(t, name, c.got, c.want)
		}
	})
	rig.Run(t, "by namespace a child's is removed", func(t *testing.T, r *rig.Rig) {
		layout, _ := sharded(t, r, true)
		child := &cache.Entry{Object: &corev1.ConfigMap{ObjectMeta: rig.Meta("child")}, OwnerShard: layout.Value(1 - layout.Of(key("child")))}
		rig.Equal(t, "correction", rig.Watch[*corev1.ConfigMap](r, source.Options{}).Source.Shards.Correction(child), map[string]*string{layout.OwnerLabel: nil})
	})
}
