package conditions_test

import (
	"encoding/json"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/conditions"
)

func FuzzAnyConditionIsValidAndStaysAsItWasStored(f *testing.F) {
	f.Add("True", "not found", "a\x00\xff\u0085\uffff", uint16(1))
	f.Add("true", "9,:", "é😀", uint16(9000))
	f.Add("", "A_b,c:", " ", uint16(205))
	f.Fuzz(func(t *testing.T, status, reason, message string, times uint16) {
		long := func(text string) string { return strings.Repeat(text, min(int(times), 40_000/(len(text)+1)*2+1)) }
		c := metav1.Condition{Type: "Ready", Status: metav1.ConditionStatus(status), Reason: long(reason), Message: long(message)}
		var list, stored []metav1.Condition
		conditions.Set(&list, c)
		if problems := validation.ValidateConditions(list, nil); len(problems) > 0 {
			t.Fatalf("%.300s", problems.ToAggregate())
		}
		data, _ := json.Marshal(list) // Conditions always encode.
		if err := yaml.Unmarshal(data, &stored); err != nil || conditions.Set(&stored, c) {
			t.Errorf("%.300s would be written again: %v", data, err)
		}
	})
}
