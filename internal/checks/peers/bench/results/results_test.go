package results_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

func TestAppendingKeepsEarlierRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results")
	want := []results.Record{
		{Scenario: "new", Contestant: "tuned", Figures: results.Figures{"cpu": {1, 2}}},
		{Scenario: "idle", Contestant: "evenkeel"},
	}
	for _, r := range want {
		if err := results.Append(path, r); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := results.Read(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for _, bad := range []string{`{"scenario":`, `{}`} {
		path := filepath.Join(t.TempDir(), "results")
		if err := os.WriteFile(path, []byte("\ufeff"+`{"scenario":"new","contestant":"tuned"}`+"\r\n\r\n"+bad), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := results.Read(path); err == nil || !strings.Contains(err.Error(), "results:3:") {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
