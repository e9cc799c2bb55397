package apply

import (
	"encoding/json"
	"testing"
)

func TestACopiedMarkStaysWithItsOwnSelectorInAList(t *testing.T) {
	const mark = `"evenkeel.dev/owner-uid":"u"`
	var from, to any
	for text, into := range map[string]*any{
		`[{"matchLabels":{"app":"a",` + mark + `}},{"matchLabels":{"app":"c","evenkeel.dev/owner-uid":"own"}}]`: &from,
		`[{"matchLabels":{"app":"b"}},{"matchLabels":{"app":"a"}},{"matchLabels":{"app":"c"}}]`:                 &to,
	} {
		if err := json.Unmarshal([]byte(text), into); err != nil {
			t.Fatal(err)
		}
	}
	copyMark(from, to, "own", false)
	got, _ := json.Marshal(to)
	if want := `[{"matchLabels":{"app":"b"}},{"matchLabels":{"app":"a",` + mark + `}},{"matchLabels":{"app":"c"}}]`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
