package app

import (
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/evenkeel-dev/evenkeel/controller"
	"github.com/evenkeel-dev/evenkeel/internal/object"
	"github.com/evenkeel-dev/evenkeel/leader"
)

func TestMetricsAndTheDebugPageShowWhoHoldsWhat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		options := func(identity string, shards int) controller.Options {
			return controller.Options{Logger: quiet(), Shards: shards, LeaderElection: &leader.Options{Namespace: "default", Name: "app", Identity: identity}}
		}
		r := newRig(t, options("first", 2))
		r.add(Config{}, succeed)
		r.run()
		time.Sleep(time.Minute)
		join := func(identity string, shards int) *rig {
			m, err := controller.NewManager(r.server.Config(), options(identity, shards))
			check(t, err)
			other := &rig{t: t, m: m}
			other.add(Config{}, succeed)
			other.run()
			time.Sleep(time.Minute)
			return other
		}
		join("<second>", 2)
		waiting := join("third", 3)

		r.wantMetrics(map[string]float64{
			`evenkeel_shard_held{name="app",shard="0"}`: 1, `evenkeel_shard_held{name="app",shard="1"}`: 0,
			`evenkeel_shard_replicas{name="app"}`: 2, `evenkeel_shard_waiting{name="app"}`: 0,
		})
		r.want(debugPath, http.StatusOK, `"layout": "2 shards"`, `"replica": "first_`, `"leader": "first_`, `"share": true`)
		r.want(debugPath+"?format=html", http.StatusOK, "(this one)</td><td>0", "&lt;second&gt;_", "(its share)")
		name := "a"
		for i := 0; inner(r.m).Options().Layout.Of(object.Key{Namespace: "default", Name: name}) != 1; i++ {
			name = fmt.Sprint("a", i)
		}
		r.want(debugPath+"?format=html&name=default/"+name, http.StatusOK, "shard 1; ask replica &lt;second&gt;_")

		waiting.wantMetrics(map[string]float64{`evenkeel_shard_held{name="app",shard="0"}`: 0, `evenkeel_shard_waiting{name="app"}`: 1})
		waiting.want(debugPath, http.StatusOK, "the objects are with the replicas with 2 shards", "holding no shard")
		waiting.want(readyzPath, http.StatusOK) // Or a rolling update would never stop the old ones.
	})
}

func TestAReplicaThatMayNotJoinIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, controller.Options{Shards: 2, LeaderElection: &leader.Options{Namespace: "default", Name: "app"}})
		r.refused.Store(new("/leases"))
		r.add(Config{}, succeed)
		r.run()
		r.want(readyzPath, http.StatusServiceUnavailable, "has not joined")
		r.refused.Store(nil)
		time.Sleep(time.Minute)
		r.want(readyzPath, http.StatusOK)
	})
}
