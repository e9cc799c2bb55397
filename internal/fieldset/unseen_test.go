package fieldset_test

import (
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
)

func TestAnItemThatLeavesAKeyToItsDefaultIsSearchedForWhatIsEmptied(t *testing.T) {
	mine := fieldset.ParseOwned(`{"f:spec":{"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{".":{},"f:port":{},"f:options":{"f:a":{}}}}}}`)
	for options, want := range map[string]bool{`{"a":2}`: true, `{}`: false} { // The server makes null of the latter.
		d := fieldset.Desired{Body: parse(t, `{"spec":{"ports":[{"port":80,"options":`+options+`}]}}`)}
		if got := d.MergesPlainly(fieldset.Stored{Ownership: fieldset.Ownership{Mine: mine}}, func(fieldset.Path) bool { return false }); got != want {
			t.Errorf("with the options %s, it merges plainly: %v", options, got)
		}
	}
}

// A commit's hash can look like this. As a quantity, it would take hours to compare.
func TestATextThatLooksLikeAHugeNumberIsComparedAsText(t *testing.T) {
	for _, text := range []string{"1e2000000000", "1e-2000000000"} {
		body := map[string]any{"data": map[string]any{"commit": text}}
		d := fieldset.Desired{Body: body, Values: body, BuiltIn: true}
		if d.Satisfied(fieldset.ParseOwned(`{"f:data":{"f:commit":{}}}`), parse(t, `{"data":{"commit":"123"}}`)) {
			t.Errorf("%s is taken for 123", text)
		}
	}
}
