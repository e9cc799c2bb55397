package source_test

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

func TestDeclarationsShareACacheOnlyIfTheirOptionsMeanTheSame(t *testing.T) {
	// Those in one row share a cache, and no others do.
	transformed := source.Options{Transform: func(object.Object) {}}
	rows := [][]source.Options{
		{{}, {Namespaces: []string{"b", "a", "b"}}, {Labels: labels.Everything()}, {Fields: fields.Everything()}, {Poll: time.Minute}},
		{{Namespaces: []string{""}}, {Namespaces: []string{"a", ""}}},
		{{Namespaces: []string{"a"}}},
		{{NamespaceLabels: labels.Everything()}},
		{{NamespaceLabels: appX}},
		{{Labels: appX}, {Labels: labels.Set{"app": "x"}.AsSelector()}},
		{{Fields: namedIn}},
		{{Mode: source.MetadataOnly}}, {{Mode: source.OnDemand}}, {{Mode: source.Uncached}},
		{{KeepManagedFields: true}}, {{Optional: true}}, {{Poll: time.Hour}}, {{Unsharded: true}},
		{transformed}, {transformed},
	}
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		set, rowOf := &source.Set{Client: r.Client, Namespaces: []string{"a", "b"}}, map[*source.Source]int{}
		for i, row := range rows {
			for j, opts := range row {
				s, err := rig.Declare[*widget.Widget](set, opts)
				r.OK(err)
				if other, shared := rowOf[s]; shared != (j > 0) || shared && other != i {
					t.Errorf("row %d, item %d: shared is %t, with row %d", i, j, shared, other)
				}
				rowOf[s] = i
			}
		}
	})
}

func TestOptionsThatCannotWorkAreRefused(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		for _, c := range []struct {
			opts source.Options
			want string
		}{
			{source.Options{Labels: labels.Nothing()}, "matches nothing"},
			{source.Options{Fields: fields.Nothing()}, "matches nothing"},
			{source.Options{Labels: labels.SelectorFromValidatedSet(labels.Set{"a b": "c"})}, "is not valid"},
			{source.Options{Mode: source.Uncached + 1}, "no mode"},
			{source.Options{Poll: -1}, "must not be negative"},
			{source.Options{Namespaces: []string{"a,b"}}, "not the name of a namespace"},
			{source.Options{Namespaces: []string{"a"}, NamespaceLabels: appX}, "not both"},
			{source.Options{Mode: source.Uncached, Transform: func(object.Object) {}}, "takes no Transform"},
		} {
			_, err := rig.Declare[*widget.Widget](r.Sources, c.opts)
			rig.Says(t, err, c.want)
		}
	})
}

func TestACacheServesUntilItsLastUserReleasesIt(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		first, second := rig.Watch[*widget.Widget](r, source.Options{}), rig.Watch[*widget.Widget](r, source.Options{})
		first.Source.Release()
		r.Widget("a")
		rig.Equal(t, "answer", get(t.Context(), second.Reader, "a"), "full")
		second.Source.Release()
		rig.Says(t, second.Source.Ready(t.Context(), ""), "was closed")
		rig.Equal(t, "Sources", len(r.Sources.All()), 0)
	})
}
