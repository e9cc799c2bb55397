package scenario

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
)

var (
	queueLine = regexp.MustCompile(`(?m)^BenchmarkAddGetDone/(\S+)/queue=(\S+)/\S*\s+\d+\s+([\d.]+) ns/op`)
	unitLine  = regexp.MustCompile(`(\w+) took ([\d.]+) s`)
)

func (s *session) queues(ctx context.Context) error {
	args := []string{"-test.run=^$", "-test.bench=AddGetDone", "-test.benchtime=" + s.BenchTime.String()}
	return s.goTest(ctx, "queue", queuePackage, args, queueLine, func(match []string, of func(string) results.Figures) error {
		nanoseconds, err := strconv.ParseFloat(match[3], 64)
		of(match[2]).Add(match[1], 1e9/nanoseconds)
		return err
	})
}

// unitTests keeps a process's first test apart, since it pays for what is set up once.
func (s *session) unitTests(ctx context.Context) error {
	for _, args := range [][]string{{"-test.run=^TestOneFooInMemory$", "-test.count=21"}, {"-test.run=^TestOneFooOnEnvtest$", "-test.count=2"}} {
		err := s.goTest(ctx, "unit", peerPackage, append(args, "-test.v"), unitLine, func(match []string, of func(string) results.Figures) error {
			seconds, err := strconv.ParseFloat(match[2], 64)
			if figures := of(match[1]); figures["first"] == nil {
				figures.Add("first", seconds)
			} else {
				figures.Add("later", seconds)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// goTest runs a test binary, and saves the figures that note finds for each contestant.
func (s *session) goTest(ctx context.Context, scenario, pkg string, args []string, line *regexp.Regexp, note func(match []string, of func(contestant string) results.Figures) error) error {
	b, err := s.build(ctx, scenario)
	if err != nil {
		return err
	}
	dir, err := packageDir(ctx, pkg)
	if err != nil {
		return err
	}
	text, err := output(ctx, dir, b.path, args...)
	if err != nil {
		return err
	}
	found := map[string]results.Figures{}
	of := func(contestant string) results.Figures {
		if found[contestant] == nil {
			found[contestant] = results.Figures{}
		}
		return found[contestant]
	}
	for _, match := range line.FindAllStringSubmatch(text, -1) {
		if err := note(match, of); err != nil {
			return err
		}
	}
	if len(found) == 0 {
		return fmt.Errorf("%s measured nothing:\n%s", scenario, text)
	}
	for _, contestant := range slices.Sorted(maps.Keys(found)) {
		if err := s.save(results.Record{Scenario: scenario, Contestant: contestant, Build: b.build, Figures: found[contestant]}); err != nil {
			return err
		}
	}
	return nil
}
