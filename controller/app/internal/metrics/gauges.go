package metrics

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/evenkeel-dev/evenkeel/internal/manager"
)

// stateMetrics reads a snapshot of the Manager at each scrape, so its series follow
// controllers and kinds as those come and go.
type stateMetrics struct {
	manager    *manager.Manager
	conditions conditionCounter

	workers, active, depth, delayed, unfinished, longest *prometheus.Desc
	byCondition, objects, synced, broken, heard, leading *prometheus.Desc
	shardHeld, replicas, waiting, timeouts               *prometheus.Desc
	all                                                  []*prometheus.Desc
}

func newStateMetrics(m *manager.Manager) *stateMetrics {
	s := &stateMetrics{manager: m}
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		desc := prometheus.NewDesc(name, help, labels, nil)
		s.all = append(s.all, desc)
		return desc
	}
	s.workers = describe("controller_runtime_max_concurrent_reconciles", "How many passes may run at once.", "controller")
	s.active = describe("controller_runtime_active_workers", "Passes under way.", "controller")
	s.depth = describe("workqueue_depth", "Keys that wait for a worker.", "name", "controller", "priority")
	s.delayed = describe("evenkeel_queue_delayed", "Keys that have a timer.", "controller")
	s.unfinished = describe("workqueue_unfinished_work_seconds", "The ages of the passes under way, added up.", "name", "controller")
	s.longest = describe("workqueue_longest_running_processor_seconds", "The age of the oldest pass under way.", "name", "controller")
	s.timeouts = describe("controller_runtime_reconcile_timeouts_total", "Passes that ran past their deadline.", "controller")
	s.byCondition = describe("evenkeel_objects", "The controller's objects, by condition.", "controller", "condition", "status")
	s.objects = describe("evenkeel_cache_objects", "Objects in the cache.", "group", "version", "kind")
	s.synced = describe("evenkeel_cache_synced", "1 once the cache has been filled.", "group", "version", "kind")
	s.broken = describe("evenkeel_cache_broken_seconds", "How long the watch has been failing, or 0.", "group", "version", "kind")
	s.heard = describe("evenkeel_cache_last_heard_timestamp_seconds", "When the watch last delivered anything, a bookmark included.", "group", "version", "kind")
	s.leading = describe("leader_election_master_status", "1 on the leader and 0 on a standby, by the name of the Lease.", "name")
	s.shardHeld = describe("evenkeel_shard_held", "1 for each shard whose objects get their passes on this replica, and 0 for the rest.", "name", "shard")
	s.replicas = describe("evenkeel_shard_replicas", "The replicas among which the shards are divided.", "name")
	s.waiting = describe("evenkeel_shard_waiting", "1 while a plain leader, or replicas with other shards, have the objects.", "name")
	return s
}

func (s *stateMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range s.all {
		out <- desc
	}
}

type gauges chan<- prometheus.Metric

func (out gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	metric, err := prometheus.NewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	out <- metric
}

func (s *stateMetrics) Collect(metrics chan<- prometheus.Metric) {
	out, snapshot := gauges(metrics), s.manager.Snapshot()
	for _, c := range snapshot.Controllers {
		s.collectQueue(out, c)
	}
	for key, n := range s.conditions.count(snapshot.Controllers) {
		out.set(s.byCondition, float64(n), key.controller, key.condition, string(key.status))
	}
	s.collectCaches(out, snapshot.Caches)
	lease := snapshot.Election.Lease
	if lease != "" {
		out.set(s.leading, oneIf(snapshot.Election.Leading), lease)
	}
	if shards := snapshot.Election.Shards; shards != nil {
		for i := range shards.Holders {
			out.set(s.shardHeld, oneIf(slices.Contains(shards.Held, i)), lease, strconv.Itoa(i))
		}
		out.set(s.replicas, float64(len(shards.Replicas)), lease)
		out.set(s.waiting, oneIf(shards.Waiting != ""), lease)
	}
}

func (s *stateMetrics) collectQueue(out gauges, c manager.ControllerState) {
	var unfinished, longest float64
	for _, pass := range c.Running {
		age := time.Since(pass.Since).Seconds()
		unfinished, longest = unfinished+age, max(longest, age)
	}
	out.set(s.workers, float64(c.Workers), c.Name)
	out.set(s.active, float64(len(c.Running)), c.Name)
	out.set(s.depth, float64(c.Queue.Ready), c.Name, c.Name, "")
	out.set(s.delayed, float64(c.Queue.Delayed), c.Name)
	out.set(s.unfinished, unfinished, c.Name, c.Name)
	out.set(s.longest, longest, c.Name, c.Name)
	// This counter is not among those of finished passes, since a hung one never finishes.
	out <- prometheus.MustNewConstMetric(s.timeouts, prometheus.CounterValue, float64(c.Timeouts), c.Name)
}

func (s *stateMetrics) collectCaches(out gauges, caches []manager.CacheState) {
	// One kind can have several caches. They share a series, which shows the worst.
	type state struct {
		objects  int
		unsynced bool
		broken   time.Duration
		heard    time.Time
	}
	states := map[schema.GroupVersionKind]state{}
	for _, c := range caches {
		st, again := states[c.GVK]
		objects, heard := c.Cache.Stats()
		st.objects, st.unsynced = st.objects+objects, st.unsynced || !c.Synced
		if c.Problem != nil && !c.Absent {
			st.broken = max(st.broken, time.Since(c.ProblemSince))
		}
		if !again || heard.Before(st.heard) {
			st.heard = heard
		}
		states[c.GVK] = st
	}
	for gvk, st := range states {
		labels := []string{gvk.Group, gvk.Version, gvk.Kind}
		out.set(s.objects, float64(st.objects), labels...)
		out.set(s.synced, oneIf(!st.unsynced), labels...)
		out.set(s.broken, st.broken.Seconds(), labels...)
		if !st.heard.IsZero() {
			out.set(s.heard, float64(st.heard.UnixMilli())/1000, labels...)
		}
	}
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}
