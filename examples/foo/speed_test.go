package foo_test

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/examples/foo"
	"github.com/evenkeel-dev/evenkeel/examples/foo/v1alpha1"
	ktest "github.com/evenkeel-dev/evenkeel/testing"
)

var speed = flag.Bool("speed", false, "measure how long Foo's tests take")

// TestSpeed is a benchmark. It has the form of a test because a synctest bubble
// needs a *testing.T.
func TestSpeed(t *testing.T) {
	if !*speed {
		t.Skip("pass -speed to run it")
	}
	for _, foos := range []int{1, 1000} {
		result := testing.Benchmark(func(b *testing.B) {
			for b.Loop() {
				converge(t, foos)
			}
		})
		t.Logf("%4d Foos: %v a test, %d kB allocated, mean of %d", foos,
			time.Duration(result.NsPerOp()).Round(10*time.Microsecond), result.AllocedBytesPerOp()/1000, result.N)
	}
}

// TestSpeedOfExploring is a benchmark too.
func TestSpeedOfExploring(t *testing.T) {
	if !*speed {
		t.Skip("pass -speed to run it")
	}
	result := testing.Benchmark(func(b *testing.B) {
		for b.Loop() {
			exploreLifeCycle(t)
		}
	})
	t.Logf("a Foo's whole life: %v, %d MB allocated, mean of %d",
		time.Duration(result.NsPerOp()).Round(10*time.Millisecond), result.AllocedBytesPerOp()/1e6, result.N)
}

// converge is a whole test, from a new server to the stop, with all checks on.
func converge(t *testing.T, foos int) {
	ktest.Run(t, func(t testing.TB, env *ktest.Env) {
		env.Start(foo.Setup)
		env.Together(func() {
			for i := range foos {
				ktest.Create(env, newFoo(fmt.Sprint("site-", i), 1))
			}
		})
		all := ktest.List[*v1alpha1.Foo](env)
		equal(t, "Foos", len(all), foos)
		for _, f := range all {
			wantState(t, f, conditions.Ready)
		}
	}, ktest.CRDs("deploy/crd.yaml"), ktest.StandIns())
}
