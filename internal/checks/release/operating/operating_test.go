// Package operating_test holds programs to the flags, config keys, routes and
// metrics that testdata records.
package operating_test

import (
	"errors"
	"flag"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

var record = flag.Bool("record", false, "Add what is new to the records in testdata.")

func TestMain(m *testing.M) {
	os.Unsetenv("KUBERNETES_SERVICE_HOST") // The tests may run in a Pod, where the default is to elect.
	goleak.VerifyTestMain(m)
}

// keeps fails unless today has every line of the named record.
func keeps(t *testing.T, name string, today []string) {
	t.Helper()
	file := "testdata/" + name + ".txt"
	text, err := os.ReadFile(file)
	if !*record || !errors.Is(err, fs.ErrNotExist) {
		check(t, err)
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); !slices.Contains(today, line) {
			t.Errorf("%s has %q, which is gone or has changed; see docs/compatibility.md", file, line)
		}
	}
	if len(today) == 0 {
		t.Error("found nothing to compare with", file)
	}
	if *record && !t.Failed() {
		slices.Sort(today)
		check(t, os.WriteFile(file, []byte(strings.Join(slices.Compact(today), "\n")+"\n"), 0o644))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
