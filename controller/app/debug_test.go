package app

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/errors"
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
