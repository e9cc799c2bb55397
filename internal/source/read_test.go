package source_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

var (
	appX      = labels.SelectorFromSet(labels.Set{"app": "x"})
	namedIn   = fields.OneTermEqualSelector("metadata.name", "in")
	inDefault = source.Options{Namespaces: []string{"default"}}
)

func key(name string) object.Key {
	if name == "far" {
		return object.Key{Namespace: "kube-system", Name: name}
	}
	return object.Key{Namespace: "default", Name: name}
}

// populate stores Widget "in", which every scope here has, "out", which no selector
// matches, and "far" in another namespace. It returns a pass over something else.
func populate(r *rig.Rig) *rig.Pass {
	r.Widget("in", "app", "x")
	r.Widget("out")
	rig.Create(r, "user", &widget.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "far"}, Spec: widget.Spec{Size: 1}})
	return r.Pass(rig.Watch[*widget.Gizmo](r, source.Options{}), rig.Create(r, "user", &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}))
}

// answer sums up the result of reading a Widget.
func answer(e *cache.Entry, err error) string {
	switch {
	case errors.Is(err, source.ErrOutOfScope):
		return "out of scope"
	case err != nil:
		return err.Error()
	case e == nil:
		return "none"
	case e.Object.(*widget.Widget).Spec.Size == 0:
		return "metadata"
	}
	return "full"
}

func get(ctx context.Context, reader source.Reader, name string) string {
	e, _, err := reader.Get(ctx, key(name))
	return answer(e, err)
}

func names(entries []*cache.Entry) string {
	var all []string
	for _, e := range entries {
		all = append(all, e.Object.GetName())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func TestAGetAsksTheServerOnlyIfTheCacheCannotAnswerAndPollsOnlyIfNoWatchWouldTell(t *testing.T) {
	type outcome struct {
		answer   string
		requests int64
		polls    bool
	}
	cached, live, untracked := source.Reader{}, source.Reader{Live: true}, source.Reader{Untracked: true}
	selected := source.Options{NamespaceLabels: labels.SelectorFromSet(labels.Set{"kubernetes.io/metadata.name": "default"})}
	for name, c := range map[string]struct {
		opts   source.Options
		reader source.Reader
		want   map[string]outcome
	}{
		"Full":                {source.Options{}, cached, map[string]outcome{"in": {"full", 0, false}, "absent": {"none", 0, false}}},
		"MetadataOnly":        {source.Options{Mode: source.MetadataOnly}, cached, map[string]outcome{"in": {"metadata", 0, false}, "absent": {"none", 0, false}}},
		"MetadataOnly, live":  {source.Options{Mode: source.MetadataOnly}, live, map[string]outcome{"in": {"full", 1, false}, "absent": {"none", 1, false}}},
		"OnDemand":            {source.Options{Mode: source.OnDemand}, cached, map[string]outcome{"in": {"full", 1, false}, "absent": {"none", 0, false}}},
		"Uncached":            {source.Options{Mode: source.Uncached}, cached, map[string]outcome{"in": {"full", 1, true}, "absent": {"none", 1, true}}},
		"Uncached, untracked": {source.Options{Mode: source.Uncached}, untracked, map[string]outcome{"in": {"full", 1, false}}},
		"Labels":              {source.Options{Labels: appX}, cached, map[string]outcome{"in": {"full", 0, false}, "absent": {"none", 1, false}, "out": {"out of scope", 1, true}}},
		"Labels, live":        {source.Options{Labels: appX}, live, map[string]outcome{"in": {"full", 1, false}, "out": {"full", 1, true}}},
		"Fields":              {source.Options{Fields: namedIn}, cached, map[string]outcome{"in": {"full", 0, false}, "out": {"out of scope", 1, true}}},
		"Namespaces":          {inDefault, cached, map[string]outcome{"in": {"full", 0, false}, "far": {"out of scope", 0, false}}},
		"Namespaces, live":    {inDefault, live, map[string]outcome{"in": {"full", 1, false}, "far": {"full", 1, true}}},
		"NamespaceLabels":     {selected, cached, map[string]outcome{"in": {"full", 0, false}, "far": {"out of scope", 0, false}}},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			p := populate(r)
			c.reader.Source = rig.Watch[*widget.Widget](r, c.opts).Source
			for name, want := range c.want {
				p.Note(func(n *pass.Notes) { n.Poll = 0 })
				var got outcome
				got.requests = r.Count(func() { got.answer = get(p.Ctx, c.reader, name) }).Reads
				got.polls = p.Notes().Poll > 0
				rig.Equal(t, name, got, want)
			}
		})
	}
}

func TestAListKeepsToTheScopeWhereverItsAnswerComesFrom(t *testing.T) {
	for name, c := range map[string]struct {
		opts     source.Options
		live     bool
		want     string
		requests int64
		poll     time.Duration
	}{
		"Full":             {want: "far in out"},
		"Labels":           {opts: source.Options{Labels: appX}, want: "in"},
		"Labels, live":     {opts: source.Options{Labels: appX}, live: true, want: "in", requests: 1},
		"Fields, live":     {opts: source.Options{Fields: namedIn}, live: true, want: "in", requests: 1},
		"Namespaces":       {opts: inDefault, want: "in out"},
		"Namespaces, live": {opts: inDefault, live: true, want: "in out", requests: 1},
		"Uncached":         {opts: source.Options{Mode: source.Uncached, Poll: time.Hour}, want: "far in out", requests: 1, poll: time.Hour},
	} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			p, reader := populate(r), source.Reader{Source: rig.Watch[*widget.Widget](r, c.opts).Source, Live: c.live}
			sent := r.Count(func() {
				entries, err := reader.List(p.Ctx, "", nil)
				r.OK(err)
				rig.Equal(t, "listed", names(entries), c.want)
			})
			rig.Equal(t, "requests", sent.Reads, c.requests)
			rig.Equal(t, "poll", p.Notes().Poll, c.poll)
		})
	}
}

func TestAReadSubscribesToItsAnswerEvenIfThatIsNone(t *testing.T) {
	for name, reader := range map[string]source.Reader{"cached": {}, "live": {Live: true}, "untracked": {Untracked: true}} {
		rig.Run(t, name, func(t *testing.T, r *rig.Rig) {
			p := populate(r)
			reader.Source = rig.Watch[*widget.Widget](r, source.Options{}).Source
			get(p.Ctx, reader, "new")
			r.Widget("unrelated")
			rig.Equal(t, "woken by another object", p.Woken.Load(), false)
			r.Widget("new")
			rig.Equal(t, "woken", p.Woken.Load(), !reader.Untracked)
		})
	}
}

func TestAWriteShowsInEveryCacheOfItsKindAsTheWatchWouldStoreIt(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		erase := func(obj object.Object) { *obj.(*widget.Widget) = widget.Widget{} }
		stores := map[*source.Source]string{
			rig.Watch[*widget.Widget](r, source.Options{}).Source:                          "full",
			rig.Watch[*widget.Widget](r, source.Options{Mode: source.MetadataOnly}).Source: "metadata",
			rig.Watch[*widget.Widget](r, source.Options{Mode: source.OnDemand}).Source:     "metadata",
			rig.Watch[*widget.Widget](r, source.Options{Transform: erase}).Source:          "metadata", // It cannot erase the name.
			rig.Watch[*widget.Widget](r, source.Options{Labels: appX}).Source:              "none",
		}
		writer := rig.Watch[*widget.Widget](r, source.Options{Mode: source.Uncached})
		stores[writer.Source] = "none"
		r.Widget("watched")
		r.Lag()
		_, err := writer.Create(t.Context(), &widget.Widget{ObjectMeta: rig.Meta("written"), Spec: widget.Spec{Size: 1}}, nil)
		r.OK(err)
		for s, want := range stores {
			for _, name := range []string{"watched", "written"} {
				rig.Equal(t, fmt.Sprintf("%s with %+v", name, s.Options), answer(s.Peek(key(name)), nil), want)
			}
		}
	})
}

func TestOnDemandFetchesEachVersionOnce(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		p, w, k := populate(r), r.Widget("a"), rig.Watch[*widget.Widget](r, source.Options{Mode: source.OnDemand})
		twice := func() { get(p.Ctx, k.Reader, "a"); get(p.Ctx, k.Reader, "a") }
		rig.Equal(t, "requests", r.Count(twice).Reads, 1)
		rig.Patch(r, w, `{"spec":{"size":2}}`)
		rig.Equal(t, "requests after an edit", r.Count(twice).Reads, 1)
	})
}

func TestAfterAWriteWithAnUnknownOutcomeTheNextReadAsksTheServer(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k := rig.Watch[*widget.Widget](r, source.Options{})
		r.Lag()
		r.LoseResponses = true
		_, err := k.Create(t.Context(), &widget.Widget{ObjectMeta: rig.Meta("a"), Spec: widget.Spec{Size: 1}}, nil)
		rig.Says(t, err, "EOF")
		for _, want := range []int64{1, 0} {
			rig.Equal(t, "requests", r.Count(func() { rig.Equal(t, "answer", get(t.Context(), k.Reader, "a"), "full") }).Reads, want)
		}
	})
}

func TestANewLeadersReadsWaitForALaggingWatch(t *testing.T) {
	rig.Test(t, func(t *testing.T, r *rig.Rig) {
		k := rig.Watch[*widget.Widget](r, source.Options{})
		resume := r.Lag()
		r.Widget("a")
		defer r.Sources.CatchUp(t.Context(), nil)()
		read := make(chan string, 1)
		go func() { read <- get(t.Context(), k.Reader, "a") }()
		rig.Advance(time.Second)
		resume()
		rig.Equal(t, "answer", <-read, "full")
	})
}
