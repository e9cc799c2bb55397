package api

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestJSONEventsNeedNoLinesOfTheirOwn(t *testing.T) {
	tricky := `{"type":"ADDED","object":{"data":{"a":"}}} \" {\\"},"metadata":{"name":"abc"}}}`
	body := strings.TrimSpace(line("ADDED", 1)) + tricky + strings.TrimSpace(line("MODIFIED", 1000)) + " " + line("DELETED", 2)
	for name, reader := range map[string]io.Reader{"at once": strings.NewReader(body), "byte by byte": iotest.OneByteReader(strings.NewReader(body))} {
		if got, want := fmt.Sprint(read(reader)), "[ADDED:1 ADDED:3 MODIFIED:1000 DELETED:2]"; got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}
