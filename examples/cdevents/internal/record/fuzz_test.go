package record_test

import (
	"maps"
	"testing"

	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/event"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/record"
	"github.com/evenkeel-dev/evenkeel/examples/cdevents/internal/workload"
)

func FuzzARecordThatCanBeReadTakesAnEventAndLosesNone(f *testing.F) {
	const service = `{"service": {"namespace": "n", "kind": "Deployment", "name": "a"}`
	f.Add(service+`, "told": true, "deployment": {"uid": "u", "running": {"id": "1", "time": "2026-01-01T00:00:00+01:00"}, "completed": []}}`, "0000000001", "0000000002")
	f.Add(service+`, "names": {"data": {"<": "\ud800"}}, "podIncident": {}}`, "0000000009", "x")
	f.Add(service+`}`, "0000000003", "2")
	f.Add(`null`, "", "")
	f.Fuzz(func(t *testing.T, text, firstKey, secondKey string) {
		store := record.Store{Namespace: "state", Instance: "i"}
		cm := store.New(workload.Key{Namespace: "n", Kind: "Deployment", Name: "a"})
		cm.Data["state"], cm.Data["event."+firstKey], cm.Data["event."+secondKey] = text, "first", "second"
		state, err := store.Read(cm)
		before := record.Pending(cm)
		if err != nil || record.Write(cm, state, []event.Event{{ID: "new"}}) != nil {
			return
		}
		if record.Pending(cm) != before+1 {
			t.Errorf("%d events and a new one became %v", before, cm.Data)
		}
		written := maps.Clone(cm.Data)
		if state, err = store.Read(cm); err != nil || record.Write(cm, state, nil) != nil || !maps.Equal(cm.Data, written) {
			t.Errorf("%v is written back as %v: %v", written, cm.Data, err)
		}
	})
}
