package conditions_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
	"github.com/evenkeel-dev/evenkeel/internal/checks/scale"
)

func BenchmarkSummarizeScales(b *testing.B) {
	scale.Run(b, "all-wanted", 500, func(_ *testing.B, n int) func() {
		var list []metav1.Condition
		var want conditions.Want
		for i := range n {
			list, want.True = append(list, conditions.True(fmt.Sprint("C", i), "Yes", "")), append(want.True, fmt.Sprint("C", n-1-i))
		}
		return func() { conditions.Summarize(list, conditions.Ready, want) }
	})
}
