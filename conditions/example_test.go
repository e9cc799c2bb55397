package conditions_test

import (
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/evenkeel-dev/evenkeel/conditions"
)

func Example() {
	var list []metav1.Condition // an object's Status.Conditions
	err := errors.New("connection refused")

	for range 2 {
		changed := conditions.Set(&list, conditions.False("Connected", "dial failed", "database: %v", err))
		fmt.Println("changed:", changed)
	}
	fmt.Println(conditions.IsFalse(list, "Connected"), list[0].Reason)
	// Output:
	// changed: true
	// changed: false
	// true DialFailed
}

func ExampleSummarize() {
	var list []metav1.Condition
	conditions.Set(&list, conditions.True("Connected", "Dialled", ""))
	conditions.Set(&list, conditions.True(conditions.Degraded, "DiskFull", "no room for backups"))

	conditions.Set(&list, conditions.Summarize(list, conditions.Ready, conditions.Want{
		True:  []string{"Connected", "Migrated"},
		False: []string{conditions.Degraded},
	}))
	ready, _ := conditions.Get(list, conditions.Ready)
	fmt.Println(ready.Status, ready.Reason)
	fmt.Println(ready.Message)
	// Output:
	// False DiskFull
	// Degraded: no room for backups; Migrated: not reported yet
}
