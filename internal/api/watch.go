package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/notfound"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

const (
	// maxEvent is client-go's limit on the size of an event.
	maxEvent = 16 << 20
	// eventsAhead is the channel's buffer. It saves a goroutine switch between the decoder
	// and the reflector for every event.
	eventsAhead    = 32
	protobufPrefix = "k8s\x00"
)

// Watch starts a watch. It decodes the stream itself, since client-go would parse each
// event four times. filter may be nil.
func (r *Resource) Watch(ctx context.Context, c Collection, opts metav1.ListOptions, filter DecodeFilter) (watch.Interface, error) {
	ctx = r.disclosure.context(ctx)
	opts.Watch = true
	if opts.SendInitialEvents != nil && r.streaming.fails() {
		return nil, errNoStreaming
	}
	request := r.collection(c, opts).Throttle(nil)
	admitted, err := r.client.throttle.admitRead(ctx, request.URL().Path)
	if err != nil {
		return nil, r.collectionFailed(ctx, "watch", c, err)
	}
	// A watch lasts for minutes, but its headers come at once.
	watching, cancel := context.WithCancel(admitted)
	timeout, answered := time.AfterFunc(responseTimeout, cancel), r.logIfSlow("watch", r.guessedName())
	body, err := request.Stream(watching)
	if answered(); !timeout.Stop() {
		if err == nil {
			body.Close()
		}
		err = noAnswer(responseTimeout)
	}
	if err != nil {
		cancel()
		return nil, r.collectionFailed(ctx, "watch", c, err)
	}
	s := &stream{resource: r, metadata: c.Metadata, filter: filter, events: make(chan watch.Event, eventsAhead), cancel: cancel}
	if opts.SendInitialEvents != nil {
		s.trial = r.streaming.try(cancel)
	}
	context.AfterFunc(watching, func() { body.Close() })
	go s.run(watching, bufio.NewReaderSize(body, 16<<10))
	return s, nil
}

type stream struct {
	resource *Resource
	metadata bool
	filter   DecodeFilter
	events   chan watch.Event
	cancel   context.CancelFunc
	// trial is set during the initial events of a server that has yet to show that it marks their end.
	trial *streamingTrial
	// failure is the Status with which the server has ended the watch, if it has.
	failure atomic.Pointer[metav1.Status]
}

// EndedWith returns the error with which the server has ended a result of [Resource.Watch], or nil. w may be nil.
func EndedWith(w watch.Interface) error {
	if s, ok := w.(*stream); ok && s.failure.Load() != nil {
		return s.resource.explain("watch", s.resource.guessedName(), &apierrors.StatusError{ErrStatus: *s.failure.Load()})
	}
	return nil
}

func (s *stream) ResultChan() <-chan watch.Event { return s.events }
func (s *stream) Stop()                          { s.cancel() }

func (s *stream) run(ctx context.Context, body *bufio.Reader) {
	defer close(s.events)
	defer s.cancel()
	defer s.trial.stop()
	next := s.nextProtobuf
	// The length that begins a protobuf frame is below maxEvent, so its first byte is 0.
	if first, err := body.Peek(1); err == nil && first[0] != 0 {
		next = s.nextJSON
	}
	for {
		s.trial.resume()
		event, err := next(body)
		s.trial = s.trial.after(event, err)
		if ctx.Err() != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || utilnet.IsProbableEOF(err) || utilnet.IsTimeout(err) {
			return // The reflector resumes where it was.
		}
		if err != nil {
			event = watch.Event{Type: watch.Error, Object: &metav1.Status{
				Status: metav1.StatusFailure, Code: 500, Reason: metav1.StatusReasonInternalError, Message: "cannot read the watch: " + s.resource.disclosure.error(err).Error(),
			}}
		} else if status, failed := event.Object.(*metav1.Status); failed {
			s.failure.Store(s.resource.streamFailure(status))
			event.Object = s.failure.Load()
		}
		select {
		case s.events <- event:
		case <-ctx.Done():
			return
		}
		if err != nil {
			return
		}
	}
}

// streamFailure prepares the Status that ends a watch for the reflector: it redacts it,
// and turns a 404 into an internal error.
func (r *Resource) streamFailure(status *metav1.Status) *metav1.Status {
	err := notfound.Check(r.disclosure.error(&apierrors.StatusError{ErrStatus: *status}), "", "")
	if redacted, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return &redacted.ErrStatus
	}
	return &apierrors.NewInternalError(err).ErrStatus
}

func eventType(name []byte) (watch.EventType, error) {
	for _, known := range [...]watch.EventType{watch.Modified, watch.Added, watch.Deleted, watch.Bookmark, watch.Error} {
		if string(name) == string(known) {
			return known, nil
		}
	}
	return "", fmt.Errorf("unknown event type %.40q", name)
}

var errHugeEvent = fmt.Errorf("an event is larger than %d MiB", maxEvent>>20)

func (s *stream) nextJSON(body *bufio.Reader) (watch.Event, error) {
	data, err := buffered(body)
	if err != nil {
		return watch.Event{}, err
	}
	// kube-apiserver writes a line for each event, so most need no scan for their end.
	if line, _, whole := bytes.Cut(data, []byte("\n")); whole && !bytes.Contains(line, []byte("}{")) {
		if event, ok := s.usualEvent(line); ok {
			_, err = body.Discard(len(line) + 1)
			return event, err
		}
	}
	if data, err = readObject(body); err != nil {
		return watch.Event{}, err
	} else if event, ok := s.usualEvent(data); ok {
		return event, nil
	}
	// Another server, or a proxy, may format the JSON in any way.
	var event struct {
		Type   string
		Object json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return watch.Event{}, err
	}
	return s.eventFromJSON([]byte(event.Type), event.Object)
}

// usualEvent decodes an event that has kube-apiserver's layout.
func (s *stream) usualEvent(data []byte) (_ watch.Event, ok bool) {
	rest, opened := bytes.CutPrefix(data, []byte(`{"type":"`))
	name, rest, found := bytes.Cut(rest, []byte(`","object":`))
	data, closed := bytes.CutSuffix(rest, []byte("}"))
	if !opened || !found || !closed {
		return watch.Event{}, false
	}
	event, err := s.eventFromJSON(name, data)
	return event, err == nil
}

func (s *stream) eventFromJSON(name, data []byte) (event watch.Event, err error) {
	if event.Type, err = eventType(name); err != nil {
		return event, err
	}
	switch event.Object = s.substituteJSON(event.Type, data); {
	case event.Object != nil:
	case event.Type == watch.Error:
		event.Object = &metav1.Status{}
		err = json.Unmarshal(data, event.Object)
	case s.metadata:
		event.Object = &metav1.PartialObjectMetadata{}
		err = json.Unmarshal(data, event.Object)
	default:
		var obj object.Object
		obj, err = s.resource.decodeJSON(data)
		event.Object = obj
	}
	return event, err
}

func (s *stream) nextProtobuf(body *bufio.Reader) (event watch.Event, err error) {
	header, err := body.Peek(4)
	if err != nil {
		return event, err
	}
	size := 4 + int(binary.BigEndian.Uint32(header))
	if size > maxEvent || size < 4 {
		return event, errHugeEvent
	}
	var frame []byte
	if size > body.Size() {
		frame = make([]byte, size)
		_, err = io.ReadFull(body, frame)
	} else if frame, err = body.Peek(size); err == nil {
		_, err = body.Discard(size) // frame stays valid until the next read.
	}
	if err != nil {
		return event, err
	}

	// A WatchEvent has a type and a RawExtension, whose bytes are an envelope.
	if event.Type, err = eventType(protobufField(frame[4:], 1)); err != nil {
		return event, err
	}
	data := protobufField(protobufField(frame[4:], 2), 1)
	switch event.Object = s.substituteProtobuf(event.Type, data); {
	case event.Object != nil:
		return event, nil
	case event.Type == watch.Error:
		event.Object = &metav1.Status{}
	case s.metadata:
		event.Object = &metav1.PartialObjectMetadata{}
	default:
		event.Object = s.resource.New()
	}
	return event, decodeProtobuf(data, event.Object)
}

// decodeProtobuf decodes the protobuf form of an object: a prefix, and a runtime.Unknown
// that holds the kind and the contents. into keeps no part of data.
func decodeProtobuf(data []byte, into runtime.Object) error {
	envelope, wrapped := bytes.CutPrefix(data, []byte(protobufPrefix))
	message, ok := into.(interface{ Unmarshal([]byte) error })
	if contents := protobufField(envelope, 2); wrapped && ok && contents != nil {
		return message.Unmarshal(contents)
	}
	return fmt.Errorf("the event holds no %T in protobuf", into)
}

// protobufField returns the bytes of a protobuf message's field, or nil.
func protobufField(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, form, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted && form == protowire.BytesType {
			_, _, tag := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tag:])
			return value
		}
		message = message[size:]
	}
	return nil
}
