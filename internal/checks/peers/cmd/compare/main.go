// Command compare measures the Foo controller beside the same one on
// controller-runtime, and prints the results as Markdown. It needs Linux, and the
// binaries of package controlplane. Run it in internal/checks/peers:
//
//	go run ./cmd/compare -results results.jsonl -scenarios new,restart
//	go run ./cmd/compare -results results.jsonl -report -chart chart.svg
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/report"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/results"
	"github.com/evenkeel-dev/evenkeel/internal/checks/peers/bench/scenario"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run() error {
	o := scenario.Options{Progress: os.Stderr}
	scenarios := flag.String("scenarios", strings.Join(scenario.Names(), ","), "what to measure")
	contestants := flag.String("contestants", strings.Join(scenario.Contestants(), ","), "whom to measure; queue, unit, linear and shards have their own")
	flag.IntVar(&o.Foos, "foos", 10000, "the number of Foos on the real server")
	flag.IntVar(&o.Rounds, "rounds", 3, "how often each contestant runs, each time on a fresh server")
	flag.IntVar(&o.Handovers, "handovers", 5, "the handovers in each round, each over all the Foos")
	flag.IntVar(&o.Small, "small", 10000, "the smaller number of Foos in linear")
	flag.IntVar(&o.Large, "large", 100000, "the larger number of Foos in linear")
	flag.DurationVar(&o.Idle, "idle", 30*time.Second, "how long to observe an idle controller")
	flag.DurationVar(&o.BenchTime, "benchtime", time.Second, "how long to run each benchmark of a queue")
	flag.StringVar(&o.Profiles, "profiles", "", "a `folder` for evenkeel's CPU and allocation profiles; pass NAME.allocs-base.pprof, if there is one, to pprof's -base")
	file := flag.String("results", "", "a `file` that each result is appended to, and whose earlier results are reported too")
	onlyReport := flag.Bool("report", false, "measure nothing, and report on -results")
	chart := flag.String("chart", "", "a `file` for the SVG chart")
	flag.Parse()
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; -help lists the flags", flag.Arg(0))
	} else if *onlyReport && *file == "" {
		return errors.New("-report needs -results")
	}
	o.Scenarios, o.Contestants = strings.Split(*scenarios, ","), strings.Split(*contestants, ",")

	records, err := earlier(*file, !*onlyReport)
	if err != nil {
		return err
	}
	o.Save = func(r results.Record) error {
		if records = append(records, r); *file == "" {
			return nil
		}
		return results.Append(*file, r)
	}
	if !*onlyReport {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		err = scenario.Run(ctx, o)
	}
	if len(records) == 0 {
		return errors.Join(err, errors.New("there are no results"))
	}
	return errors.Join(err, show(report.New(records), *chart))
}

// earlier reads the results so far. It also finds out, before anything is
// measured, whether more can be written.
func earlier(path string, willWrite bool) ([]results.Record, error) {
	if path == "" {
		return nil, nil
	}
	if willWrite {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		if err != nil {
			return nil, err
		}
		file.Close()
	}
	return results.Read(path)
}

func show(r *report.Report, chartFile string) error {
	if fmt.Print(r.Markdown()); chartFile == "" {
		return nil
	}
	svg, err := r.Chart()
	if err != nil {
		return err
	}
	return os.WriteFile(chartFile, []byte(svg), 0o644)
}
