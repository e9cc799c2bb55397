//go:build linux

// Command soak runs two replicas of the Foo controller on a real control plane,
// under constant load and faults, and exits with 1 if they get anything wrong.
// docs/soak.md describes the faults and the checks.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/evenkeel-dev/evenkeel/internal/shard"
)

type options struct {
	duration time.Duration
	seed     uint64
	shards   int
	quick    bool
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := command(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func command(ctx context.Context, args []string, stdout, stderr io.Writer) (code int) {
	var o options
	flags := flag.NewFlagSet("soak", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.DurationVar(&o.duration, "duration", 20*time.Minute, "begin rounds for this long; there are at least three")
	flags.Uint64Var(&o.seed, "seed", 0, "seed the steps and the order of faults; 0 picks one")
	flags.IntVar(&o.shards, "shards", 0, "divide the Foos into this many shards, instead of electing one leader")
	flags.BoolVar(&o.quick, "quick", false, "run one short round, and judge all but heap and goroutines")
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return 0
	case err != nil:
		return 2
	case flags.NArg() > 0:
		fmt.Fprintf(stderr, "soak: unexpected argument %q; there are only flags\n", flags.Arg(0))
		return 2
	case o.duration <= 0:
		fmt.Fprintln(stderr, "soak: -duration must be above zero")
		return 2
	case o.shards < 0 || o.shards == 1 || o.shards > shard.Max:
		fmt.Fprintf(stderr, "soak: -shards must be from 2, one for each replica, to %d\n", shard.Max)
		return 2
	}
	if o.seed == 0 {
		o.seed = 1 + rand.Uint64N(1e6)
	}
	if err := run(ctx, o, stdout); err != nil {
		fmt.Fprintf(stderr, "FAIL with -seed %d: %v\n", o.seed, err)
		return 1
	}
	fmt.Fprintln(stdout, "PASS")
	return 0
}
