package proxy

import (
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"k8s.io/client-go/rest"
)

func TestFaultsDoWhatIsCounted(t *testing.T) {
	var writes atomic.Int64
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			writes.Add(1)
			return
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	defer upstream.Close()
	var counts Counts
	p, err := New(&rest.Config{Host: upstream.URL}, 1, &counts)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	client, err := rest.HTTPClientFor(p.Config())
	if err != nil {
		t.Fatal(err)
	}

	for _, step := range []struct {
		faults       Faults
		answered     bool
		writes, lost int64
	}{{Faults{}, true, 1, 0}, {Faults{Loss: 1}, false, 2, 1}, {Faults{Isolated: true}, false, 2, 1}} {
		p.Set(step.faults)
		resp, err := client.Post(p.Config().Host+"/foos", "", nil)
		if err == nil {
			resp.Body.Close()
		}
		if (err == nil) != step.answered || writes.Load() != step.writes || counts.Lost.Load() != step.lost {
			t.Errorf("%+v: got %v, %d writes and %d lost answers", step, err, writes.Load(), counts.Lost.Load())
		}
	}

	p.Set(Faults{})
	for i, cut := range []func(){p.EndWatches, p.ResetWatches} {
		watch, err := client.Get(p.Config().Host + "/foos?watch=true")
		if err != nil {
			t.Fatal(err)
		}
		cut()
		if _, err := io.ReadAll(watch.Body); (err == nil) != (i == 0) || counts.Cut.Load() != int64(i+1) {
			t.Errorf("watch %d ended with %v, and %d count as cut", i, err, counts.Cut.Load())
		}
		watch.Body.Close()
	}
}
