package scenario_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/child"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/report"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/scenario"
	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

const foos = 60

func tiny(t *testing.T, records *[]results.Record) scenario.Options {
	return scenario.Options{
		Scenarios: scenario.Names(), Contestants: []string{"evenkeel", "tuned"},
		Foos: foos, Rounds: 1, Handovers: 1, Small: 10, Large: 30, Idle: 100 * time.Millisecond, BenchTime: time.Millisecond,
		Progress: t.Output(),
		Save:     func(r results.Record) error { *records = append(*records, r); return nil },
	}
}

func run(t *testing.T, o scenario.Options) {
	t.Helper()
	err := scenario.Run(t.Context(), o)
	if child.Supported() != nil || errors.Is(err, controlplane.ErrNoBinaries) && os.Getenv("CI") == "" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// A run fails unless every Foo converges, so that is asserted throughout.
func TestTheWholeComparisonGivesTheExpectedCounts(t *testing.T) {
	var records []results.Record
	o := tiny(t, &records)
	o.Profiles = t.TempDir()
	run(t, o)
	// Its handover would take a whole lease.
	o.Contestants, o.Scenarios = []string{"default"}, []string{"new"}
	run(t, o)

	samples := func(scenario, contestant, figure string) (all []float64) {
		for _, r := range records {
			if r.Scenario == scenario && r.Contestant == contestant {
				all = append(all, r.Figures[figure]...)
			}
		}
		return all
	}
	for _, want := range []struct {
		scenario, contestant, figure string
		least, most                  float64
	}{
		{"new", "evenkeel", "writes", 3, 3},
		{"new", "evenkeel", "failed", 0, 0},
		{"new", "tuned", "writes", 3, 3},
		{"new", "tuned", "failed", 0, 0},
		{"new", "default", "writes", 3, 30},
		{"edits", "evenkeel", "writes", 2, 12},
		{"edits", "evenkeel", "failed", 0, 0},
		{"restart", "evenkeel", "writes", 0, 0},
		{"restart", "tuned", "writes", 0, 0},
		{"shards", "one", "writes", 3, 3},
		{"shards", "one", "cached", 2 * foos, 2 * foos},
		{"shards", "four", "writes", 3, 4},
		{"shards", "four", "cached", 1, foos},
		{"shards", "four", "kill-lost", 0, 0},
	} {
		if got := samples(want.scenario, want.contestant, want.figure); len(got) == 0 || slices.Min(got) < want.least || slices.Max(got) > want.most {
			t.Errorf("%+v: got %v", want, got)
		}
	}

	r := report.New(records)
	// Each row that has a target says "met" or "missed", if the names of the figures agree.
	if text := r.Markdown(); strings.Contains(text, "not measured") || strings.Count(text, " met |")+strings.Count(text, "**missed**") != 28 {
		t.Errorf("the report does not judge all 28 targets:\n%s", text)
	}
	if _, err := r.Chart(); err != nil {
		t.Error(err)
	}
	for _, name := range []string{"new.cpu.pprof", "restart.cpu.pprof", "restart.allocs.pprof"} {
		if data, err := os.ReadFile(filepath.Join(o.Profiles, name)); !strings.HasPrefix(string(data), "\x1f\x8b") {
			t.Errorf("%s is not a gzipped profile (%v)", name, err)
		}
	}
}

func TestBadOptionsAreRefusedBeforeAnythingRuns(t *testing.T) {
	for want, spoil := range map[string]func(*scenario.Options){
		`no scenario "neww"`:   func(o *scenario.Options) { o.Scenarios = []string{"size", "neww"} },
		`no contestant "ours"`: func(o *scenario.Options) { o.Contestants = []string{"ours"} },
		"must be positive":     func(o *scenario.Options) { o.Foos = 0 },
		"must be above":        func(o *scenario.Options) { o.Large = o.Small },
	} {
		var records []results.Record
		o := tiny(t, &records)
		spoil(&o)
		if err := scenario.Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) || len(records) > 0 {
			t.Errorf("got %v and %d records, want %q and none", err, len(records), want)
		}
	}
}
