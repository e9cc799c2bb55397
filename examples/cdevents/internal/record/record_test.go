package record

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/evenkeel-dev/evenkeel/errors"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

var store = Store{Namespace: "cdevents-system", Instance: "cdevents"}

func version1(t *testing.T) *corev1.ConfigMap {
	text, err := os.ReadFile("testdata/v1.yaml")
	check(t, err)
	var cm corev1.ConfigMap
	check(t, yaml.UnmarshalStrict(text, &cm))
	return &cm
}

func TestVersion1IsReadAndWrittenAsItWasReleased(t *testing.T) {
	stored := version1(t)
	state, err := store.Read(stored)
	check(t, err)
	e, _, err := At(stored, 0)
	check(t, err)
	written := store.New(state.Service)
	check(t, Write(written, state, []event.Event{e}))
	if diff := cmp.Diff(stored, written); diff != "" {
		t.Error(diff)
	}
}

func TestEventsLeaveInTheOrderInWhichTheyCame(t *testing.T) {
	cm, added := store.New(workload.Key{}), 0
	for taken := range 12 {
		for range 2 {
			check(t, Write(cm, State{}, []event.Event{{ID: strconv.Itoa(added), Type: event.Scaled}}))
			added++
		}
		e, remove, err := At(cm, 0)
		check(t, err)
		if remove(cm); e.ID != strconv.Itoa(taken) || Pending(cm) != taken+1 {
			t.Fatalf("event %s came as number %d, and %d are left", e.ID, taken, Pending(cm))
		}
	}
}

func TestARepeatedRemovalSparesALaterEventWithTheSameKey(t *testing.T) {
	cm := version1(t)
	_, remove, err := At(cm, 0)
	check(t, err)
	remove(cm)
	check(t, Write(cm, State{}, []event.Event{{ID: "later"}}))
	if remove(cm); Pending(cm) != 1 {
		t.Error("the later event is gone")
	}
}

func TestWhatCannotBeReadIsAPermanentErrorThatNamesIt(t *testing.T) {
	for _, c := range []struct{ key, value, want string }{
		{"version", "2", `version "2"`},
		{"state", "{", "key state"},
		{"state", `{"service":{"name":"other"}}`, "another service"},
		{"event.0000000001", "null", "key event.0000000001"},
		{"event.0000000001", `{"id":"1","type":"service.published"}`, "unknown type"},
		{"event.note", "", "key event.note"},
	} {
		cm := version1(t)
		cm.Data[c.key] = c.value
		state, readErr := store.Read(cm)
		_, _, oldestErr := At(cm, 0)
		err := errors.Join(readErr, oldestErr, Write(cm, state, nil))
		if err == nil || errors.Classify(err).Retries() || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), cm.Name) {
			t.Errorf("%+v gives: %v", c, err)
		}
	}
}

func TestEveryServiceHasAValidNameOfItsOwn(t *testing.T) {
	long, names := strings.Repeat("a", 250), map[string]bool{}
	wide := Store{Instance: long[:63]}
	for _, parts := range [][3]string{
		{"a-b", "Deployment", "c"}, {"a", "Deployment", "b-c"}, {"a", "Deployment", "b.c"}, {"a", "Pod", "b-c"},
		{long[:63], "Deployment", long + "1"}, {long[:63], "Deployment", long + "2"}, {"a", "Odd", "É:_"},
	} {
		cm := wide.New(workload.Key{Namespace: parts[0], Kind: parts[1], Name: parts[2]})
		if problems := validation.IsDNS1123Subdomain(cm.Name); problems != nil || names[cm.Name] || !wide.Holds(cm) || store.Holds(cm) {
			t.Errorf("%q has the name %s: %v", parts, cm.Name, problems)
		}
		names[cm.Name] = true
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
