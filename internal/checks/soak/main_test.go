//go:build linux

package main

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

func TestOneRoundHasEveryFaultAndEndsWell(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	var out strings.Builder
	err := run(t.Context(), options{quick: true, seed: 1}, &out)
	if errors.Is(err, controlplane.ErrNoBinaries) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if t.Log(out.String()); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(os.TempDir()); err != nil || len(left) > 0 {
		t.Errorf("the run left %v behind: %v", left, err)
	}
}

func TestBadArgumentsAreRefusedByName(t *testing.T) {
	for _, arg := range []string{"-duration=0s", "-duration=20", "-shards=-1", "-shards=1", "-shards=257", "-seed=x", "20m"} {
		var stderr strings.Builder
		name, _, _ := strings.Cut(arg, "=")
		if code := command(t.Context(), []string{arg}, &stderr, &stderr); code != 2 || !strings.Contains(stderr.String(), name) {
			t.Errorf("%s: exit code %d, and %q", arg, code, stderr.String())
		}
	}
}
