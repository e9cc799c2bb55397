package app

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/loop"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

func TestDebugPageTellsWhyAnObjectIsStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		apply := applyChild(r)
		r.add(Config{Claims: func(w *Widget) bool { return w.Name != "theirs" }}, func(ctx context.Context, w *Widget) error {
			if err := apply(ctx, w); err != nil || w.Name != "stuck" {
				return err
			}
			return errors.RequeueAfter(errors.New("the bank is closed"), time.Hour)
		})
		r.run()
		r.create("stuck", "fine", "theirs")
		time.Sleep(70 * time.Minute)

		r.want(debugPath+"?name=default/stuck", http.StatusOK,
			`"cause": "Widget default/stuck created"`, `"cause": "requeue-after"`, `"kind": "ConfigMap"`, `"write": true`, `"note": "unchanged"`,
			`"error": "the bank is closed"`, `"nextPass": "2000-01-01T02:00:00Z"`, "next pass in 50m0s")
		r.want(debugPath+"?name=stuck&format=html", http.StatusOK, "the bank is closed", "<b>apply</b> ConfigMap default/stuck", "next pass in 50m0s")
		r.want(debugPath+"?name=theirs", http.StatusOK, "not claimed by this controller")
		r.want(debugPath+"?name=stuck&namespace=other", http.StatusOK, `"objects": []`)
		r.want(debugPath+"?controller=gadget", http.StatusNotFound, "there are widget")
		r.want(debugPath+"?format=xml", http.StatusBadRequest, "html or json")

		r.create("newer")
		if _, body := r.get(debugPath); strings.Index(body, `"stuck"`) > strings.Index(body, `"newer"`) || !strings.Contains(body, `"stuck"`) {
			t.Errorf("the object in trouble is not first:\n%s", body)
		}
		for _, target := range []string{"", "?format=html", "?name=stuck", "?name=stuck&format=html"} {
			if _, body := r.get(debugPath + target); strings.Contains(body, "confidential") {
				t.Errorf("%s shows the contents of an object:\n%s", target, body)
			}
		}
		check(t, r.widgets.Delete(t.Context(), "stuck", metav1.DeleteOptions{}))
		r.want(debugPath+"?name=stuck", http.StatusOK, `"state": "gone"`)
	})
}

func TestUsersTextStaysText(t *testing.T) {
	const markup = `"><script>alert(1)</script>`
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{}, func(context.Context, *Widget) error { return errors.Permanent(errors.New(markup)) })
		r.run()
		r.create("a")
		for _, query := range []string{"", "&name=a", "&name=" + url.QueryEscape(markup)} {
			if _, body := r.get(debugPath + "?format=html" + query); strings.Contains(body, "<script") || !strings.Contains(body, "&lt;script&gt;") {
				t.Errorf("with %q:\n%s", query, body)
			}
		}
	})
}

func TestOverviewIsCutShortButEveryObjectCanBeFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{}, succeed)
		r.run()
		for i := range maxObjects + 1 {
			r.create(fmt.Sprint("w", i))
		}
		if _, body := r.get(debugPath); strings.Count(body, `"passes"`) != maxObjects || !strings.Contains(body, `"truncated": true`) {
			t.Errorf("%d objects are listed", strings.Count(body, `"passes"`))
		}
		r.want(debugPath+"?name=w0", http.StatusOK, "Widget default/w0 created")
	})
}

func finished(name string, steps int, err error) loop.Record {
	r := loop.Record{Controller: "widget", Key: object.Key{Name: name}, Found: widget.New(name), Err: err, Verdict: errors.Classify(err)}
	for i := range steps {
		r.Steps = append(r.Steps, pass.Step{Verb: "get", Kind: "Secret", Name: fmt.Sprint("default/secret-", i)})
	}
	return r
}

func TestHistoryStaysWithinItsBudget(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	const budget = 4 << 20
	for name, next := range map[string]func(int) loop.Record{
		"many objects": func(i int) loop.Record { return finished(fmt.Sprint(i), 0, nil) },
		"many passes":  func(i int) loop.Record { return finished(fmt.Sprint(i/10), 3, nil) },
		"long passes": func(i int) loop.Record {
			return finished(fmt.Sprint(i), 2*maxSteps, errors.New(strings.Repeat("x", 4*maxText)))
		},
	} {
		h, before := newHistory(budget), heap()
		for i := range 20_000 {
			h.observe(next(i))
		}
		if used := heap() - before; used > budget {
			t.Errorf("%s: %d bytes are in use, over the budget of %d", name, used, budget)
		}
		runtime.KeepAlive(h)
	}
}

func TestHealthyObjectsDoNotPushOutOneInTrouble(t *testing.T) {
	h := newHistory(64 << 10)
	for range 2 * maxPasses {
		h.observe(finished("stuck", 100, errors.New("no")))
	}
	for i := range 1000 {
		h.observe(finished(fmt.Sprint(i), 1, nil))
	}
	passes := h.get(trailKey{"widget", object.Key{Name: "stuck"}}).passes
	if len(passes) != maxPasses {
		t.Fatalf("%d passes are remembered, want %d", len(passes), maxPasses)
	}
	if p := passes[0]; len(p.Steps)+p.OmittedSteps != 100 || !slices.ContainsFunc(p.Steps, func(s stepRecord) bool { return s.Name == "default/secret-99" }) {
		t.Errorf("the last step is lost, or the count is wrong: %+v", p)
	}
}

func TestNamesakeInheritsNoHistory(t *testing.T) {
	h, namesake := newHistory(historyBytes), finished("a", 0, nil)
	namesake.Found.SetUID("another")
	h.observe(finished("a", 0, errors.New("no")))
	h.observe(namesake)
	if got := h.get(trailKey{"widget", namesake.Key}).passes; len(got) != 1 {
		t.Errorf("got %+v, want one pass", got)
	}
}
