package status

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/internal/cache"
	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/fieldset"
	"github.com/evenkeel-dev/evenkeel/internal/pass"
)

// The reconciler builds its status from nothing, and another manager owns every second item of a list.
func BenchmarkKeepingOthersItemsScales(b *testing.B) {
	for _, field := range []string{"conditions", "members"} {
		scale.Run(b, field, 500, func(b *testing.B, n int) func() {
			var list []any
			items := map[string]map[string]any{"ours": {}, "theirs": {}}
			for i := range n {
				list = append(list, map[string]any{"type": fmt.Sprint("C", i)})
				items[[]string{"ours", "theirs"}[i%2]][fmt.Sprintf(`k:{"type":"C%d"}`, i)] = map[string]any{"f:type": struct{}{}}
			}
			var entries []metav1.ManagedFieldsEntry
			for manager, owned := range items {
				raw, _ := json.Marshal(map[string]any{"f:status": map[string]any{"f:" + field: owned}})
				entries = append(entries, metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(string(raw))})
			}
			base := map[string]any{"status": map[string]any{field: list}}
			return func() {
				ours, oursErr := fieldset.Of(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "ours" })
				theirs, theirsErr := fieldset.Of(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == "theirs" })
				k := keeper{err: cmp.Or(oursErr, theirsErr), Update: &Update{
					pass:   &pass.Pass{Found: &cache.Entry{Object: widget.New("a")}},
					memory: &Memory{statusOwners: &statusOwners{ours: ours, theirs: theirs}},
				}}
				kept := k.keep(nil, base, map[string]any{"status": map[string]any{}}, nil)
				if items, _ := fieldset.Fields("status", field).In(kept).([]any); len(items) != n/2 {
					b.Fatalf("%d of %d items are kept: %v", len(items), n, k.err)
				}
			}
		})
	}
}
