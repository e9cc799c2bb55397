package fieldset_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

// podChoices is how many bytes podOf reads.
const podChoices = 20

// podOf spends one byte on each field, so that a small change of the input is a
// small change of the Pod. It has every kind of list and map that a schema can.
func podOf(choices []byte) *corev1.Pod {
	at := -1
	pick := func(n int) int {
		if at++; at >= len(choices) {
			return 0
		}
		return int(choices[at]) % n
	}
	texts := func() []string { return [][]string{nil, {"a"}, {"b"}, {"a", "b"}, {"b", "a"}}[pick(5)] }
	pairs := func() map[string]string {
		return []map[string]string{nil, {"a": "1"}, {"a": ""}, {"b": "1"}, {"a": "1", "b": "1"}}[pick(5)]
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Labels: pairs(), Finalizers: texts()}}
	pod.Spec = corev1.PodSpec{
		NodeSelector:                  pairs(),
		TerminationGracePeriodSeconds: []*int64{nil, new(int64(0)), new(int64(1))}[pick(3)],
		SecurityContext:               []*corev1.PodSecurityContext{nil, {}, {RunAsUser: new(int64(0))}, {FSGroup: new(int64(1))}}[pick(4)],
		Tolerations:                   [][]corev1.Toleration{nil, {{Key: "a"}}, {{Key: "a", Value: "1"}}, {{Key: "a"}, {Key: "b"}}}[pick(4)],
		Volumes: [][]corev1.Volume{nil, {{Name: "a"}}, {{Name: "a", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			{{Name: "a", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: "Memory"}}}}}[pick(4)],
	}
	for _, name := range [][]string{{"a"}, {"b"}, {"a", "b"}, {"b", "a"}, {"a", "c", "b"}}[pick(5)] {
		c := corev1.Container{Name: name, Image: []string{"", "x", "y"}[pick(3)], Args: texts()}
		for _, name := range texts() {
			c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: c.Image})
		}
		c.Ports = [][]corev1.ContainerPort{nil, {{ContainerPort: 53}}, {{ContainerPort: 53, Protocol: "TCP"}}, {{ContainerPort: 53, Protocol: "UDP"}},
			{{ContainerPort: 53}, {ContainerPort: 53, Protocol: "UDP"}}, {{ContainerPort: 53, Protocol: "UDP"}, {ContainerPort: 53, Name: "n"}}}[pick(6)]
		pod.Spec.Containers = append(pod.Spec.Containers, c)
	}
	return pod
}

// server is upstream's server-side apply, over one Pod.
type server struct {
	t       *testing.T
	manager managedfieldstest.TestFieldManager
}

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

func (s server) body(pod *corev1.Pod) map[string]any {
	fields, err := fieldset.Named(pod)
	if err != nil {
		s.t.Fatal(err)
	}
	_ = fieldset.Normalize(fields, podKind)
	return fields
}

func (s server) apply(manager string, pod *corev1.Pod) {
	sent := &unstructured.Unstructured{Object: s.body(pod)}
	sent.SetGroupVersionKind(podKind)
	if err := s.manager.Apply(sent, manager, true); err != nil {
		s.t.Fatal(err)
	}
}

// stored returns the Pod as a cache holds it.
func (s server) stored() (*corev1.Pod, *fieldset.Owned) {
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(s.manager.Live().(*unstructured.Unstructured).Object, &pod); err != nil {
		s.t.Fatal(err)
	}
	var owned *fieldset.Owned
	if i := slices.IndexFunc(pod.ManagedFields, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "us" }); i >= 0 {
		owned = fieldset.ParseOwned(pod.ManagedFields[i].FieldsV1.GetRawString())
	}
	pod.ManagedFields = nil
	return &pod, owned
}

// skips reports whether the comparison would send nothing.
func (s server) skips(desired *corev1.Pod) bool {
	pod, owned := s.stored()
	live, err := fieldset.View(pod, owned)
	if err != nil {
		s.t.Fatal(err)
	}
	return fieldset.Desired{Body: s.body(desired), Values: s.body(desired), BuiltIn: true}.Satisfied(owned, live)
}

// predict returns the merged Pod, or nil if the merge says that upstream's would differ.
func (s server) predict(desired *corev1.Pod) *corev1.Pod {
	live := s.manager.Live().(*unstructured.Unstructured).DeepCopy()
	var stored fieldset.Stored
	for _, e := range live.GetManagedFields() {
		if owned := fieldset.ParseOwned(e.FieldsV1.GetRawString()); e.Manager == "us" {
			stored.Mine = owned
		} else {
			stored.Others = append(stored.Others, fieldset.Owner{Manager: e.Manager, Owned: owned})
		}
	}
	live.SetManagedFields(nil)
	stored.Values = live.Object
	merged := fieldset.Desired{Body: s.body(desired), BuiltIn: true, Child: true}.Merge(stored, nil)
	if merged.Beyond != nil {
		return nil
	}
	var pod corev1.Pod
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(merged.Object, &pod); err != nil {
		s.t.Fatal(err)
	}
	return &pod
}

// unordered sorts the keyed lists, where the merge may put other writers' items in other places.
func unordered(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	slices.Sort(pod.Finalizers)
	slices.SortFunc(pod.Spec.Containers, func(a, b corev1.Container) int { return strings.Compare(a.Name, b.Name) })
	for _, c := range pod.Spec.Containers {
		slices.SortFunc(c.Env, func(a, b corev1.EnvVar) int { return strings.Compare(a.Name, b.Name) })
		slices.SortFunc(c.Ports, func(a, b corev1.ContainerPort) int { return strings.Compare(a.String(), b.String()) })
	}
	return pod
}

// The oracle shares no code with the comparison, nor with the reader of managedFields.
func FuzzASkippedApplyIsOneThatUpstreamWouldFindIdle(f *testing.F) {
	random := rand.NewChaCha8([32]byte{})
	for i := range podChoices {
		first, change := make([]byte, podChoices), make([]byte, podChoices)
		_, _ = random.Read(first)
		change[i] = 1
		f.Add(first, change[:i%2*podChoices], change[:(1-i%2)*podChoices])
	}
	converter := applyconfigurations.NewTypeConverter(scheme.Scheme)
	f.Fuzz(func(t *testing.T, first, theirChange, ourChange []byte) {
		changed := func(by []byte) *corev1.Pod {
			choices := append(slices.Clone(first), make([]byte, podChoices)...)
			for i, b := range by[:min(len(by), podChoices)] {
				choices[i] += b
			}
			return podOf(choices)
		}
		s := server{t, managedfieldstest.NewTestFieldManager(converter, podKind)}
		if s.apply("us", changed(nil)); !s.skips(changed(nil)) {
			t.Fatalf("this would be sent again at once: %v", s.body(changed(nil)))
		}
		if len(theirChange) > 0 {
			s.apply("them", changed(theirChange))
		}
		desired := changed(ourChange)
		before, _ := s.stored()
		skipped, predicted := s.skips(desired), s.predict(desired)
		s.apply("us", desired)
		after, _ := s.stored()
		if skipped && !reflect.DeepEqual(before, after) {
			t.Errorf("an apply of %v is skipped, and would change:\n%s", s.body(desired), cmp.Diff(before, after))
		}
		if predicted != nil && !equality.Semantic.DeepEqual(unordered(predicted), unordered(after)) {
			t.Errorf("an apply of %v gives another object than the merge:\n%s", s.body(desired), cmp.Diff(predicted, after))
		}
	})
}

func FuzzAnEncodedBodyReadsTheSameAsJSONAndAsYAML(f *testing.F) {
	for _, seed := range []string{"plain", "\x7f\u0085\u009f\u00a0", "\ufeff\ufffe\uffff", "\u2028 \U0001F600", "a: b #c\n\t\\/"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want := map[string]any{"value": text}
		data, err := fieldset.Encode(want)
		if err != nil {
			t.Fatal(err)
		}
		var asJSON, asYAML map[string]any
		if err := json.Unmarshal(data, &asJSON); err != nil || utf8.ValidString(text) && !reflect.DeepEqual(asJSON, want) {
			t.Errorf("as JSON, %s is %q: %v", data, asJSON, err)
		}
		if err := yaml.Unmarshal(data, &asYAML); err != nil || !reflect.DeepEqual(asYAML, asJSON) {
			t.Errorf("as YAML, %s is %q: %v", data, asYAML, err)
		}
	})
}
