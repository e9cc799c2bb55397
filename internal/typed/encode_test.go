package typed_test

import (
	"bytes"
	"encoding/json"
	"testing"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/evenkeel-dev/evenkeel/internal/typed"
)

func FuzzEncodeWritesWhatTheGeneralEncoderDoes(f *testing.F) {
	f.Add(`{"b":[1,-2,1.5,1e30,true,null,[],{}],"a":{"<é>":"\"\\\n&\u007f\u2028"},"":""}`, "\xff")
	f.Fuzz(func(t *testing.T, document, text string) {
		var value any
		if utiljson.Unmarshal([]byte(document), &value) != nil {
			t.Skip()
		}
		value = map[string]any{text: text, "document": value, "none": []any{[]any(nil), map[string]any(nil)}}
		want, _ := json.Marshal(value)
		if got, err := typed.Encode(value); err != nil || !bytes.Equal(got, want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	})
}
