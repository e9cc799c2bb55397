package app

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/checks/widget"
	"github.com/evenkeel-dev/evenkeel/leader"
)

func TestReadinessWaitsForTheCachesAndSaysWhich(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{}, applyChild(r))
		r.want(readyzPath, http.StatusServiceUnavailable, "Widget.test.example.com is not filled", "ConfigMap is not filled")
		r.refused.Store(new("configmaps"))
		r.run()
		if code, body := r.get(readyzPath); code == http.StatusOK || body != "the cache of ConfigMap is not filled yet: a permission is missing\n" {
			t.Errorf("got %d %q", code, body)
		}
		r.want(healthzPath, http.StatusOK)
		r.refused.Store(nil)
		time.Sleep(time.Second)
		r.want(readyzPath, http.StatusOK)
	})
}

func TestReadinessSaysThatAWatchHasBeenRefusedForMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{}, succeed)
		r.run()
		time.Sleep(time.Minute)
		r.refused.Store(new("widgets"))
		r.server.CloseWatches()
		time.Sleep(30 * time.Second)
		r.want(readyzPath, http.StatusOK)
		time.Sleep(150 * time.Second)
		r.want(readyzPath, http.StatusServiceUnavailable, "the watch of Widget.test.example.com has been broken for 3m0s: a permission is missing")
		r.wantMetrics(map[string]float64{`evenkeel_cache_broken_seconds{group="test.example.com",kind="Widget",version="v1"}`: 180})
		r.want(healthzPath, http.StatusOK) // A restart would not help.
		r.refused.Store(nil)
		time.Sleep(30 * time.Second)
		r.want(readyzPath, http.StatusOK)
	})
}

func TestReadinessFailsWhileAnyAddedCheckDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.run()
		results := []error{errors.New("no licence"), nil, errors.New("no database")}
		for i := range results {
			MonitorOf(r.m).AddReadinessCheck(func(context.Context) error { return results[i] })
		}
		r.want(readyzPath, http.StatusServiceUnavailable, "no licence\nno database\n")
		r.want(healthzPath, http.StatusOK)
		clear(results)
		r.want(readyzPath, http.StatusOK)
	})
}

func TestOptionalKindThatIsMissingIsNoFault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		r.add(Config{}, succeed)
		controller.WatchKind(r.m, widget.GroupVersion.WithKind("Absent"), controller.WatchOptions[*unstructured.Unstructured]{Optional: true})
		r.run()
		time.Sleep(time.Hour)
		r.want(readyzPath, http.StatusOK)
		r.want(debugPath, http.StatusOK, "install the CRD for kind Absent")
		r.wantMetrics(map[string]float64{
			`evenkeel_cache_synced{group="test.example.com",kind="Absent",version="v1"}`:         0,
			`evenkeel_cache_broken_seconds{group="test.example.com",kind="Absent",version="v1"}`: 0,
		})
	})
}

func TestLosingTheLeaseShowsInMetricsProbesAndThePage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{LeaderElection: &leader.Options{Namespace: "default", Name: "lock"}})
		r.add(Config{}, succeed)
		r.run()
		time.Sleep(5 * time.Second)
		r.wantMetrics(map[string]float64{`leader_election_master_status{name="lock"}`: 1})
		r.refused.Store(new("leases"))
		time.Sleep(20 * time.Second)
		r.create("a")
		r.wantMetrics(map[string]float64{`leader_election_master_status{name="lock"}`: 0})
		r.want(debugPath+"?name=a", http.StatusOK, "its controller is on standby", "leaseError")
		r.want(readyzPath, http.StatusOK)
		time.Sleep(time.Minute)
		r.want(readyzPath, http.StatusServiceUnavailable, "the Lease has been out of reach")
	})
}

func TestHealthFailsOnlyForAPassThatIgnoresItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{})
		release := make(chan struct{})
		r.add(Config{Timeout: 10 * time.Minute}, func(context.Context, *Widget) error {
			<-release
			return nil
		})
		r.run()
		r.create("a")
		time.Sleep(10*time.Minute + 30*time.Second)
		r.want(healthzPath, http.StatusOK)
		time.Sleep(90 * time.Second)
		r.want(healthzPath, http.StatusServiceUnavailable, "controller widget has a pass that is stuck: it has run for 12m0s")
		r.want(debugPath, http.StatusOK, "in a pass for 12m0s, which ignores its deadline")
		close(release)
		r.want(healthzPath, http.StatusOK)
	})
}
