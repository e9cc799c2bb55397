package httpapi

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/kinds"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/registry"
	"github.com/evenkeel-dev/evenkeel/testing/apiserver/internal/store"
)

const bookmarkInterval = time.Minute

// stream is the body of a watch. The reader's goroutine does all the work, and
// waits only on channels and timers made for this request. So a synctest bubble
// sees it as durably blocked, and a reader that stalls holds up nobody.
type stream struct {
	ctx       context.Context
	out       encoder
	selection *registry.Selection
	watcher   *store.Watcher // nil if the watch failed at its start
	release   func() bool    // cancels the clean-up that waits for ctx
	closed    atomic.Bool

	pending  []byte
	err      error     // what Read returns after pending
	sent     uint64    // the last resourceVersion that was sent to the client
	deadline time.Time // zero for none
	bookmark time.Time // when the next one is due; zero for never
}

func (a *API) watch(ctx context.Context, q *registry.Request, options *internalversion.ListOptions, out encoder) (*http.Response, error) {
	selection, err := q.Select(options)
	if err != nil {
		return nil, err
	}
	s := &stream{ctx: ctx, out: out, selection: selection, sent: selection.Version}
	if t := options.TimeoutSeconds; t != nil && *t > 0 {
		s.deadline = time.Now().Add(time.Duration(*t) * time.Second)
	}
	if options.AllowWatchBookmarks {
		s.bookmark = time.Now().Add(bookmarkInterval)
	}
	if err := a.start(s, options); err != nil {
		// The real server has sent its 200 by now, so the failure is an event.
		data, err := out.encode(statusOf(err))
		s.append(watch.Error, data, err)
		s.err = io.EOF
	} else {
		s.release = context.AfterFunc(ctx, s.watcher.Stop)
	}
	resp := respond(http.StatusOK, out.mediaType(), nil)
	if out.protobuf {
		resp.Header.Set("Content-Type", out.mediaType()+";stream=watch")
	}
	resp.Body, resp.ContentLength = s, -1
	return resp, nil
}

func (a *API) start(s *stream, options *internalversion.ListOptions) (err error) {
	asked := options.SendInitialEvents
	streaming := asked != nil && *asked
	if streaming && a.NoStreamingLists {
		return registry.Failure(http.StatusInternalServerError, metav1.StatusReasonInternalError,
			"a watch stream was requested by the client but the required storage feature RequestWatchProgress is disabled")
	}
	if !streaming && (asked != nil || s.selection.Version != 0) {
		s.watcher, err = a.Registry.Store.Watch(s.selection.Scope, s.selection.Version)
		return err
	}
	if err := a.Registry.CheckReached(s.selection.Version); err != nil {
		return err
	}
	var entries []*store.Entry
	entries, s.sent, s.watcher = a.Registry.Store.ListAndWatch(s.selection.Scope)
	for _, e := range entries {
		if s.selection.Matches(e) {
			s.send(watch.Added, e)
		}
	}
	if streaming && options.AllowWatchBookmarks {
		s.sendBookmark(s.sent, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
	}
	return nil
}

func (s *stream) Read(p []byte) (int, error) {
	for {
		switch {
		case s.closed.Load():
			return 0, io.EOF
		case s.ctx.Err() != nil:
			return 0, s.ctx.Err()
		case len(s.pending) > 0:
			n := copy(p, s.pending)
			s.pending = s.pending[n:]
			return n, nil
		case s.err != nil:
			return 0, s.err
		}
		if s.fill(); len(s.pending) == 0 && s.err == nil {
			s.wait()
		}
	}
}

func (s *stream) Close() error {
	if !s.closed.Swap(true) && s.watcher != nil {
		s.release()
		s.watcher.Stop()
	}
	return nil
}

// fill encodes the events that are ready.
func (s *stream) fill() {
	events, version, open := s.watcher.Take()
	for _, event := range events {
		s.sendChange(event)
	}
	now := time.Now()
	expired := !s.deadline.IsZero() && !now.Before(s.deadline)
	if open && !s.bookmark.IsZero() && (expired || !now.Before(s.bookmark)) {
		s.bookmark = now.Add(bookmarkInterval)
		if version > s.sent {
			s.sendBookmark(version, nil)
		}
	}
	if s.err == nil && (!open || expired) {
		s.watcher.Stop()
		s.err = io.EOF
	}
}

// wait returns when fill may have more events. Close and the end of the request's
// context both stop the watcher, which signals.
func (s *stream) wait() {
	next := s.deadline
	if next.IsZero() || !s.bookmark.IsZero() && s.bookmark.Before(next) {
		next = s.bookmark
	}
	var due <-chan time.Time
	if !next.IsZero() {
		timer := time.NewTimer(time.Until(next))
		defer timer.Stop()
		due = timer.C
	}
	select {
	case <-s.watcher.Ready():
	case <-due:
	}
}

// sendChange sends an event as the selectors see it: an object that stops matching is
// deleted, in the last state that matched.
func (s *stream) sendChange(event store.Event) {
	switch was, is := s.selection.Matches(event.Before), s.selection.Matches(event.After); {
	case was && is:
		s.send(watch.Modified, event.After)
	case is:
		s.send(watch.Added, event.After)
	case was:
		last := kinds.Shallow(event.Before.Object)
		last.SetResourceVersion(strconv.FormatUint(event.Version, 10))
		s.send(watch.Deleted, &store.Entry{Kind: event.Before.Kind, Object: last})
	default:
		return
	}
	s.sent = event.Version
}

func (s *stream) sendBookmark(version uint64, annotations map[string]string) {
	obj := s.out.kind.New()
	obj.SetResourceVersion(strconv.FormatUint(version, 10))
	obj.SetAnnotations(annotations)
	s.send(watch.Bookmark, &store.Entry{Kind: s.out.kind, Object: obj})
	s.sent = version
}

func (s *stream) send(eventType watch.EventType, e *store.Entry) {
	data, err := s.out.object(e)
	s.append(eventType, data, err)
}

func (s *stream) append(eventType watch.EventType, object []byte, err error) {
	if err == nil && s.err == nil {
		s.pending, err = s.out.frame(s.pending, eventType, object)
	}
	if err != nil {
		s.err = err
	}
}
