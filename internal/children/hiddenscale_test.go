package children_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/evenkeel-dev/evenkeel/internal/checks/rig"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/internal/children"
	"github.com/evenkeel-dev/evenkeel/internal/source"
)

func TestOwnedWithALabelSelectorAllocatesNothingForTheNamespacesInScope(t *testing.T) {
	allocations := func(namespaces int) (n float64) {
		rig.Test(t, func(t *testing.T, r *rig.Rig) {
			opts := source.Options{Labels: labels.SelectorFromSet(labels.Set{"app": "x"})}
			for i := range namespaces {
				opts.Namespaces = append(opts.Namespaces, fmt.Sprint("tenant-", i))
			}
			maps := children.Of(rig.Watch[*corev1.ConfigMap](r, opts))
			p := r.Pass(rig.Watch[*widget.Gizmo](r, source.Options{}), rig.Create(r, "user", &widget.Gizmo{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}))
			n = testing.AllocsPerRun(20, func() {
				_, err := maps.Owned(p.Ctx)
				r.OK(err)
			})
		})
		return n
	}
	if few, many := allocations(2), allocations(100); many > few+2 {
		t.Errorf("%v allocations with 100 namespaces, and %v with 2", many, few)
	}
}
