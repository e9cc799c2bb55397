package scenario

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheAuditLogIsCountedOnceEvenIfALineArrivesInHalves(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	log, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var a audit
	if a.file, err = os.Open(path); err != nil {
		t.Fatal(err)
	}
	defer a.file.Close()
	for _, step := range []struct {
		text string
		want tally
	}{
		{`{"objectRef":{"resource":"events"},"responseStatus":{"code":201}}` + "\n" + `{"objectRef":{"resou`, tally{events: 1}},
		{`rce":"foos"},"responseStatus":{"code":409}}` + "\n", tally{writes: 1, failed: 1}},
		{`{"objectRef":{"resource":"leases"},"responseStatus":{"code":409}}` + "\n", tally{leases: 1}},
	} {
		if _, err := log.WriteString(step.text); err != nil {
			t.Fatal(err)
		}
		if writes, err := a.read(); err != nil || count(writes) != step.want {
			t.Errorf("after %s: %+v, %v; want %+v", step.text, count(writes), err, step.want)
		}
	}
}
