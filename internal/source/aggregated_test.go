package source_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

var withOddVersions = map[string]quirks{
	"no version of a list":     {listVersion: noVersion},
	"no versions":              {listVersion: noVersion, objectVersion: noVersion},
	"no versions, streamed":    {listVersion: noVersion, objectVersion: noVersion, streams: served},
	"no versions, plain JSON":  {listVersion: noVersion, objectVersion: noVersion, plainJSON: true},
	"opaque versions":          {listVersion: opaqueVersion, objectVersion: opaqueVersion},
	"one version of all lists": {listVersion: func(int) string { return "1" }},
	"no UIDs":                  {noUIDs: true},
}

func inBubble(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// contents returns the name and the revision of each object that a List finds.
func contents(t *testing.T, s *source.Source) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	reader := source.Reader{Source: s}
	entries, err := reader.List(ctx, "", nil)
	check(t, err)
	entries, err = reader.Loaded(ctx, entries)
	check(t, err)
	var words []string
	for _, e := range entries {
		words = append(words, fmt.Sprint(e.Object.GetName(), e.Object.(*unstructured.Unstructured).Object["revision"]))
	}
	return fmt.Sprint(words)
}

func TestANewLeaderCatchesUpWithAServerWhoseVersionsCannotBeCompared(t *testing.T) {
	for name, q := range withOddVersions {
		inBubble(t, name, func(t *testing.T) {
			x := newExtension(q, "a", "b", "c")
			set, s := x.start(t, source.Options{})
			synctest.Wait()
			x.locked(func() { x.lagging = true })
			x.put("a")
			x.remove("b")
			t.Cleanup(set.CatchUp(t.Context(), nil))
			rig.Equal(t, "objects", contents(t, s), "[a14 c13]")
		})
	}
}

func TestAServerWithOnlyPlainJSONServesEveryModeAndANewLeader(t *testing.T) {
	for mode, want := range map[source.Mode]string{source.Full: "[a11]", source.OnDemand: "[a11]", source.MetadataOnly: "[a<nil>]"} {
		inBubble(t, fmt.Sprint(mode), func(t *testing.T) {
			x := newExtension(quirks{plainJSON: true}, "a", "b")
			set, s := x.start(t, source.Options{Mode: mode})
			x.locked(func() { x.lagging = true })
			x.remove("b")
			t.Cleanup(set.CatchUp(t.Context(), nil))
			rig.Equal(t, "objects", contents(t, s), want)
		})
	}
}

func TestAnEditShowsEvenIfObjectsHaveNoResourceVersion(t *testing.T) {
	for _, mode := range []source.Mode{source.Full, source.OnDemand} {
		inBubble(t, fmt.Sprint(mode), func(t *testing.T) {
			x := newExtension(withOddVersions["no versions"], "a")
			_, s := x.start(t, source.Options{Mode: mode})
			synctest.Wait()
			rig.Equal(t, "objects", contents(t, s), "[a11]")
			var edits atomic.Int64
			defer s.Store.Listen(nil, func(c cache.Change) {
				if (&cache.Predicate{}).Applies(c) {
					edits.Add(1)
				}
			})()
			x.put("a")
			synctest.Wait()
			rig.Equal(t, "objects", contents(t, s), "[a12]")
			rig.Equal(t, "edits for a predicate to judge", edits.Load(), 1)
		})
	}
}

func TestAWatchWithNoVersionToResumeFromMissesNoDeletionAndRepeatsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExtension(withOddVersions["no versions"], "a", "b")
		_, s := x.start(t, source.Options{})
		var changes atomic.Int64
		defer s.Store.Listen(nil, func(cache.Change) { changes.Add(1) })()
		rig.Advance(11 * time.Minute) // Past the watch's timeout, so that its end is no break.
		x.locked(func() { x.lagging = true })
		x.remove("b")
		x.endWatches()
		rig.Advance(time.Second)
		rig.Equal(t, "objects", contents(t, s), "[a11]")
		rig.Equal(t, "changes", changes.Load(), 1)
	})
}

func TestAStreamingListThatNeverEndsGivesWayToAPlainOne(t *testing.T) {
	for name, c := range map[string]struct {
		streams streaming
		// busy is called every second.
		busy  func(x *extension, second int)
		lists int
	}{
		"it ends":           {served, func(*extension, int) {}, 0},
		"it falls silent":   {ignored, func(*extension, int) {}, 1},
		"it is closed":      {ignoredAndClosed, func(*extension, int) {}, 1},
		"edits keep coming": {ignored, func(x *extension, _ int) { x.put("a") }, 1},
		"adds keep coming":  {ignored, func(x *extension, second int) { x.put(fmt.Sprint("n", second)) }, 1},
	} {
		inBubble(t, name, func(t *testing.T) {
			x := newExtension(quirks{streams: c.streams}, "a")
			set := x.connect(t)
			s := declare(t, set, 0, source.Options{})
			t.Cleanup(set.Start(t.Context()))
			for second := range 8 {
				rig.Advance(time.Second)
				c.busy(x, second)
			}
			synctest.Wait()
			rig.Equal(t, "synced", s.Health.IsSynced(), true)
			rig.Equal(t, "objects", s.Store.Len(), len(x.objects))
			rig.Advance(time.Minute)
			rig.Equal(t, "plain lists", x.lists, c.lists)
		})
	}
}

func TestJSONThatIsNoListDoesNotPassForAnEmptyOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExtension(quirks{})
		_, s := x.start(t, source.Options{Mode: source.Uncached})
		for answer, want := range map[string]string{`{"message":"log in"}`: "not a list", `{"items":[]}`: "", `{"kind":"Kind0List"}`: ""} {
			x.answer = answer
			_, err := source.Reader{Source: s}.List(t.Context(), "", nil)
			rig.Says(t, err, want)
			rig.Says(t, s.EachMetadata(t.Context(), "", func(*cache.Entry) {}), want)
		}
	})
}

func TestWhatTheServerSelectsByAFieldOfItsOwnIsInScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, s := newExtension(quirks{}, "a").start(t, source.Options{Mode: source.OnDemand, Fields: fields.OneTermEqualSelector("computed", "yes")})
		rig.Equal(t, "objects", contents(t, s), "[a11]")
	})
}
