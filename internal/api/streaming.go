package api

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// An aggregated server may take sendInitialEvents, serve an ordinary watch, and never send the bookmark that ends
// the list. A reflector would wait for ever. So the first streaming list of a resource is a trial. If it fails,
// the watch ends and later ones are refused, which makes the reflector use a plain list.

const (
	// streamingPatience is how long a trial waits for the server. kube-apiserver may
	// take 3 s to bring its watch cache up to date.
	streamingPatience = 5 * time.Second
	// patiencePerObject is what each object earns back. A list comes much faster than
	// that, and the creations on an ordinary watch come slower.
	patiencePerObject = 20 * time.Millisecond
)

var errNoStreaming = apierrors.NewBadRequest("the server does not mark the end of a streaming list")

// streamingSupport is what the trials have shown of one resource.
type streamingSupport struct{ passed, failed atomic.Bool }

func (s *streamingSupport) fails() bool { return s.failed.Load() && !s.passed.Load() }

// try begins the trial of a watch, which cancel ends. It returns nil if none is needed.
func (s *streamingSupport) try(cancel func()) *streamingTrial {
	if s.passed.Load() {
		return nil
	}
	t := &streamingTrial{support: s, cancel: cancel, deadline: time.Now().Add(streamingPatience)}
	t.timer = time.AfterFunc(streamingPatience, t.fail)
	return t
}

// streamingTrial follows the initial events of one watch. Its methods do nothing on nil.
type streamingTrial struct {
	support  *streamingSupport
	cancel   func()
	timer    *time.Timer
	deadline time.Time
	// pausedAt is when the last event came. The time until the next read is not the server's.
	pausedAt time.Time
}

func (t *streamingTrial) fail() {
	t.support.failed.Store(true)
	t.cancel()
}

func (t *streamingTrial) stop() {
	if t != nil {
		t.timer.Stop()
	}
}

// resume comes before each read.
func (t *streamingTrial) resume() {
	if t != nil && !t.pausedAt.IsZero() {
		left := min(t.deadline.Sub(t.pausedAt)+patiencePerObject, streamingPatience)
		t.deadline = time.Now().Add(left)
		t.timer.Reset(left)
	}
}

// after takes the result of each read, and returns nil once the trial is over.
func (t *streamingTrial) after(event watch.Event, err error) *streamingTrial {
	if t == nil {
		return nil
	}
	t.stop()
	switch obj, _ := event.Object.(metav1.Object); {
	case errors.Is(err, io.EOF), event.Type == watch.Modified, event.Type == watch.Deleted:
		t.fail()
	case err != nil, event.Type == watch.Error: // That says nothing about streaming.
	case event.Type == watch.Bookmark && obj != nil && obj.GetAnnotations()[metav1.InitialEventsAnnotationKey] == "true":
		t.support.passed.Store(true)
	default:
		t.pausedAt = time.Now()
		return t
	}
	return nil
}
