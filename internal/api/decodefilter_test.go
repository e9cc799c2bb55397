package api

import (
	"bufio"
	"fmt"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/evenkeel-dev/evenkeel/internal/object"
)

// knows has a substitute for any object at resourceVersion 7.
type knows struct{}

func (knows) Useful() bool { return true }

func (knows) Substitute(key object.Key, resourceVersion string, _ []byte) runtime.Object {
	if resourceVersion != "7" {
		return nil
	}
	return &metav1.Status{Message: key.String()}
}

func TestADecodeFilterGetsTheObjectsOwnNameAndResourceVersion(t *testing.T) {
	decoys := map[string]string{"name": "decoy", "resourceVersion": "7"}
	var inJSON, inProtobuf string
	for _, event := range [][2]string{{"MODIFIED", "7"}, {"MODIFIED", "8"}, {"BOOKMARK", "7"}} {
		inJSON += fmt.Sprintf(`{"type":%q,"object":{"data":{"metadata":"","name":"decoy","resourceVersion":"7"},`+
			`"metadata":{"annotations":{"name":"decoy","resourceVersion":"7"},"name":"\u0061","namespace":"n","resourceVersion":%q}}}`+"\n", event[0], event[1])
		inProtobuf += frame(t, event[0], &corev1.ConfigMap{Data: decoys, ObjectMeta: metav1.ObjectMeta{Namespace: "n", Name: "a", ResourceVersion: event[1], Annotations: decoys}})
	}
	for form, body := range map[string]string{"JSON": inJSON, "protobuf": inProtobuf} {
		s := &stream{resource: &Resource{disclosure: verbatim{}, goType: reflect.TypeFor[corev1.ConfigMap]()}, filter: knows{}, events: make(chan watch.Event, 3), cancel: func() {}}
		s.run(t.Context(), bufio.NewReader(strings.NewReader(body)))
		var got []string
		for event := range s.events {
			if substitute, ok := event.Object.(*metav1.Status); ok {
				got = append(got, "substituted "+substitute.Message)
			} else {
				got = append(got, "decoded "+event.Object.(*corev1.ConfigMap).ResourceVersion)
			}
		}
		if want := "[substituted n/a decoded 8 decoded 7]"; fmt.Sprint(got) != want {
			t.Errorf("in %s: got %v, want %s", form, got, want)
		}
	}
}
