//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/evenkeel-dev/evenkeel/testing/controlplane"
)

// countingHook gives each parent a Deployment and a ConfigMap, and a status that
// says how many of them it sees. So a new parent takes two status writes.
type countingHook struct{ calls, atRest atomic.Int64 }

func (h *countingHook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Parent struct {
			Metadata struct{ Name string }
			Status   struct{ ReadyReplicas int }
		}
		Children map[string]map[string]struct{}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if h.calls.Add(1); request.Parent.Status.ReadyReplicas == 2 {
		h.atRest.Add(1)
	}
	fmt.Fprintf(w, `{"status": {"readyReplicas": %d}, "children": [
		{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}, "data": {"k": "v"}},
		{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %[2]q}, "spec": {"selector": {"matchLabels": {"app": %[2]q}},
			"template": {"metadata": {"labels": {"app": %[2]q}}, "spec": {"containers": [{"name": "app", "image": "app"}]}}}}]}`,
		len(request.Children["ConfigMap.v1"])+len(request.Children["Deployment.apps/v1"]), request.Parent.Metadata.Name)
}

// BenchmarkParents runs the program with default flags, from its start until every
// parent is at rest, and then once more over the converged cluster.
func BenchmarkParents(b *testing.B) {
	for _, parents := range []int{500, 5000} {
		b.Run(fmt.Sprint(parents), func(b *testing.B) {
			for b.Loop() {
				converge(b, parents)
			}
			b.ReportMetric(0, "ns/op") // It is mostly the set-up.
		})
	}
}

func converge(b *testing.B, parents int) {
	var own controlplane.Shared
	defer own.Stop()
	c, hook := install(b, own.Get(b)), &countingHook{}
	server := httptest.NewServer(hook)
	defer server.Close()
	c.applications(server.URL)
	c.kubectl("", "patch", "cc/application", "--type=json", "-p", `[{"op": "replace", "path": "/spec/childResources/1/resource", "value": "configmaps"}]`)
	client := dynamic.NewForConfigOrDie(c.plane.Config()).Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "applications"}).Namespace("default")
	var creators sync.WaitGroup
	for first := range 8 {
		creators.Go(func() {
			for i := first; i < parents; i += 8 {
				parent := map[string]any{"apiVersion": "example.com/v1", "kind": "Application", "metadata": map[string]any{"name": fmt.Sprint("a", i)}, "spec": map[string]any{"image": "app"}}
				if _, err := client.Create(b.Context(), &unstructured.Unstructured{Object: parent}, metav1.CreateOptions{}); err != nil {
					b.Error(err)
				}
			}
		})
	}
	creators.Wait()

	for _, phase := range []string{"new", "restart"} {
		hook.calls.Store(0)
		hook.atRest.Store(0)
		earlier, began := len(must(c.plane.Requests(serviceAccount))(b)), time.Now()
		host := c.host()
		for hook.atRest.Load() < int64(parents) {
			seen := hook.atRest.Load()
			await(b, "a parent to come to rest", func() bool { return hook.atRest.Load() > seen || seen >= int64(parents) })
		}
		b.ReportMetric(time.Since(began).Seconds(), phase+"-s")
		// Not the peak in the exit status, which can be that of the process that started it.
		status := must(os.ReadFile(fmt.Sprintf("/proc/%d/status", host.cmd.Process.Pid)))(b)
		peak := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]
		b.ReportMetric(must(strconv.ParseFloat(string(peak), 64))(b)/1024, phase+"-peak-MiB")
		host.stop()

		var reads, writes float64
		for _, r := range must(c.plane.Requests(serviceAccount))(b)[earlier:] {
			switch {
			case r.Namespace != "default" || r.Resource == "events": // Caches, and the controller object's status and Events.
			case r.IsWrite():
				writes++
			default:
				reads++
			}
		}
		state := host.cmd.ProcessState
		b.ReportMetric(float64(hook.calls.Load())/float64(parents), phase+"-calls/parent")
		b.ReportMetric(writes/float64(parents), phase+"-writes/parent")
		b.ReportMetric(reads/float64(parents), phase+"-reads/parent")
		b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), phase+"-cpu-s")
	}
}
