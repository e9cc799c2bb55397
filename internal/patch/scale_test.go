package patch_test

import (
	"fmt"
	"testing"

	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
	"github.com/evenkeel-dev/evenkeel/internal/patch"
)

// One operation is all that a save of the status can take: each kind of patch, and a rebase after a conflict.
func BenchmarkPatchingScales(b *testing.B) {
	run := func(from, to map[string]any) func() {
		return func() {
			patch.InPlace(from, to, "u")
			patch.Between(from, to, "7")
			patch.Against(patch.Stored{Fields: from}, from, to, "7")
			patch.Rebase(from, to, to)
			patch.OnlyOurs(from, to, to)
		}
	}
	for _, shape := range []struct {
		name string
		item func(id, revision int) any
	}{
		{"keyed", func(id, revision int) any { return map[string]any{"name": fmt.Sprint(id), "size": int64(1 + revision)} }},
		{"unkeyed", func(id, revision int) any {
			return map[string]any{"node": fmt.Sprint(id), "hash": fmt.Sprint(revision)}
		}},
		{"conditions", func(id, revision int) any {
			return map[string]any{"type": fmt.Sprint(id), "status": fmt.Sprint("s", revision)}
		}},
		{"strings", func(id, revision int) any { return fmt.Sprint(id, revision) }},
	} {
		for _, edit := range scale.Edits() {
			scale.Run(b, shape.name+"/"+edit.Name, 300, func(_ *testing.B, n int) func() {
				lists := scale.Lists(edit, n, shape.item)
				return run(map[string]any{"items": lists[0]}, map[string]any{"items": lists[1]})
			})
		}
	}
	scale.Run(b, "map/all-changed", 300, func(_ *testing.B, n int) func() {
		from, to := map[string]any{}, map[string]any{}
		for i := range n {
			from[fmt.Sprint(i)], to[fmt.Sprint(i+1)] = "old", "new"
		}
		return run(map[string]any{"items": from}, map[string]any{"items": to})
	})
}
