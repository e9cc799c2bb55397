package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
)

// read returns a word for each event of a watch of ConfigMaps.
func read(body io.Reader) (events []string) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stream{resource: &Resource{disclosure: verbatim{}, goType: reflect.TypeFor[corev1.ConfigMap]()}, events: make(chan watch.Event), cancel: cancel}
	go s.run(ctx, bufio.NewReaderSize(body, 256))
	for event := range s.ResultChan() {
		switch obj := event.Object.(type) {
		case *metav1.Status:
			events = append(events, fmt.Sprint(obj.Code, ":", obj.Message))
		case metav1.Object:
			events = append(events, fmt.Sprint(event.Type, ":", len(obj.GetName())))
		}
	}
	return events
}

func line(eventType string, nameLength int) string {
	return `{"type":"` + eventType + `","object":{"metadata":{"name":"` + strings.Repeat("a", nameLength) + `"}}}` + "\n"
}

func frame(t testing.TB, eventType string, obj runtime.Object) string {
	var encoded bytes.Buffer
	if err := protobuf.NewSerializer(nil, nil).Encode(obj, &encoded); err != nil {
		t.Fatal(err)
	}
	event, err := (&metav1.WatchEvent{Type: eventType, Object: runtime.RawExtension{Raw: encoded.Bytes()}}).Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return string(binary.BigEndian.AppendUint32(nil, uint32(len(event)))) + string(event) //nolint:gosec // It is short.
}

func named(length int) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: strings.Repeat("a", length)}}
}

func TestAWatchReadsEachFormAndEndsAtAFault(t *testing.T) {
	gone := &metav1.Status{Code: 410, Message: "too old"}
	for name, c := range map[string]struct{ body, want string }{
		"lines":             {line("ADDED", 1) + line("MODIFIED", 1000) + line("DELETED", 2), "[ADDED:1 MODIFIED:1000 DELETED:2]"},
		"an error":          {`{"type":"ERROR","object":{"code":410,"message":"too old"}}` + "\n", "[410:too old]"},
		"another layout":    {"{\n \"object\": {\"metadata\": {\"name\": \"a\"}},\r\n \"type\": \"ADDED\"\n}\n\n" + line("DELETED", 2), "[ADDED:1 DELETED:2]"},
		"a further field":   {`{"type":"ADDED","object":{"metadata":{"name":"a"}},"x":{}}` + "\n", "[ADDED:1]"},
		"no last newline":   {strings.TrimSpace(line("ADDED", 1)), "[ADDED:1]"},
		"a cut line":        {line("ADDED", 1) + line("ADDED", 2)[:30], "[ADDED:1]"},
		"an unknown type":   {line("MOVED", 1) + line("ADDED", 1), `[500:cannot read the watch: unknown event type "MOVED"]`},
		"a page of a proxy": {"<html>\n", "[500:cannot read the watch: invalid character '<' looking for beginning of value]"},
		"a huge line":       {line("ADDED", maxEvent+300), "[500:cannot read the watch: an event is larger than 16 MiB]"},
		"frames":            {frame(t, "ADDED", named(1)) + frame(t, "BOOKMARK", named(1000)) + frame(t, "ERROR", gone), "[ADDED:1 BOOKMARK:1000 410:too old]"},
		"a cut frame":       {frame(t, "ADDED", named(1)) + frame(t, "ADDED", named(2))[:20], "[ADDED:1]"},
		"a huge frame":      {frame(t, "ADDED", named(1)) + "\x7f\x00\x00\x00", "[ADDED:1 500:cannot read the watch: an event is larger than 16 MiB]"},
		"nothing":           {"", "[]"},
	} {
		if got := fmt.Sprint(read(strings.NewReader(c.body))); got != c.want {
			t.Errorf("%s: %.200s, want %s", name, got, c.want)
		}
	}
}

func FuzzAWatchEndsWhateverItIsSent(f *testing.F) {
	f.Add(line("ADDED", 1) + line("ERROR", 1))
	f.Add(frame(f, "ADDED", named(1)))
	f.Fuzz(func(t *testing.T, body string) {
		if events := read(strings.NewReader(body)); len(events) > len(body) {
			t.Errorf("%d events came of %q", len(events), body)
		}
	})
}
