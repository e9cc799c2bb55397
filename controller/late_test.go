package controller_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/evenkeel-dev/evenkeel/controller"
)

func TestALateStatusWriteDoesNotUndoANewerOne(t *testing.T) {
	onMemorySite(t, func(s *site) {
		r := s.replica(controller.Options{})
		r.control("widget", withConditions(), func(_ context.Context, w *Widget) error {
			w.Status.Size = w.Spec.Size
			return nil
		})
		r.start()
		s.create("a")
		s.awaitSize("a", 1)
		var late []byte
		var form string
		r.suffer(func(req *http.Request) (*http.Response, error) {
			if !strings.HasSuffix(req.URL.Path, "/status") {
				return nil, nil
			}
			r.mend()
			late, _ = io.ReadAll(req.Body)
			form = req.Header.Get("Content-Type")
			return nil, io.ErrUnexpectedEOF // It is still on its way.
		})
		s.resize("a", 2)
		s.awaitSize("a", 2)
		s.resize("a", 3)
		s.awaitSize("a", 3)
		noError(s, r.stop())
		_, err := s.widgets().Patch(s.Context(), "a", types.PatchType(form), bytes.Clone(late), metav1.PatchOptions{}, "status")
		w := s.get("a")
		if w.Status.Size != 3 {
			s.Errorf("late write: err %v; spec.size %d, status.size %d, generation %d, Ready observed %d\n%s", err, w.Spec.Size, w.Status.Size, w.Generation, ready(w).ObservedGeneration, late)
		}
	})
}

func TestAnOldNoteDoesNotVouchForAStaleCache(t *testing.T) {
	onMemorySite(t, func(s *site) {
		var passes notebook
		candidate := func(name string) *replica {
			r := s.candidate()
			r.control("widget", Config{}, func(_ context.Context, w *Widget) error {
				passes.add(name, w.Name, w.Spec.Size)
				return nil
			})
			return r
		}
		old, heir := candidate("old"), candidate("heir")
		old.lead()
		heir.start()
		s.create("a", "b")
		elapse(time.Second)
		undo := heir.lag()
		heir.suffer(func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF })
		noError(s, old.stop())
		s.resize("a", 2)
		noError(s, s.widgets().Delete(s.Context(), "b", metav1.DeleteOptions{}))
		elapse(time.Hour)
		equal(s, "passes while cut off", len(passes.with("heir")), 0)
		heir.mend()
		elapse(time.Minute)
		undo()
		elapse(5 * time.Second)
		equal(s, "the heir's passes", fmt.Sprint(passes.with("heir")), "[heir a 2]")
	})
}
