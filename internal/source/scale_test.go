package source_test

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

// startKinds declares all of x's kinds, and returns once each can be read.
func startKinds(t testing.TB, x *extension) (_ *source.Set, stop func()) {
	set := x.connect(t)
	for i := range x.kinds {
		declare(t, set, i, source.Options{})
	}
	stop = set.Start(t.Context())
	for _, s := range set.All() {
		check(t, s.Ready(t.Context(), ""))
	}
	return set, stop
}

func TestTheKindsOfAGroupShareTheDiscoveryOfAStartButNotWithLaterOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExtension(quirks{streams: served})
		x.kinds = 20
		set, stop := startKinds(t, x)
		defer stop()
		rig.Equal(t, "requests, of which one is for the declarations", x.discoveries, 2)

		x.locked(func() { x.kinds = 1 })
		_, err := set.Identify(t.Context(), extensionVersion.WithResource("kind1s"))
		rig.Says(t, err, "cannot list kind1s.extension.example.com: the API server does not serve it")
	})
}

func TestAResourceThatIsInstalledDuringSetupIsFound(t *testing.T) {
	x := newExtension(quirks{})
	set := x.connect(t)
	declare(t, set, 0, source.Options{})
	x.kinds++
	declare(t, set, 1, source.Options{})
}

func inNamespaces(n int) source.Options {
	opts := source.Options{Namespaces: []string{"default"}}
	for i := range n - 1 {
		opts.Namespaces = append(opts.Namespaces, fmt.Sprint("tenant-", i))
	}
	return opts
}

// reads returns a function that reads an object in each way that covers the whole scope.
func reads(t testing.TB, namespaces int) func() {
	_, s := newExtension(quirks{streams: served}, "a").start(t, inNamespaces(namespaces))
	reader, index := source.Reader{Source: s}, s.AddIndex(func(obj object.Object) []any { return []any{obj.GetName()} })
	return func() {
		found, err := reader.Lookup(t.Context(), index, "a")
		check(t, err)
		listed, err := reader.List(t.Context(), "", nil)
		if check(t, err); len(found.Entries) != 1 || len(listed) != 1 {
			t.Fatalf("looked up %d objects and listed %d, want one", len(found.Entries), len(listed))
		}
	}
}

func TestAReadAllocatesNothingForTheNamespacesInScope(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		few, many := reads(t, 2), reads(t, 100)
		synctest.Wait()
		rig.Equal(t, "allocations", testing.AllocsPerRun(20, many), testing.AllocsPerRun(20, few))
	})
}

func atSizes(b *testing.B, size int, run func(b *testing.B, n int)) {
	for _, n := range []int{size, 10 * size} {
		b.Run(fmt.Sprint(n), func(b *testing.B) { run(b, n) })
	}
}

// BenchmarkReadsInNamespacesScales does a Lookup and a List across n namespaces, once for each of them.
func BenchmarkReadsInNamespacesScales(b *testing.B) {
	atSizes(b, 100, func(b *testing.B, n int) {
		read := reads(b, n)
		for b.Loop() {
			for range n {
				read()
			}
		}
	})
}

// BenchmarkStartInNamespacesScales starts and stops one kind in n namespaces.
func BenchmarkStartInNamespacesScales(b *testing.B) {
	atSizes(b, 100, func(b *testing.B, n int) {
		for b.Loop() {
			set := newExtension(quirks{streams: served}).connect(b)
			s := declare(b, set, 0, inNamespaces(n))
			stop := set.Start(b.Context())
			check(b, s.Ready(b.Context(), ""))
			stop()
		}
	})
}

// BenchmarkDiscoveryScales declares, starts and stops n kinds of one group.
func BenchmarkDiscoveryScales(b *testing.B) {
	atSizes(b, 50, func(b *testing.B, n int) {
		for b.Loop() {
			x := newExtension(quirks{streams: served})
			x.kinds = n
			_, stop := startKinds(b, x)
			stop()
		}
	})
}
