package fieldset_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"go.uber.org/goleak"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/object"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func parse(t *testing.T, text string) (fields map[string]any) {
	t.Helper()
	if err := utiljson.Unmarshal([]byte(text), &fields); err != nil {
		t.Fatal(err)
	}
	return fields
}

type custom[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec S `json:"spec"`
}

func (c *custom[S]) DeepCopyObject() runtime.Object { return new(*c) }

type (
	required struct {
		Count int                `json:"count"`
		On    bool               `json:"on"`
		Name  string             `json:"name"`
		Port  intstr.IntOrString `json:"port"`
		List  []string           `json:"list"`
	}
	Optional struct {
		Count int   `json:"count,omitempty"`
		On    *bool `json:"on,omitempty"`
	}
	nested struct {
		Optional `json:",inline"`
		ByName   map[string]required  `json:"byName,omitempty"`
		Raw      runtime.RawExtension `json:"raw,omitempty"`
		Since    metav1.Time          `json:"since"`
	}
)

func TestNamedLeavesOutOnlyWhatWasNeverSet(t *testing.T) {
	for name, c := range map[string]struct {
		obj  object.Object
		want string
	}{
		"nothing":           {&appsv1.Deployment{}, `{}`},
		"a pointer to zero": {&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(0))}}, `{"spec":{"replicas":0}}`},
		"an empty value":    {&corev1.ConfigMap{Data: map[string]string{"k": ""}}, `{"data":{"k":""}}`},
		"an unset port":     {&corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}, `{"spec":{"ports":[{"port":80}]}}`},
		"an empty struct that is pointed at": {
			&corev1.Pod{Spec: corev1.PodSpec{Volumes: []corev1.Volume{{Name: "v", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}}},
			`{"spec":{"volumes":[{"name":"v","emptyDir":{}}]}}`,
		},
		"a zero quantity in a map": {&corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.Quantity{}}}}, `{"spec":{"hard":{"pods":"0"}}}`},
		"required zeros":           {&custom[required]{}, `{"spec":{"count":0,"on":false}}`},
		"an empty list":            {&custom[required]{Spec: required{List: []string{}}}, `{"spec":{"count":0,"on":false,"list":[]}}`},
		"optional zeros":           {&custom[Optional]{}, `{}`},
		"inline, maps and raw JSON": {
			&custom[nested]{Spec: nested{Optional: Optional{On: new(false)}, ByName: map[string]required{"a": {}}, Raw: runtime.RawExtension{Raw: []byte(`{"n":0,"s":""}`)}}},
			`{"spec":{"on":false,"byName":{"a":{"count":0,"on":false}},"raw":{"n":0,"s":""}}}`,
		},
	} {
		got, err := fieldset.Named(c.obj)
		if err != nil || !reflect.DeepEqual(got, parse(t, c.want)) {
			t.Errorf("%s: got %v and %v, want %s", name, got, err, c.want)
		}
	}
}

func TestSatisfiedOnlyIfAnApplyWouldChangeNothing(t *testing.T) {
	const (
		ownsA     = `{"f:a":{}}`
		ownsPort  = `{"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}}`
		ownsSet   = `{"f:a":{"v:\"x\"":{},"v:\"y\"":{}}}`
		reference = `{"fieldRef":{"fieldPath":"p"}}`
		defaulted = `{"fieldRef":{"fieldPath":"p","apiVersion":"v1"}}`
	)
	for name, c := range map[string]struct {
		body, owned, live string
		builtIn, want     bool
	}{
		"equal":                     {body: `{"a":1}`, owned: ownsA, live: `{"a":1,"theirs":2}`, want: true},
		"drifted":                   {body: `{"a":1}`, owned: ownsA, live: `{"a":2}`},
		"removed":                   {body: `{"a":1}`, owned: ownsA, live: `{}`},
		"equal but not ours":        {body: `{"a":1,"b":2}`, owned: ownsA, live: `{"a":1,"b":2}`},
		"no longer named":           {body: `{"a":1}`, owned: `{"f:a":{},"f:b":{}}`, live: `{"a":1,"b":2}`},
		"nothing owned":             {body: `{"a":1}`, owned: `{}`, live: `{"a":1}`},
		"unreadable ownership":      {body: `{"a":1}`, owned: `{"f:a":{"i:0":{}}}`, live: `{"a":1}`},
		"a defaulted key":           {body: `{"ports":[{"port":80}]}`, owned: ownsPort, live: `{"ports":[{"port":1},{"port":80,"protocol":"TCP"}]}`, want: true},
		"another key":               {body: `{"ports":[{"port":81}]}`, owned: ownsPort, live: `{"ports":[{"port":80,"protocol":"TCP"}]}`},
		"a set with their item":     {body: `{"a":["x","y"]}`, owned: ownsSet, live: `{"a":["x","z","y"]}`, want: true},
		"a set in another order":    {body: `{"a":["y","x"]}`, owned: ownsSet, live: `{"a":["x","y"]}`},
		"a set item dropped":        {body: `{"a":["x"]}`, owned: ownsSet, live: `{"a":["x","y"]}`},
		"an atomic list grown":      {body: `{"a":[1]}`, owned: ownsA, live: `{"a":[1,2]}`},
		"an atomic list shrunk":     {body: `{"a":[1,2]}`, owned: ownsA, live: `{"a":[1]}`},
		"an atomic map grown":       {body: `{"a":{"x":1}}`, owned: ownsA, live: `{"a":{"x":1,"y":1}}`, builtIn: true},
		"a built-in default":        {body: reference, owned: `{"f:fieldRef":{}}`, live: defaulted, builtIn: true, want: true},
		"the same in a custom kind": {body: reference, owned: `{"f:fieldRef":{}}`, live: defaulted},
	} {
		d := fieldset.Desired{Body: parse(t, c.body), Values: parse(t, c.body), BuiltIn: c.builtIn}
		if got := d.Satisfied(fieldset.ParseOwned(c.owned), parse(t, c.live)); got != c.want {
			t.Errorf("%s: Satisfied = %t", name, got)
		}
	}
}

func TestTidyKeepsWhatDescribesAnObjectAndFoldsStringData(t *testing.T) {
	body := parse(t, `{"kind":"Secret","status":{},"metadata":{"name":"a","uid":"u","labels":{"l":"v"}},"data":{"a":"eA==","b":"eA=="},"stringData":{"b":"y"}}`)
	if err := fieldset.Normalize(body, schema.GroupVersionKind{Version: "v1", Kind: "Secret"}); err != nil {
		t.Fatal(err)
	}
	if want := parse(t, `{"metadata":{"labels":{"l":"v"}},"data":{"a":"eA==","b":"eQ=="}}`); !reflect.DeepEqual(body, want) {
		t.Errorf("got %v, want %v", body, want)
	}
}

func TestEncodedTextSurvivesBeingReadAsYAML(t *testing.T) {
	runes := []rune{0x2028, 0x2029, 0xfeff, 0xfffd, 0xfffe, 0xffff, 0x1f600}
	for r := range rune(0x100) {
		runes = append(runes, r)
	}
	for _, r := range runes {
		var got struct{ V string }
		want := "a " + string(r) + " b"
		data, err := fieldset.Encode(map[string]any{"V": want})
		if err != nil || !json.Valid(data) || yaml.Unmarshal(data, &got) != nil || got.V != want {
			t.Errorf("%U came back as %q from %s", r, got.V, data)
		}
	}
}
