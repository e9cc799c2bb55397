// Package report turns results into Markdown tables and a chart, and judges them
// against the targets.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

type series struct{ scenario, contestant string }

// Report holds the records that can be compared.
type Report struct {
	figures  map[series]results.Figures
	sizes    map[string]string // by scenario
	builds   map[series]string
	outdated int
}

// New keeps, of each scenario, the records of its latest size, and of those the
// ones with each contestant's latest build. So one file can outlive a change to
// one contestant.
func New(records []results.Record) *Report {
	r := &Report{figures: map[series]results.Figures{}, sizes: map[string]string{}, builds: map[series]string{}}
	for _, record := range records {
		r.sizes[record.Scenario] = record.Size
	}
	for _, record := range slices.Backward(records) {
		s := series{record.Scenario, record.Contestant}
		if build, known := r.builds[s]; record.Size != r.sizes[s.scenario] || known && build != record.Build {
			r.outdated++
			continue
		} else if !known {
			r.builds[s], r.figures[s] = record.Build, results.Figures{}
		}
		for name, values := range record.Figures {
			r.figures[s][name] = append(r.figures[s][name], values...)
		}
	}
	return r
}

func (r *Report) samples(row row, column string) samples {
	return r.figures[series{row.scenario, column}][row.figure]
}

// comparison is a row's subject against its base.
type comparison struct {
	subject samples
	base    float64
	hasBase bool
}

// compare takes the largest of several bases, which are rates.
func (r *Report) compare(t table, row row) comparison {
	c := comparison{subject: r.samples(row, cmp.Or(row.subject, t.columns[0]))}
	for _, column := range t.bases {
		if s := r.samples(row, column); len(s) > 0 {
			c.base, c.hasBase = max(c.base, s.median()), true
		}
	}
	return c
}

func (c comparison) ratio() (float64, bool) {
	if len(c.subject) == 0 || c.base <= 0 {
		return 0, false
	}
	return c.subject.median() / c.base, true
}

func (c comparison) verdict(t target) string {
	switch {
	case t.met == nil:
		return ""
	case len(c.subject) == 0 || t.needsBase && !c.hasBase:
		return "not measured"
	case t.met(c.subject.median(), c.base, slices.Max(c.subject)):
		return "met"
	}
	return "**missed**"
}

// Markdown returns a table for each group of scenarios that has results.
func (r *Report) Markdown() string {
	var out strings.Builder
	for _, t := range tables {
		r.writeTable(&out, t)
	}
	out.WriteString("A figure is the median, with the range in brackets. A target that is a count or a time must hold in every run.\n")
	if r.outdated > 0 {
		fmt.Fprintf(&out, "Records of an earlier size or build, which are left out: %d.\n", r.outdated)
	}
	return out.String()
}

func (r *Report) writeTable(out *strings.Builder, t table) {
	var lines []string
	notes := map[string]bool{}
	for _, row := range t.rows {
		var cells, counts []string
		measured := false
		for _, column := range t.columns {
			s := r.samples(row, column)
			cells, counts = append(cells, s.in(row.unit)), append(counts, fmt.Sprint(len(s)))
			if measured = measured || len(s) > 0; len(s) > 0 {
				notes[strings.TrimSpace(fmt.Sprintf("%s: build %s", column, r.builds[series{row.scenario, column}]))] = true
			}
		}
		if !measured {
			continue
		}
		c, ratio := r.compare(t, row), ""
		if value, ok := c.ratio(); ok {
			ratio = digits(value) + "×"
		}
		lines = append(lines, line(slices.Concat([]string{row.label}, cells,
			[]string{ratio, row.target.text, c.verdict(row.target), r.sizes[row.scenario], strings.Join(counts, ", ")})))
	}
	if len(lines) == 0 {
		return
	}
	fmt.Fprintf(out, "### %s\n\n%s|---|%s---|---|---|---|\n%s\n%s.\n\n", t.title,
		line(slices.Concat([]string{"Figure"}, t.columns, []string{"Ratio", "Target", "Result", "Size", "Samples"})),
		strings.Repeat("---:|", len(t.columns)+1), strings.Join(lines, ""), strings.Join(slices.Sorted(maps.Keys(notes)), "; "))
}

func line(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
