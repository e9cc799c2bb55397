package typed_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/diff"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/checks/typedtest"
	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

// decodeBothWays reports whether the fast way gave a result.
func decodeBothWays(t *testing.T, data []byte, kind int) bool {
	t.Helper()
	got, want := typedtest.Empty()[kind], typedtest.Empty()[kind]
	if !typed.Decode(data, got) {
		return false
	}
	if err := utiljson.Unmarshal(data, want); err != nil {
		t.Fatalf("%q was decoded as a %T, though: %v", data, got, err)
	} else if !reflect.DeepEqual(got, want) {
		t.Fatalf("%q as a %T: %s", data, got, diff.Diff(want, got))
	}
	return true
}

func TestDecodeHandlesWhatAServerSendsAsTheGeneralDecoderDoes(t *testing.T) {
	for seed := range int64(100) {
		for kind, obj := range typedtest.Random(seed) {
			data, err := json.MarshalIndent(obj, "", strings.Repeat(" ", int(seed%2)))
			if err != nil {
				t.Fatal(err)
			}
			if !decodeBothWays(t, data, kind) {
				t.Fatalf("seed %d: gave up on %s", seed, data)
			}
		}
	}
}

func FuzzDecodeNeverDisagreesWithTheGeneralDecoder(f *testing.F) {
	for _, text := range []string{
		`{"required":{"count":32768}}`, `{"required":{"count":1.0}}`, `{"required":{"count":01}}`, `{"required":{"count":- 1}}`, `{"required":{"count":-0}}`,
		`{"required":{"name":"\ud800","on":null,"since":null}}`, "{\"required\":{\"name\":\"\xff\"}}", `{"Required":{"count":1}}`, `{"r\u0065quired":{"on":true}}`,
		`{"pointers":{"a":{"size":1}},"pointers":{"b":null}}`, `{"required":{"list":[1,2]},"required":{"list":[null]}}`, `{"at":"2020-01-01T00:00:00Z","at":null}`,
		`{"at":"yesterday"}`, `{"data":"YQ==","x":[1e3,{"a":tru}]}`, `{"x":"\u12"}`, `{"x":1,}`, `{,}`, `{} x`, "{}\x00", `[]`, `null`, ``, `{"x":[1 2]}`,
		`{"required":{"on":true,"on":false,"port":"http"},"every":"1h","nodes":{"":{"next":{}}}}`, `{"ratio":1e400,"raw":null,"quoted":{"count":"1"}}`,
		`{"x":` + strings.Repeat("[", 20_000),
	} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, kind := range []int{5, 6} {
			decodeBothWays(t, data, kind)
		}
	})
}
