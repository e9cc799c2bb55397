package conditions_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/evenkeel-dev/evenkeel/conditions"
)

// stored returns c as Set stores it.
func stored(c metav1.Condition) metav1.Condition {
	var list []metav1.Condition
	conditions.Set(&list, c)
	return list[0]
}

func TestTransitionTimeMovesOnlyWithTheStatus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		var list []metav1.Condition
		step := func(what string, c metav1.Condition, wantChanged bool, wantAt time.Duration) {
			t.Helper()
			time.Sleep(1100 * time.Millisecond)
			changed := conditions.Set(&list, c)
			if at := list[0].LastTransitionTime.Sub(start); changed != wantChanged || at != wantAt || len(list) != 1 {
				t.Errorf("%s: changed=%t at %v in %v; want %t at %v", what, changed, at, list, wantChanged, wantAt)
			}
		}
		step("new", conditions.False("A", "Slow", "1 of %d", 3), true, time.Second)
		step("identical", conditions.False("A", "Slow", "1 of 3"), false, time.Second)
		step("new text", conditions.False("A", "Slower", "0 of 3"), true, time.Second)
		c := list[0]
		c.ObservedGeneration = 2
		step("new generation", c, true, time.Second)
		c.Status = metav1.ConditionTrue
		step("edited copy", c, true, 5*time.Second)
		c.LastTransitionTime = metav1.NewTime(start.Add(time.Hour + time.Millisecond))
		step("own time, same status", c, false, 5*time.Second)
		c.Status = metav1.ConditionFalse
		step("own time, new status", c, true, time.Hour)
		list[0].LastTransitionTime = metav1.Time{}
		step("stored without a time", list[0], true, 8*time.Second)
	})
}

func TestSetKeepsTheOrderAndDropsRepeats(t *testing.T) {
	a, b := stored(conditions.True("A", "R", "")), stored(conditions.True("B", "R", ""))
	list := []metav1.Condition{a, a, b, a}
	if changed := conditions.Set(&list, a); !changed || !slices.Equal(list, []metav1.Condition{a, b}) {
		t.Errorf("changed=%t, list %v", changed, list)
	}
}

func TestAMissingConditionIsNeitherTrueNorFalse(t *testing.T) {
	list := []metav1.Condition{conditions.True("T", "R", ""), conditions.False("F", "R", ""), conditions.Unknown("U", "R", "")}
	for _, name := range []string{"T", "F", "U", "missing"} {
		_, found := conditions.Get(list, name)
		if found != (name != "missing") || conditions.IsTrue(list, name) != (name == "T") || conditions.IsFalse(list, name) != (name == "F") {
			t.Errorf("wrong answer for %s", name)
		}
		if conditions.Remove(&list, name) != found {
			t.Errorf("Remove(%s) = %t", name, !found)
		}
	}
	if len(list) != 0 {
		t.Errorf("left: %v", list)
	}
}

func TestAReasonStaysRecognisable(t *testing.T) {
	for in, want := range map[string]string{
		"ScalingUp": "ScalingUp", "my_name": "my_name", "A,B:C": "A,B:C", "Failed:": "Failed",
		"not found": "NotFound", "dial-tcp: i/o timeout\n": "DialTcpIOTimeout", "404 page": "Reason404Page",
		"": "Unspecified", "失败": "Unspecified", "_x": "X",
		strings.Repeat("a", 1023) + ",b": strings.Repeat("a", 1023),
	} {
		if got := stored(conditions.True("A", in, "")).Reason; got != want {
			t.Errorf("reason %q became %q, want %q", in, got, want)
		}
	}
}

func TestOnlyAMessageOverTheLimitIsShortened(t *testing.T) {
	fits := strings.Repeat("é\n\t", 8192)
	if stored(conditions.True("A", "R", "%s", fits)).Message != fits {
		t.Error("a message of exactly 32 KiB was altered")
	}
	for pad := range 4 {
		long := strings.Repeat("x", pad) + strings.Repeat("😀", 12_000)
		got, marked := strings.CutSuffix(stored(conditions.True("A", "R", "%s", long)).Message, "...")
		if !marked || !utf8.ValidString(got) || !strings.HasPrefix(long, got) || len(got) < 32760 || len(got) > 32765 {
			t.Errorf("pad %d: got %d bytes that end in %q", pad, len(got), got[len(got)-8:])
		}
	}
}

func randomCondition(r *rand.Rand) metav1.Condition {
	pieces := []string{
		"a", "Z", "7", "_", ",", ":", " ", "-", "\n", "\r", "\x00", "\x1b", "\x7f", "\"", "<", "\\",
		"é", "界", "😀", "\xff", "\xe7\x95", "\u0085", "\u009f", "\u2028", "\ufeff", "\ufffe", "\uffff",
	}
	text := func(limit int) string {
		var s string
		for range r.IntN(6) {
			s += pieces[r.IntN(len(pieces))]
		}
		if s != "" && r.IntN(8) == 0 {
			s = strings.Repeat(s, limit/len(s)+r.IntN(3))
		}
		return s
	}
	return metav1.Condition{
		Type:               []string{"Ready", "Degraded", "example.com/Other"}[r.IntN(3)],
		Status:             []metav1.ConditionStatus{"True", "False", "Unknown", "", "true"}[r.IntN(5)],
		Reason:             text(1024),
		Message:            text(32768),
		ObservedGeneration: r.Int64N(4) - 1,
	}
}

func TestAnyConditionComesOutValidAndStable(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var list []metav1.Condition
	for range 2000 {
		c := randomCondition(r)
		conditions.Set(&list, c)
		if errs := validation.ValidateConditions(list, nil); len(errs) > 0 {
			t.Fatalf("%.200q: %v", c.String(), errs)
		}
		got, _ := conditions.Get(list, c.Type)
		if !utf8.ValidString(got.Message) || conditions.Set(&list, c) || conditions.Set(&list, got) {
			t.Fatalf("%.200q is not stable", c.String())
		}
		if c.Status != metav1.ConditionTrue && c.Status != metav1.ConditionFalse && got.Status != metav1.ConditionUnknown {
			t.Fatalf("status %q became %q", c.Status, got.Status)
		}
	}
}

func TestASummaryReportsTheWorstOfItsParts(t *testing.T) {
	type list = []metav1.Condition
	at := func(generation int64, c metav1.Condition) metav1.Condition {
		c.ObservedGeneration = generation
		return c
	}
	a, b := conditions.True("A", "Fine", ""), conditions.True("B", "Fine", "")
	fine := conditions.True("Ready", "AsExpected", "")
	want := conditions.Want{True: []string{"A", "B", "Ready"}, False: []string{conditions.Degraded}}
	for name, c := range map[string]struct {
		list    list
		summary metav1.Condition
	}{
		"no trouble reported": {list{a, b}, fine},
		"trouble denied":      {list{a, b, conditions.False("Degraded", "Fine", "")}, fine},
		"itself and others":   {list{a, b, conditions.False("Ready", "Old", ""), conditions.False("C", "Bad", "")}, fine},
		"oldest generation":   {list{at(3, a), at(2, b)}, at(2, fine)},
		"trouble":             {list{a, b, conditions.True("Degraded", "Full", "no room")}, conditions.False("Ready", "Full", "Degraded: no room")},
		"trouble unknown":     {list{a, b, conditions.Unknown("Degraded", "Probing", "")}, conditions.Unknown("Ready", "Probing", "Degraded: Probing")},
		"missing":             {list{a}, conditions.Unknown("Ready", "NotReported", "B: not reported yet")},
		"false beats unknown": {list{conditions.False("B", "Down", "b")}, conditions.False("Ready", "Down", "B: b; A: not reported yet")},
		"in the order wanted": {list{conditions.False("B", "Two", "b"), conditions.False("A", "One", "a")}, conditions.False("Ready", "One", "A: a; B: b")},
	} {
		if got := conditions.Summarize(c.list, conditions.Ready, want); got != c.summary {
			t.Errorf("%s:\n got %v\nwant %v", name, got, c.summary)
		}
	}
}
