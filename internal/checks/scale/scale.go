// Package scale runs a benchmark at two sizes, to show that its cost is linear.
package scale

import (
	"fmt"
	"runtime"
	"testing"
)

// Run runs what prepare returns, at size and at ten times that. Its metric cpu-ns/op counts
// the whole process, and so the garbage collector too.
//
// The smaller size takes turns among ten inputs, so that both have a heap of the same size.
// Otherwise it would stay in the processor's caches, and the collector would have less to mark.
func Run(b *testing.B, name string, size int, prepare func(b *testing.B, n int) (op func())) {
	for _, n := range [...]int{size, 10 * size} {
		b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
			ops := make([]func(), 10*size/n)
			for i := range ops {
				ops[i] = prepare(b, n)
				ops[i]()
			}
			runtime.GC()
			b.ReportAllocs()
			start := processCPU()
			for i := 0; b.Loop(); i++ {
				ops[i%len(ops)]()
			}
			if used := processCPU() - start; used > 0 {
				b.ReportMetric(float64(used)/float64(b.N), "cpu-ns/op")
			}
		})
	}
}

// Edit is a way to change a list.
type Edit struct {
	Name string
	// item says which item is at index i of n after the change, and how often it has been changed.
	item func(i, n int) (id, revision int)
}

// Edits returns the changes that a search for an item's earlier version finds hardest.
func Edits() []Edit {
	return []Edit{
		{"one-changed", func(i, n int) (int, int) { return i, i / (n - 1) }},
		{"all-changed", func(i, _ int) (int, int) { return i, 1 }},
		{"shifted", func(i, _ int) (int, int) { return i + 1, 0 }},
		{"reversed", func(i, n int) (int, int) { return n - 1 - i, 0 }},
		{"replaced", func(i, n int) (int, int) { return n + i, 0 }},
		{"duplicates", func(i, _ int) (int, int) { return i % 3, i % 2 }},
	}
}

// Lists returns a list of n items before e, and after it.
func Lists[T any](e Edit, n int, item func(id, revision int) T) (lists [2][]T) {
	for i := range n {
		lists[0], lists[1] = append(lists[0], item(i, 0)), append(lists[1], item(e.item(i, n)))
	}
	return lists
}
