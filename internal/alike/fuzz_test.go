package alike_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/alike"
)

// Both Pods come from one text, since only near twins have parts to share.
func FuzzSharingWithANearTwinChangesNeitherPod(f *testing.F) {
	const pod = `{"metadata":{"labels":{"a":"1"},"annotations":{"a":"1"},"finalizers":[],"creationTimestamp":"2026-01-01T00:00:00Z"},"spec":{"priority":1,` +
		`"containers":[{"name":"a","args":["1","2"],"resources":{"limits":{"cpu":"1"},"requests":{"cpu":"1000m"}}},{"name":"a","args":["1"],"securityContext":{}}]}}`
	for at, b := range []byte(pod) {
		if b == '1' || b == '2' {
			f.Add([]byte(pod), uint16(at), uint8(1), []byte("3"))
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, at uint16, cut uint8, insert []byte) {
		start := min(int(at), len(text))
		twin := append(append(text[:start:start], insert...), text[min(start+int(cut), len(text)):]...)
		var obj, like corev1.Pod
		if utiljson.Unmarshal(text, &obj) != nil || utiljson.Unmarshal(twin, &like) != nil {
			return
		}
		wantObj, wantLike := obj.DeepCopy(), like.DeepCopy()
		if alike.Share(&obj, &like); !reflect.DeepEqual(&obj, wantObj) || !reflect.DeepEqual(&like, wantLike) {
			t.Errorf("%s and %s became\n%v and\n%v", text, twin, &obj, &like)
		}
	})
}
