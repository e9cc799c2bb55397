package status

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
)

// pausedReason tells the loop's Paused condition from one that a reconciler sets. It is stored in clusters.
const pausedReason = "ReconciliationPaused"

func reportsPause(c metav1.Condition) bool {
	return c.Type == conditions.Paused && c.Reason == pausedReason
}

func reportPause(list *[]metav1.Condition, result error, generation int64) {
	conditions.Set(list, metav1.Condition{
		Type: conditions.Paused, Status: metav1.ConditionTrue, Reason: pausedReason, Message: result.Error(), ObservedGeneration: generation,
	})
}

func clearPause(list *[]metav1.Condition) {
	if slices.ContainsFunc(*list, reportsPause) {
		conditions.Remove(list, conditions.Paused)
	}
}
