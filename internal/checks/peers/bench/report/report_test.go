package report_test

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/report"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

func record(scenario, contestant, figure string, values ...float64) results.Record {
	return results.Record{Scenario: scenario, Contestant: contestant, Size: "9 Foos", Build: "b", Figures: results.Figures{figure: values}}
}

func TestRowsAreJudgedAgainstTheirTargets(t *testing.T) {
	oldBuild, oldSize := record("restart", "evenkeel", "cpu", 90), record("restart", "tuned", "cpu", 90)
	oldBuild.Build, oldSize.Size = "a", "1 Foos"
	text := report.New([]results.Record{
		oldBuild, oldSize,
		record("restart", "evenkeel", "cpu", 1, 9), record("restart", "evenkeel", "cpu", 2), record("restart", "tuned", "cpu", 3, 5),
		record("restart", "evenkeel", "acted", 3), record("restart", "tuned", "acted", 4),
		record("restart", "evenkeel", "writes", 0, 0, 1),
		record("restart", "evenkeel", "rss", 1<<20),
		record("queue", "plain", "workers=1/burst=1", 3e6),
		record("queue", "client-go", "workers=1/burst=1", 2e6), record("queue", "controller-runtime", "workers=1/burst=1", 1e6),
	}).Markdown()
	for _, want := range []string{
		"| Restart: CPU | 2 s (1–9) | 4 s (3–5) |  | 0.500× | ≤ 0.7× | met | 9 Foos | 3, 2, 0 |",
		"| 0.750× | ≤ 0.7× | **missed** |",
		"| Restart: writes | 0 (0–1) |  |  |  | 0 | **missed** |",
		"| 1 MiB |  |  |  | ≤ 0.6× | not measured |",
		"| 1.50× |  |  |", // The queue is compared with the faster peer, and has no target.
		"left out: 2.",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestTheChartHasABarAsLongAsEachRatio(t *testing.T) {
	records := []results.Record{record("restart", "evenkeel", "cpu", 1), record("restart", "evenkeel", "rss", 8)}
	if _, err := report.New(records).Chart(); err == nil {
		t.Error("a chart was drawn without the peer")
	}
	svg, err := report.New(append(records, record("restart", "tuned", "cpu", 2), record("restart", "tuned", "rss", 4))).Chart()
	if err != nil {
		t.Fatal(err)
	}
	var chart struct {
		Rects []struct {
			Width float64 `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(svg), &chart); err != nil || len(chart.Rects) != 3 || chart.Rects[1].Width != 4*chart.Rects[2].Width {
		t.Errorf("want a background, and bars for 2 and 0.5 (%v):\n%s", err, svg)
	}
}
