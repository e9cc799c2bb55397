package secrets_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/secrets"
)

func secret(values ...string) object.Object {
	s := &corev1.Secret{TypeMeta: coreSecret, Data: map[string][]byte{}}
	for i, value := range values {
		s.Data[fmt.Sprint("key", i)] = []byte(value)
	}
	return s
}

var coreSecret = metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}

func redact(text string, from []object.Object, public ...string) string {
	var values secrets.Values
	for _, obj := range from {
		values.Add(obj)
	}
	return values.Redact(text, public...)
}

func TestAValueIsWithheldInEachSpelling(t *testing.T) {
	from := []object.Object{secret("a<b \"c\"\n")}
	for name, spelling := range map[string]string{
		"plain, without its newline": `a<b "c"`,
		"base64":                     "YTxiICJjIgo=",
		"JSON":                       `a\u003cb \"c\"`,
		"Go":                         `a<b \"c\"`,
		"URL":                        "a%3Cb+%22c%22",
	} {
		if got, want := redact("bad "+spelling+", and "+spelling, from), "bad [withheld], and [withheld]"; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestRedactTakesWholeValuesAndNothingElse(t *testing.T) {
	untyped := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret", "data": map[string]any{"a": "aHVudGVyMg==", "b": "not base64", "c": int64(1)}}}
	for name, c := range map[string]struct {
		from       []object.Object
		text, want string
	}{
		"no Secret":                 {nil, "hunter2", "hunter2"},
		"an empty one":              {[]object.Object{secret(), secret("")}, "hunter2", "hunter2"},
		"from four bytes on":        {[]object.Object{secret("yes", "four")}, "yes four key0", "yes [withheld] key0"},
		"a value within another":    {[]object.Object{secret("pass"), secret("password")}, "password pass", "[withheld] [withheld]"},
		"a value within the marker": {[]object.Object{secret("hunter2", "held")}, "hunter2 held", "[withheld] [withheld]"},
		"a public value":            {[]object.Object{secret("shop", "hunter2")}, "shop hunter2", "shop [withheld]"},
		"an unstructured Secret":    {[]object.Object{untyped}, "hunter2", "[withheld]"},
	} {
		if got := redact(c.text, c.from, "shop"); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyTheCoreGroupHasSecrets(t *testing.T) {
	for meta, want := range map[metav1.TypeMeta]bool{
		{APIVersion: "v1", Kind: "Secret"}:             true,
		{APIVersion: "v1", Kind: "ConfigMap"}:          false,
		{APIVersion: "example.com/v1", Kind: "Secret"}: false,
	} {
		obj := &corev1.Secret{TypeMeta: meta, Data: map[string][]byte{"k": []byte("hunter2")}}
		if got := redact("hunter2", []object.Object{obj}) == secrets.Withheld; got != want {
			t.Errorf("%v: got %t", meta, got)
		}
	}
}
